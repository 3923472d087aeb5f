# Pascal-Part. docs/evaluation.md says where the data goes.
name: horse
photos: pascal-part/JPEGImages
only: pascal-part/horse.txt
annotations: &labels pascal-part/Annotations_Part
boxes: *labels
protocol: pascal
