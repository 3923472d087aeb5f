"""Motions and video."""
