# Pascal-Part. docs/evaluation.md says where the data goes.
name: sheep
photos: pascal-part/JPEGImages
only: pascal-part/sheep.txt
annotations: &labels pascal-part/Annotations_Part
boxes: *labels
protocol: pascal
