"""Posed animals against their photos: the fit's inner loop. On the CPU, the twins in `kernels` run instead."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting import kernels
from artic3d.fitting.kernels import BEYOND, INDEX_BITS, OUTLINE_KNEE, TOKEN_KNEE, ZOOM_MARGIN, ZOOM_SIZE, ZOOM_SPREAD
from artic3d.fitting.losses import robust
from artic3d.fitting.targets import sample_crop
from artic3d.model.animal import Posed, as_pixels
from artic3d.render.raster import Raster
from artic3d.runtime.compiled import arrays
from artic3d.runtime.devices import at_once

SPILL = 0.6
CANDIDATES_A_PIXEL = 16  # the z-buffer's fixed capacity


class Matches(NamedTuple):
    """While they are held fixed, a Chamfer distance is only a gather."""

    vertices: Tensor  # (M, Q) indices into the surface
    points: Tensor  # (M, 2, Q) where each should lie
    weights: Tensor  # (M, Q)


@dataclass(frozen=True)
class Goals:
    photos: Tensor  # (M,)
    wanted: Tensor  # (N, 2, s, s) as `weighted` gives it, per area
    sharp: Tensor  # (N, 2, S, S) the same at full size, per pixel
    outside: Tensor  # (N, 1, s, s) distances
    parts: Tensor  # (M,) the bone to zoom in on
    vertices: Tensor  # (K,) those that must lie inside the mask
    contour: Matches
    tokens: Matches
    gains: tuple[float, float, float, float]  # of the silhouette, the zoom, the outline and the tokens


def weighted(masks: Tensor, per_area: bool = True) -> Tensor:
    """The mask and each pixel's weight, from (N, 2, S, S) animal and known.

    Masks lose legs in grass more often than they gain any, so spilling over costs less than falling short.
    """
    animal, known = masks.unbind(1)
    area = animal.sum((1, 2), keepdim=True) + 0.02 * animal[0].numel() if per_area else 1
    return torch.stack([animal, known * (SPILL + (1 - SPILL) * animal) / area], 1)


def silhouette(raster: Raster, wanted: Tensor) -> Tensor:
    return (wanted[:, 1] * (raster.mask() - wanted[:, 0]).square()).sum((1, 2))


def image_terms(posed: Posed, goals: Goals) -> Tensor:
    """(M,) the weighted sum of the losses that compare a view with its photo."""
    return (image_terms_numba if posed.lens.is_cpu else image_terms_torch)(posed, goals)


def image_terms_torch(posed: Posed, goals: Goals) -> Tensor:
    crop, size = posed.crop, goals.wanted.shape[-1]
    flat = crop[:, :2]

    def pull(matches: Matches, knee: float) -> Tensor:
        offsets = flat.gather(2, matches.vertices[:, None].expand(-1, 2, -1)) - matches.points
        return (robust(offsets.square().sum(1), knee) * matches.weights).sum(1)

    def whole() -> Tensor:
        return silhouette(_raster(posed, as_pixels(crop, size), size), goals.wanted[goals.photos])

    def zoomed() -> Tensor:
        """In a square around one part, so that a paw counts as much as a belly."""
        with torch.no_grad():
            member = F.normalize(posed.surface.weight_table[goals.parts], p=1, dim=1)[:, None]
            centre = (flat * member).sum(2, keepdim=True)
            reach = ZOOM_MARGIN + ZOOM_SPREAD * ((flat - centre).square() * member).sum(2).amax(1).sqrt()[:, None, None]
            steps = (2 * torch.arange(ZOOM_SIZE, device=flat.device) + 1) / ZOOM_SIZE - 1
            grid = centre.mT + reach * torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)
            window = sample_crop(goals.sharp[goals.photos], grid).unflatten(2, (ZOOM_SIZE, ZOOM_SIZE))
        pixels = as_pixels((crop - F.pad(centre, (0, 0, 0, 1))) / reach, ZOOM_SIZE)
        return silhouette(_raster(posed, pixels, ZOOM_SIZE), window) / ZOOM_SIZE**2

    def outline() -> Tensor:
        """Unlike the silhouette's gradient, this reaches any distance."""
        points = flat[..., goals.vertices]
        distances = sample_crop(goals.outside[goals.photos], points.mT)[:, 0] + BEYOND * (points.abs() - 1).relu().sum(
            1
        )
        return robust(distances.square(), OUTLINE_KNEE).mean(1) + pull(goals.contour, OUTLINE_KNEE)

    terms = (gain * term() for gain, term in zip(goals.gains, (whole, zoomed, outline)) if gain)
    return sum(terms, goals.gains[3] * pull(goals.tokens, TOKEN_KNEE))


