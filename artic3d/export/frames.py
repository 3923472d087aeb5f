"""Fitted meshes in the frame of their photos."""

import torch
from torch import Tensor

from artic3d.data.crops import Crop
from artic3d.model.animal import Posed
from artic3d.model.pose import Poses


def photo_vertices(posed: Posed, poses: Poses, crops: list[Crop]) -> Tensor:
    """(N, V, 3): x and y in pixels of the upright photo, and depth in pixels at the animal's own distance."""
    half = posed.crop.new_tensor([crop.side / 2 for crop in crops])[:, None, None]
    corner = posed.crop.new_tensor([(crop.left, crop.top) for crop in crops])[..., None]
    depth = posed.camera[:, 2:] * poses.zoom.exp()[:, None, None] * half
    return torch.cat([corner + (posed.crop[:, :2] + 1) * half, depth], 1).mT
