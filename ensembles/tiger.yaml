# E-LASSIE. docs/evaluation.md says where the data goes.
name: tiger
photos: lassie/images
only: [tiger/*, tiger_occ/*]
annotations: &labels [lassie/annotations/tiger.csv, lassie/annotations/tiger_occ.csv]
boxes: *labels
protocol: artic3d
