# E-LASSIE. docs/evaluation.md says where the data goes.
name: elephant
photos: lassie/images
only: [elephant/*, elephant_occ/*]
annotations: &labels [lassie/annotations/elephant.csv, lassie/annotations/elephant_occ.csv]
boxes: *labels
protocol: artic3d
