"""The ground under an animal, and its shadow."""

import torch
from scipy import ndimage
from torch import Tensor

from artic3d.geometry.camera import Camera
from artic3d.render.raster import Raster

SUN = (0.08, 1.0, 0.06)  # the way towards it, for a rise of 1
HEIGHT_OVER_BLUR = 260, 160  # the picture's height, over the shadow's blur down and across at half size


def shadow(pixels: Tensor, faces: Tensor, height: int, width: int) -> Tensor:
    """(N, H, W, 1) darkness, from (N, V, 3) pixels of meshes that were `flattened` onto the ground."""
    both_sides = torch.cat([faces, faces.flip(1)])
    hard = Raster.of(pixels / 2, both_sides, height // 2, width // 2).mask().numpy()
    down, across = (height / ratio for ratio in HEIGHT_OVER_BLUR)
    soft = torch.tensor(ndimage.gaussian_filter(hard, (0, down, across)))
    return torch.nn.functional.interpolate(soft[:, None], (height, width), mode="bilinear").permute(0, 2, 3, 1)


def flattened(points: Tensor, floor: float) -> Tensor:
    """Where the sun throws (..., 3) points."""
    return points - (points[..., 1:2] - floor) * points.new_tensor(SUN)


def floor_points(camera: Camera, floor: float, height: int, width: int) -> tuple[Tensor, Tensor]:
    """(H, W, 2) x and z where each pixel's ray meets the floor, and (H, W, 1) whether it does."""
    pixels = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1) + 0.5
    slopes = (pixels - camera.centre) / camera.scale * camera.perspective
    rays = torch.nn.functional.pad(slopes, (0, 1), value=1.0) @ camera.rotation
    eye = -camera.rotation[2] / camera.perspective
    along = ((floor - eye[1]) / rays[..., 1:2]).nan_to_num(0, 0, 0)
    return (eye + along * rays)[..., [0, 2]], (along > 0).float()
