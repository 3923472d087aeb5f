# E-LASSIE. docs/evaluation.md says where the data goes.
name: kangaroo
photos: lassie/images
only: [kangaroo/*, kangaroo_occ/*]
annotations: &labels [lassie/annotations/kangaroo.csv, lassie/annotations/kangaroo_occ.csv]
boxes: *labels
protocol: artic3d
