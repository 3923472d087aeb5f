"""The page that a fit leaves, and the picture of each stage."""
