"""One animal's skin as its photo's windows show it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.animal import Posed
from artic3d.perception.windows import Window
from artic3d.render.raster import Raster
from artic3d.render.shading import sample

DEPTH_TOLERANCE = 0.02  # in the model's units
FACING = 0.1, 0.6  # cosines between which a surface goes from useless to well seen


@dataclass(frozen=True)
class Sight:
    window: Window
    raster: Raster
    side: float  # of the window, in the model's units
    places: Tensor  # (V, 2) in the window, from 0 to 1
    normals: Tensor  # (V, 3) in the camera's axes
    seen: Tensor  # (V,) from 0 to 1: how well the window shows each vertex, on the animal


def sights_of(posed: Posed, windows: list[Window]) -> list[Sight]:
    """Of one animal. The first window is its whole crop."""
    whole, faces, points, sights = windows[0].crop, posed.surface.faces, posed.camera(), []
    normals, in_crop = (
        vertex_normals(points[0].T.contiguous(), faces),
        (posed.project(points)[0].T + 1) * whole.side / 2,
    )
    for window in windows:
        crop, size = window.crop, len(window.mask)
        pixels = (in_crop + torch.tensor([whole.left - crop.left, whole.top - crop.top, 0])) * size / crop.side
        raster, places = Raster.of(pixels[None], faces, size), pixels[:, :2] / size
        side = 2 * crop.side / whole.side / float(posed.lens[0, 1])
        seen = raster.visible(pixels[None], DEPTH_TOLERANCE * size / side)[0] * smoothstep(-normals[:, 2], *FACING)
        seen *= sample(window.mask[..., None].float(), places)[:, 0]
        sights.append(Sight(window, raster, side, places, normals, seen))
    return sights
