"""Rotations, cameras, crops, meshes and distances. Nothing here knows of animals."""
