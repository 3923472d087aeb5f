"""Lit pictures of meshes, for people to look at."""

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.mesh import vertex_normals
from artic3d.render.raster import Raster

TOWARDS_LIGHT = (-0.35, -0.6, -0.72)
AMBIENT, DIRECT = 0.25, 0.8  # the brightness of the side away from the light, and what facing it adds
FALLOFF = 1.5  # the power by which the light fades from the one side to the other
USUAL_BRIGHTNESS = 0.8  # where `relief` leaves a colour as it is


def brightness(raster: Raster) -> Tensor:
    """(N, V, 1) under a soft light from the upper left."""
    lambert = vertex_normals(raster.vertices, raster.faces) @ raster.vertices.new_tensor(TOWARDS_LIGHT)
    return AMBIENT + DIRECT * (0.5 + 0.5 * lambert[..., None]).clamp_min(0) ** FALLOFF


def shrink(images: Tensor, factor: int) -> Tensor:
    return F.avg_pool2d(images.permute(0, 3, 1, 2), factor).permute(0, 2, 3, 1)


def over(rgba: Tensor, background: Tensor | float) -> Tensor:
    return rgba[..., :3] + (1 - rgba[..., 3:]) * background


def sample(image: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    """(P, C) from an (H, W, C) image at (P, 2) places from 0 to 1, with the origin at its top left."""
    grid = (2 * places - 1)[None, None]
    return F.grid_sample(image.permute(2, 0, 1)[None], grid, mode, "border", align_corners=False)[0, :, 0].T


def uv_image(raster: Raster, uvs: Tensor) -> Tensor:
    """(N, H, W, 2) from (F, 3, 2) coordinates."""
    return raster.interpolate(uvs.expand(len(raster.vertices), -1, -1, -1))


def textured(raster: Raster, uvs: Tensor, texture: Tensor, relief: float = 0.0) -> Tensor:
    """(N, H, W, 4) premultiplied RGBA under an (S, S, 3) texture. It holds a photo's own light; `relief` adds ours."""
    pixel = (raster.fragments.face >= 0).nonzero(as_tuple=True)
    face, weights = raster.barycentric(*pixel)
    colours = sample(texture, (uvs.index_select(0, face) * weights[..., None]).sum(1))
    if relief:
        corners = brightness(raster)[pixel[0][:, None], raster.faces.index_select(0, face), 0]
        colours = (colours * (1 + relief * ((corners * weights).sum(1, keepdim=True) - USUAL_BRIGHTNESS))).clamp(0, 1)
    image = colours.new_zeros(*raster.fragments.face.shape, 4).index_put(pixel, F.pad(colours, (0, 1), value=1.0))
    return raster.moving(image)


def as_bytes(values: Tensor) -> Tensor:
    return (values.clamp(0, 1) * 255).round().to(torch.uint8)


def resized(image: Tensor, size: int) -> Tensor:
    """(size, size, C) floats from an (H, W, C) image."""
    channels = image.float().permute(2, 0, 1)[None]
    return F.interpolate(channels, size, mode="bilinear", antialias=size < len(image))[0].permute(1, 2, 0)
