"""Painting each animal from the photos."""
