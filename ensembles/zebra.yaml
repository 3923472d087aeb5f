# E-LASSIE. docs/evaluation.md says where the data goes.
name: zebra
photos: lassie/images
only: [zebra/*, zebra_occ/*]
annotations: &labels [lassie/annotations/zebra.csv, lassie/annotations/zebra_occ.csv]
boxes: *labels
protocol: artic3d
