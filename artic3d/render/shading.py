"""Lit pictures of meshes, for people to look at."""

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.render.raster import Raster

TOWARDS_LIGHT = (-0.35, -0.6, -0.72)


def vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    """(..., V, 3) outward unit normals, from the faces around each vertex by their area."""
    a, b, c = (vertices.index_select(-2, corner) for corner in faces.T)
    normals = torch.linalg.cross(b - a, c - a)
    total = torch.zeros_like(vertices, memory_format=torch.contiguous_format)
    for corner in faces.T:
        total = total.index_add(-2, corner, normals)
    return F.normalize(total, dim=-1)


def light(raster: Raster) -> Tensor:
    """(N, H, W, 1) brightness under a soft light from the upper left."""
    lambert = vertex_normals(raster.vertices, raster.faces) @ raster.vertices.new_tensor(TOWARDS_LIGHT)
    return raster.colours(0.25 + 0.8 * (0.5 + 0.5 * lambert[..., None]) ** 1.5)


def shade(vertices: Tensor, faces: Tensor, colours: Tensor, size: int, samples: int = 2) -> Tensor:
    """(N, size, size, 4) premultiplied RGBA of meshes in pixels, with (V, 3) or (N, V, 3) vertex colours."""
    raster = Raster.of(vertices * samples, faces, size * samples)
    rgb = raster.colours(colours.expand(len(vertices), -1, -1)) * light(raster)
    return shrink(torch.cat([rgb.clamp(0, 1), raster.mask()[..., None]], -1), samples)


def shrink(images: Tensor, factor: int) -> Tensor:
    return F.avg_pool2d(images.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1)


def over(rgba: Tensor, background: Tensor | float) -> Tensor:
    return rgba[..., :3] + (1 - rgba[..., 3:]) * background
