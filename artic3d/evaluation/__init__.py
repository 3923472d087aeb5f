"""Keypoint transfer, mask IoU, 3D error and stability."""
