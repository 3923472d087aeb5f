# E-LASSIE. docs/evaluation.md says where the data goes.
name: giraffe
photos: lassie/images
only: [giraffe/*, giraffe_occ/*]
annotations: &labels [lassie/annotations/giraffe.csv, lassie/annotations/giraffe_occ.csv]
boxes: *labels
protocol: artic3d
