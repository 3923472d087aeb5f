"""A DINO feature a vertex, and the matches between vertices and the photos' tokens."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting.matching import Matches, cheapest
from artic3d.fitting.targets import Targets
from artic3d.geometry.sampling import farthest_first, sample_crop
from artic3d.model.animal import Model

PAIRS = 512
LIMB_DENSITY = 1.6  # of the vertices that carry a feature, against the body's
NARROW, FAINT = 1.5, 0.01  # the sharpness of the kernel that smooths features, and the weight of the one that fills in
OWN_SHARE_REMOVED = 0.9  # what is left serves a vertex that no other photo sees
KNOWN_STRIDE = 8  # pixels: a coarse look is enough to tell whether a vertex lies on an occluder
HIDDEN_COST = 0.05  # more would keep a far leg from coming out from behind the near one


@dataclass(frozen=True)
class VertexFeatures:
    """Features on P mirror pairs of outer vertices, of which any prefix is evenly spread."""

    vertices: Tensor  # (2, P): the left ones, and their twins
    places: Tensor  # (P, 3) of the left ones, at rest
    sums: Tensor  # (N, P, D): what each photo saw there, weighted by how well it saw it; then any earlier photos' sum

    @staticmethod
    @torch.no_grad()
    def empty(model: Model, photos: int, dimensions: int) -> VertexFeatures:
        rest = model.shape()
        places = model.surface.vertices(rest)[0].T
        mirror = model.surface.mirror
        left = (model.outer_vertices(rest) & (places[:, 0] >= places[mirror, 0])).nonzero()[:, 0]
        density = np.array([1 if b.role == "body" else LIMB_DENSITY for b in model.skeleton.bones])
        order = farthest_first(
            places[left].cpu().numpy(), min(PAIRS, len(left)), density[model.surface.part[left].cpu()]
        )
        vertices = torch.stack([left[order], mirror[left[order]]])
        return VertexFeatures(vertices, places[vertices[0]], places.new_zeros(photos, len(order), dimensions))

    def estimated(self, points: Tensor, weights: Tensor, targets: Targets, photos: Tensor) -> VertexFeatures:
        """From the (M, 2 P, 2) points where these photos show the vertices, with (M, 2 P) weights."""
        weights = weights * sample_crop(targets.masks[photos, :1], points, "zeros")[:, 0]
        seen = sample_crop(targets.features[photos], points) * weights[:, None]
        paired = seen.unflatten(2, (2, -1)).sum(2).mT
        # A narrow kernel smooths; a faint wide one fills in what no photo sees.
        gaps = torch.cdist(self.places, self.places).square()
        spacing = gaps.kthvalue(min(3, len(gaps)), 1, keepdim=True).values + 1e-8
        kernel = (-NARROW * gaps / spacing).clamp_min(-30).exp() + FAINT / (1 + gaps / spacing) ** 2
        sums = torch.cat([torch.zeros_like(self.sums[: len(targets)]), self.sums[len(targets) :]])
        return replace(self, sums=sums.index_copy(0, photos, kernel @ paired))

    def costs(self, targets: Targets, tokens: int, pairs: int) -> Tensor:
        """(N, tokens, pairs): 1 - cosine. A photo is judged by the others' features, so it cannot confirm itself."""
        sums = self.sums[:, :pairs]
        features = F.normalize(sums.sum(0) - OWN_SHARE_REMOVED * sums[: len(targets)], dim=2)
        return 1 - targets.token_features[:, :tokens] @ features.mT


def match_tokens(
    points: Tensor, visible: Tensor, vertices: Tensor, photos: Tensor, costs: Tensor, targets: Targets, locality: float
) -> tuple[Matches, Tensor]:
    """Both directions of a Chamfer distance from the vertices' `sightings`, and each view's mean cost.

    A match costs 1 - cosine + locality * distance ** 2, and more for a hidden vertex.
    """
    ours, theirs = points, targets.token_points[photos, : costs.shape[1]].mT
    hidden = HIDDEN_COST * (1 - 2 * visible[:, None]).relu()
    token_cost, vertex, vertex_cost, token = cheapest(
        costs,
        photos,
        locality**0.5 * theirs,
        torch.cat([locality**0.5 * ours, hidden], 1),
    )
    known = sample_crop(targets.masks[:, 1:, ::KNOWN_STRIDE, ::KNOWN_STRIDE][photos], ours.mT)[:, 0] > 0.5
    share = F.normalize(visible * known, p=1, dim=1)
    matches = Matches(
        torch.cat([vertices[vertex], vertices.expand(len(points), -1)], 1),
        torch.cat([theirs, theirs.gather(2, token[:, None].expand(-1, 2, -1))], 2),
        torch.cat([torch.full_like(token_cost, 1 / token_cost.shape[1]), share], 1) / 2,
    )
    return matches, (token_cost.mean(1) + (vertex_cost * share).sum(1)) / 2


def match_contour(points: Tensor, vertices: Tensor, photos: Tensor, contour: Tensor) -> Matches:
    """Each of the (M, 2, C) points of the mask's outline, to the nearest of these vertices."""
    free = points.new_zeros(1, contour.shape[2], len(vertices))
    distance, nearest, _, _ = cheapest(free, 0 * photos, contour, F.pad(points, (0, 0, 0, 1)))
    return Matches(vertices[nearest], contour.contiguous(), torch.full_like(distance, 1 / contour.shape[2]))
