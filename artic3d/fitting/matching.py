"""Where vertices are seen, and which points they match. On the CPU, the twins in `kernels` run instead."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting import kernels
from artic3d.fitting.kernels import INDEX_BITS
from artic3d.model.animal import Posed, as_pixels
from artic3d.render.raster import Raster
from artic3d.runtime.compiled import arrays
from artic3d.runtime.devices import at_once

CANDIDATES_A_PIXEL = 16  # the z-buffer's fixed capacity
AVERTED, SQUARE = -0.25, 0.5  # cosines of the angle at which a vertex is seen: it counts for nothing, and in full
BYTES_A_MATCH = 20


class Matches(NamedTuple):
    """While they are held fixed, a Chamfer distance is only a gather."""

    vertices: Tensor  # (M, Q) indices into the surface
    points: Tensor  # (M, 2, Q) where each should lie
    weights: Tensor  # (M, Q)


def rasterized(posed: Posed, pixels: Tensor, size: int) -> Raster:
    return Raster.of(pixels, posed.surface.faces, size, size, CANDIDATES_A_PIXEL * size**2)


def scene_arrays(posed: Posed) -> list[np.ndarray]:
    surface = posed.surface
    return arrays(posed.rest, posed.transforms, posed.lens, surface.bones, surface.weights, surface.faces)


@torch.no_grad()
def sightings(posed: Posed, vertices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Where these vertices lie in the crop, (M, 2, K); and how squarely each is seen, which is 0 when it is hidden."""
    table = (sightings_numba if posed.lens.is_cpu else sightings_torch)(posed, vertices, size)
    return table[:, :2], table[:, 3] * (table[:, 2] - AVERTED).clamp(0, SQUARE - AVERTED) / (SQUARE - AVERTED)


def sightings_torch(posed: Posed, vertices: Tensor, size: int) -> Tensor:
    # The area vector of the triangle through three of a vertex's neighbours stands in for its normal.
    pixels = as_pixels(crop := posed.crop, size)
    a, b, c = (pixels[:, corner] for corner in posed.surface.tripods[:, vertices])
    facing = -F.normalize(torch.linalg.cross(b - a, c - a), dim=2, eps=1e-6)[..., 2]
    visible = rasterized(posed, pixels, size).visible(pixels[:, vertices])
    return torch.cat([crop[:, :2, vertices], facing[:, None], visible[:, None]], 1)


def sightings_numba(posed: Posed, vertices: Tensor, size: int) -> Tensor:
    table = torch.empty(len(posed.lens), 4, len(vertices))
    kernels.sightings(*scene_arrays(posed), *arrays(vertices, posed.surface.tripods), size, table.numpy())
    return table


def cheapest(costs: Tensor, photos: Tensor, theirs: Tensor, ours: Tensor) -> tuple[Tensor, ...]:
    """Each of T points' cheapest vertex, as costs and indices; then each vertex's cheapest point.

    A match costs the squared distance between (M, 2, T) `theirs` and the first rows of (M, 3, K) `ours`; plus the
    last row of `ours`; plus the photo's entry in the (N, T, K) `costs`.
    """
    return (cheapest_numba if costs.is_cpu else cheapest_torch)(costs, photos, theirs, ours)


def cheapest_torch(costs: Tensor, photos: Tensor, theirs: Tensor, ours: Tensor) -> tuple[Tensor, ...]:
    results, batch = [], at_once(costs.device, BYTES_A_MATCH * costs[0].numel())
    for rows, a, b in zip(photos.split(batch), theirs.split(batch), ours.split(batch)):
        table = costs[rows] + b[:, 2:] + (a.square().sum(1)[..., None] - 2 * a.mT @ b[:, :2])
        table += b[:, :2].square().sum(1, keepdim=True)
        results.append((*table.min(2), *table.min(1)))
    return tuple(torch.cat(column) for column in zip(*results))


def cheapest_numba(costs: Tensor, photos: Tensor, theirs: Tensor, ours: Tensor) -> tuple[Tensor, ...]:
    both = [torch.empty(len(photos), points.shape[2], dtype=torch.int32) for points in (theirs, ours)]
    kernels.cheapest(*arrays(costs, photos, theirs, ours, *both))
    return tuple(half for packed in both for half in (packed.view(torch.float32), (packed % 2**INDEX_BITS).long()))
