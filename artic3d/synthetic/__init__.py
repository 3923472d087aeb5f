"""A procedural animal with known 3D truth, and photos of it."""