def _raster(posed: Posed, pixels: Tensor, size: int) -> Raster:
    return Raster.of(pixels, posed.surface.faces, size, size, CANDIDATES_A_PIXEL * size**2)


def image_terms_numba(posed: Posed, goals: Goals) -> Tensor:
    return _ImageTerms.apply(posed.rest, posed.transforms, posed.lens, posed, goals)


def _scene(posed: Posed) -> list[np.ndarray]:
    surface = posed.surface
    return arrays(posed.rest, posed.transforms, posed.lens, surface.bones, surface.weights, surface.faces)


class _ImageTerms(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rest: Tensor, transforms: Tensor, lens: Tensor, posed: Posed, goals: Goals) -> Tensor:
        terms, by_rest = torch.zeros(len(lens)), torch.zeros(len(lens) * ctx.needs_input_grad[0], *rest.shape[1:])
        ctx.gradients, ctx.shared = (by_rest, torch.zeros(transforms.shape), torch.zeros(lens.shape)), len(rest) == 1
        images = goals.photos, goals.wanted, goals.sharp, goals.outside, posed.surface.weight_table, goals.parts
        kernels.image_terms(
            *_scene(posed),
            *arrays(*images, goals.vertices, *goals.contour, *goals.tokens),
            np.array(goals.gains, float),
            *arrays(terms, *ctx.gradients),
        )
        return terms

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        by_rest, by_transform, by_lens = ctx.gradients
        if len(by_rest):
            by_rest = torch.tensordot(gradient[None], by_rest, 1) if ctx.shared else gradient[:, None, None] * by_rest
        by_pose = gradient[:, None, None, None] * by_transform, gradient[:, None] * by_lens
        return by_rest if len(by_rest) else None, *by_pose, None, None


@torch.no_grad()
def sightings(posed: Posed, vertices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Where these vertices lie in the crop, (M, 2, K); and how squarely each is seen, which is 0 when it is hidden."""
    table = (sightings_numba if posed.lens.is_cpu else sightings_torch)(posed, vertices, size)
    return table[:, :2], table[:, 3] * (table[:, 2] + 0.25).clamp(0, 0.75) / 0.75


def sightings_torch(posed: Posed, vertices: Tensor, size: int) -> Tensor:
    # The area vector of the triangle through three of a vertex's neighbours stands in for its normal.
    pixels = as_pixels(crop := posed.crop, size)
    a, b, c = (pixels[:, corner] for corner in posed.surface.tripods[:, vertices])
    facing = -F.normalize(torch.linalg.cross(b - a, c - a), dim=2, eps=1e-6)[..., 2]
    visible = _raster(posed, pixels, size).visible(pixels[:, vertices])
    return torch.cat([crop[:, :2, vertices], facing[:, None], visible[:, None]], 1)


def sightings_numba(posed: Posed, vertices: Tensor, size: int) -> Tensor:
    table = torch.empty(len(posed.lens), 4, len(vertices))
    kernels.sightings(*_scene(posed), *arrays(vertices, posed.surface.tripods), size, table.numpy())
    return table


def cheapest(costs: Tensor, photos: Tensor, theirs: Tensor, ours: Tensor) -> tuple[Tensor, ...]:
    """Each of T points' cheapest vertex, as costs and indices; then each vertex's cheapest point.

    A match costs the squared distance between (M, 2, T) `theirs` and the first rows of (M, 3, 2 P) `ours`; plus the
    last row of `ours`; plus the photo's entry in the (N, T, P) `costs`, where vertices k and P + k share a column.
    """
    return (cheapest_numba if costs.is_cpu else cheapest_torch)(costs, photos, theirs, ours)


def cheapest_torch(costs: Tensor, photos: Tensor, theirs: Tensor, ours: Tensor) -> tuple[Tensor, ...]:
    results, batch = [], at_once(costs.device, 40 * costs[0].numel())
    for rows, a, b in zip(photos.split(batch), theirs.split(batch), ours.split(batch)):
        table = costs[rows].repeat(1, 1, 2) + b[:, 2:] + (a.square().sum(1)[..., None] - 2 * a.mT @ b[:, :2])
        table += b[:, :2].square().sum(1, keepdim=True)
        results.append((*table.min(2), *table.min(1)))
    return tuple(torch.cat(column) for column in zip(*results))


def cheapest_numba(costs: Tensor, photos: Tensor, theirs: Tensor, ours: Tensor) -> tuple[Tensor, ...]:
    both = [torch.empty(len(photos), points.shape[2], dtype=torch.int32) for points in (theirs, ours)]
    kernels.cheapest(*arrays(costs, photos, theirs, ours, *both))
    return tuple(half for packed in both for half in (packed.view(torch.float32), (packed % 2**INDEX_BITS).long()))
