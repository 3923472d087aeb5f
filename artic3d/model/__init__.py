"""The animal: skeleton, part MLPs, surface, skinning and camera."""
