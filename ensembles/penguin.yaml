# E-LASSIE. docs/evaluation.md says where the data goes.
name: penguin
photos: lassie/images
only: [penguin/*, penguin_occ/*]
annotations: &labels [lassie/annotations/penguin.csv, lassie/annotations/penguin_occ.csv]
boxes: *labels
protocol: artic3d
