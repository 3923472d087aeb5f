"""Fusing the parts into one skin."""
