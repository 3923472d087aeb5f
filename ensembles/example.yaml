# Put a folder of photos beside this file, and run: artic3d fit ensembles/example.yaml
# Git ignores the folders here. docs/hints.md lists every key.
name: zebra
photos: zebra
corrections:
  # IMG_0412: {facing: left, swap_legs: [front]}
  # IMG_0377: {leave_out: true}
