"""Skeletons from masks, after Hi-LASSIE."""
