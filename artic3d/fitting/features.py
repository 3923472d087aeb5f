"""A DINO feature a vertex, and the matches between vertices and the photos' tokens."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting.targets import Targets, sample_crop
from artic3d.model.animal import Model
from artic3d.model.sampling import farthest_first
from artic3d.model.surface import Surface
from artic3d.render.raster import Raster

PAIRS = 512
LIMB_DENSITY = 1.6
HIDDEN_COST = 0.05  # more would keep a far leg from coming out from behind the near one
VIEWS_AT_ONCE = 4  # keeps a batch of cost tables in the CPU's cache


@dataclass(frozen=True)
class VertexFeatures:
    """Features on K evenly spread outer vertices. They come in mirror pairs, and any even prefix is evenly spread."""

    vertices: Tensor  # (K,)
    places: Tensor  # (K, 3) at rest
    sums: Tensor  # (N, K / 2, D): what each photo saw there, weighted by how well it saw it

    @staticmethod
    @torch.no_grad()
    def empty(model: Model, photos: int, dimensions: int) -> "VertexFeatures":
        rest = model.shape()
        places = model.surface.vertices(rest)[0].T
        mirror = model.surface.mirror
        left = (model.outer_vertices(rest) & (places[:, 0] >= places[mirror, 0])).nonzero()[:, 0]
        density = np.array([1 if b.role == "body" else LIMB_DENSITY for b in model.skeleton.bones])
        order = farthest_first(
            places[left].cpu().numpy(), min(PAIRS, len(left)), density[model.surface.part[left].cpu()]
        )
        vertices = torch.stack([left[order], mirror[left[order]]], 1).flatten()
        return VertexFeatures(vertices, places[vertices], places.new_zeros(photos, len(order), dimensions))

    def estimated(self, points: Tensor, weights: Tensor, targets: Targets, photos: Tensor) -> "VertexFeatures":
        """From the (M, K, 2) points where these photos show the vertices, with (M, K) weights."""
        weights = weights * sample_crop(targets.masks[photos, :1], points, "zeros")[:, 0]
        seen = sample_crop(targets.features[photos], points) * weights[:, None]
        paired = seen.unflatten(2, (-1, 2)).sum(3).mT
        # A narrow kernel smooths; a faint wide one fills in what no photo sees.
        gaps = torch.cdist(self.places[::2], self.places[::2]).square()
        spacing = gaps.kthvalue(min(3, len(gaps)), 1, keepdim=True).values + 1e-8
        kernel = (-1.5 * gaps / spacing).clamp_min(-30).exp() + 0.01 / (1 + gaps / spacing) ** 2
        sums = self.sums.new_zeros(len(targets), *self.sums.shape[1:])
        return replace(self, sums=sums.index_copy(0, photos, kernel @ paired))

    def costs(self, targets: Targets, tokens: int, count: int) -> Tensor:
        """(N, tokens, count): 1 - cosine. A photo is judged by the others' features, so it cannot confirm itself."""
        sums = self.sums[:, : count // 2]
        features = F.normalize(sums.sum(0) - 0.9 * sums[: len(targets)], dim=2)
        return 1 - targets.token_features[:, :tokens] @ features.repeat_interleave(2, 1).mT


def facing_camera(raster: Raster, surface: Surface, vertices: Tensor) -> Tensor:
    """(M, K) how squarely each of these vertices is seen: 0 when it is hidden."""
    # The area vector of the triangle through three of a vertex's neighbours stands in for its normal.
    points = raster.vertices.detach().mT
    a, b, c = (points.index_select(2, corner) for corner in surface.tripods[:, vertices])
    u, v = b - a, c - a
    normals = u.roll(-1, 1) * v.roll(1, 1) - u.roll(1, 1) * v.roll(-1, 1)
    facing = -normals[:, 2] * (normals.square().sum(1) + 1e-12).rsqrt()
    return raster.visible(points.index_select(2, vertices).mT) * (facing + 0.25).clamp(0, 0.75) / 0.75


@dataclass(frozen=True)
class Matches:
    """Both directions of a Chamfer distance. While they are held fixed, the loss is only a gather."""

    vertices: Tensor  # (M, Q) indices into the surface
    points: Tensor  # (M, 2, Q) where each should lie
    weights: Tensor  # (M, Q)
    cost: Tensor  # (M,) the mean cost of the matches

    def offsets(self, crop: Tensor) -> Tensor:
        """(M, Q) squared distances."""
        return (crop[:, :2].gather(2, self.vertices[:, None].expand(-1, 2, -1)) - self.points).square().sum(1)


@torch.no_grad()
def match_tokens(
    crop: Tensor, vertices: Tensor, visible: Tensor, photos: Tensor, costs: Tensor, targets: Targets, locality: float
) -> Matches:
    """A match costs 1 - cosine + locality * distance ** 2, and more for a hidden vertex."""
    ours, theirs = crop[:, :2, vertices], targets.token_points[photos, : costs.shape[1]]
    # |a - b|^2 and the hidden cost as one product of augmented vectors
    left = torch.cat([theirs, theirs.square().sum(2, keepdim=True), torch.ones_like(theirs[..., :1])], 2)
    constant = locality * ours.square().sum(1, keepdim=True) + HIDDEN_COST * (1 - 2 * visible[:, None]).relu()
    right = torch.cat([-2 * locality * ours, torch.full_like(constant, locality), constant], 1)
    results = []
    batch = VIEWS_AT_ONCE if crop.device.type == "cpu" else 32 * VIEWS_AT_ONCE
    for rows, a, b in zip(photos.split(batch), left.split(batch), right.split(batch)):
        table = costs.index_select(0, rows).baddbmm_(a, b)
        results.append((*table.min(2), *table.min(1)))
    token_cost, vertex, vertex_cost, token = (torch.cat(column) for column in zip(*results))

    known = sample_crop(targets.masks[:, 1:, ::8, ::8][photos], ours.mT)[:, 0] > 0.5
    share = F.normalize(visible * known, p=1, dim=1)
    return Matches(
        torch.cat([vertices[vertex], vertices.expand(len(crop), -1)], 1),
        torch.cat([theirs.mT, theirs.mT.gather(2, token[:, None].expand(-1, 2, -1))], 2),
        torch.cat([torch.full_like(token_cost, 1 / token_cost.shape[1]), share], 1) / 2,
        (token_cost.mean(1) + (vertex_cost * share).sum(1)) / 2,
    )


@torch.no_grad()
def match_contour(crop: Tensor, vertices: Tensor, contour: Tensor) -> Matches:
    """Each point of the mask's outline, to the nearest of these vertices."""
    distance, nearest = torch.cdist(contour, crop[:, :2, vertices].mT).min(2)
    return Matches(vertices[nearest], contour.mT, torch.full_like(distance, 1 / contour.shape[1]), distance.mean(1))
