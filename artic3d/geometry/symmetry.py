"""The plane of symmetry is x = 0."""

MIRROR = (-1.0, 1.0, 1.0)
