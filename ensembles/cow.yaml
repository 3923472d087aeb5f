# Pascal-Part. docs/evaluation.md says where the data goes.
name: cow
photos: pascal-part/JPEGImages
only: pascal-part/cow.txt
annotations: &labels pascal-part/Annotations_Part
boxes: *labels
protocol: pascal
