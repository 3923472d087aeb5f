"""The losses that compare a view with its photo. On the CPU, one kernel gives the first four and their gradients."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting import kernels
from artic3d.fitting.kernels import BEYOND, OUTLINE_KNEE, TOKEN_KNEE, ZOOM_MARGIN, ZOOM_SIZE, ZOOM_SPREAD
from artic3d.fitting.losses.term import State, Terms, loss, robust
from artic3d.fitting.matching import Matches, rasterized, scene_arrays
from artic3d.geometry.sampling import sample_crop
from artic3d.model.animal import Posed, as_pixels
from artic3d.model.skinning import carried
from artic3d.render.raster import Raster
from artic3d.runtime.compiled import arrays

SPILL = 0.45  # what covering background costs, against missing animal
LEAST_AREA = 0.02  # of the crop, added to a mask's area so that a sliver does not weigh without bound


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
    weights: dict[str, float]  # in the order of IMAGE_LOSSES


def weighted(masks: Tensor, per_area: bool = True) -> Tensor:
    """The mask and each pixel's weight, from (N, 2, S, S) animal and known.

    Masks lose legs in grass more often than they gain any, so spilling over costs less than falling short.
    """
    animal, known = masks.unbind(1)
    area = animal.sum((1, 2), keepdim=True) + LEAST_AREA * animal[0].numel() if per_area else 1
    return torch.stack([animal, known * (SPILL + (1 - SPILL) * animal) / area], 1)


def silhouette(raster: Raster, wanted: Tensor) -> Tensor:
    return (wanted[:, 1] * (raster.mask() - wanted[:, 0]).square()).sum((1, 2))


def silhouette_loss(posed: Posed, crop: Tensor, goals: Goals) -> Tensor:
    size = goals.wanted.shape[-1]
    return silhouette(rasterized(posed, as_pixels(crop, size), size), goals.wanted[goals.photos])


def zoom_loss(posed: Posed, crop: Tensor, goals: Goals) -> Tensor:
    """The silhouette in a square around one part, so that a paw counts as much as a belly."""
    with torch.no_grad():
        flat, member = crop[:, :2], F.normalize(posed.surface.weight_table[goals.parts], p=1, dim=1)[:, None]
        centre = (flat * member).sum(2, keepdim=True)
        reach = ZOOM_MARGIN + ZOOM_SPREAD * ((flat - centre).square() * member).sum(2).amax(1).sqrt()[:, None, None]
        steps = (2 * torch.arange(ZOOM_SIZE, device=flat.device) + 1) / ZOOM_SIZE - 1
        grid = centre.mT + reach * torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)
        window = sample_crop(goals.sharp[goals.photos], grid).unflatten(2, (ZOOM_SIZE, ZOOM_SIZE))
    pixels = as_pixels((crop - F.pad(centre, (0, 0, 0, 1))) / reach, ZOOM_SIZE)
    return silhouette(rasterized(posed, pixels, ZOOM_SIZE), window) / ZOOM_SIZE**2


def outline_loss(posed: Posed, crop: Tensor, goals: Goals) -> Tensor:
    """Vertices into the mask, and its outline onto vertices. Its gradient reaches any distance."""
    points = crop[:, :2, goals.vertices]
    beyond = BEYOND * (points.abs() - 1).relu().sum(1)
    distances = sample_crop(goals.outside[goals.photos], points.mT)[:, 0]
    distances = distances + beyond * (distances > 0)
    return robust(distances.square(), OUTLINE_KNEE).mean(1) + _chamfer(crop, goals.contour, OUTLINE_KNEE)


def semantic_loss(posed: Posed, crop: Tensor, goals: Goals) -> Tensor:
    """Each vertex onto the token that matches its feature, and each token onto its vertex."""
    return _chamfer(crop, goals.tokens, TOKEN_KNEE)


def _chamfer(crop: Tensor, matches: Matches, knee: float) -> Tensor:
    offsets = crop[:, :2].gather(2, matches.vertices[:, None].expand(-1, 2, -1)) - matches.points
    return (robust(offsets.square().sum(1), knee) * matches.weights).sum(1)


@loss("keypoints", ranks_views=True)
def keypoints_loss(state: State) -> Tensor:
    """Few photos have any, so it is no part of the kernel."""
    if state.pins is None:
        return torch.zeros_like(state.poses.zoom)
    ours = state.posed.project(state.posed.camera(state.pins.vertices[0]))[:, :2]
    return (robust((ours - state.pins.points).square().sum(1), TOKEN_KNEE) * state.pins.weights).sum(1)


@loss("pins", ranks_views=True)
def pins_loss(state: State) -> Tensor:
    """Each bone's end onto the pixel that the user gave it."""
    if state.joints is None:
        return torch.zeros_like(state.poses.zoom)
    ends = carried(state.rest.ends, state.posed.transforms)
    misses = state.posed.project(ends.mT)[:, :2] - state.joints.points
    return (robust(misses.square().sum(1), TOKEN_KNEE) * state.joints.weights).sum(1)


IMAGE_LOSSES = {"silhouette": silhouette_loss, "zoom": zoom_loss, "outline": outline_loss, "semantic": semantic_loss}
RANKING_IMAGE_LOSSES = ("silhouette", "outline")  # the matches' own cost stands in for the semantic loss


def image_terms(posed: Posed, goals: Goals) -> tuple[Tensor, Terms]:
    """(M,) the sum of the weighted terms; and the terms, of which only that sum is sure to carry gradients."""
    return (image_terms_numba if posed.lens.is_cpu else image_terms_torch)(posed, goals)


def image_terms_torch(posed: Posed, goals: Goals) -> tuple[Tensor, Terms]:
    crop = posed.crop
    terms = {name: weight * IMAGE_LOSSES[name](posed, crop, goals) for name, weight in goals.weights.items() if weight}
    return sum(terms.values(), 0 * posed.lens[:, 0]), terms


def image_terms_numba(posed: Posed, goals: Goals) -> tuple[Tensor, Terms]:
    table = torch.zeros(len(IMAGE_LOSSES), len(posed.lens))
    total = _ImageTerms.apply(posed.rest, posed.transforms, posed.lens, posed, goals, table.numpy())
    return total, {name: term for (name, weight), term in zip(goals.weights.items(), table) if weight}


class _ImageTerms(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rest: Tensor, transforms: Tensor, lens: Tensor, posed: Posed, goals: Goals, table: np.ndarray
    ) -> Tensor:
        by_rest = torch.zeros(len(lens) * ctx.needs_input_grad[0], *rest.shape[1:])
        ctx.gradients, ctx.shared = (by_rest, torch.zeros(transforms.shape), torch.zeros(lens.shape)), len(rest) == 1
        images = goals.photos, goals.wanted, goals.sharp, goals.outside, posed.surface.weight_table, goals.parts
        kernels.image_terms(
            *scene_arrays(posed),
            *arrays(*images, goals.vertices, *goals.contour, *goals.tokens),
            np.array(list(goals.weights.values()), float),
            table,
            *arrays(*ctx.gradients),
        )
        return torch.from_numpy(table.sum(0))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        by_rest, by_transform, by_lens = ctx.gradients
        if len(by_rest):
            by_rest = torch.tensordot(gradient[None], by_rest, 1) if ctx.shared else gradient[:, None, None] * by_rest
        by_pose = gradient[:, None, None, None] * by_transform, gradient[:, None] * by_lens
        return by_rest if len(by_rest) else None, *by_pose, None, None, None
