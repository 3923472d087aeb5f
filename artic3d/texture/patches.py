"""Coat for what no photo shows: overlapping patches of the animal's own, laid along its bones."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy import float32 as f32
from numpy import ndarray
from scipy.spatial import KDTree
from torch import Tensor

from artic3d.geometry.mesh import vertex_normals
from artic3d.geometry.sampling import farthest_first
from artic3d.model.rig import Animal, Rig
from artic3d.model.skeleton import ROLES
from artic3d.render.portrait import between_texels, texel_before
from artic3d.render.raster import Raster
from artic3d.render.shading import resized, sample
from artic3d.runtime.compiled import arrays, serial
from artic3d.texture.atlas import Atlas
from artic3d.texture.views import GRAIN_SIZE, View, grain_of, on_face

PATCHES, PROBES, PROBES_A_PATCH = 360, 12000, 80  # probes are the texels at which overlaps are compared
NORMAL_WEIGHT = 0.07  # the length of a normal beside a place, which keeps a patch to one side of a leg
SEAM = 0.012  # in the model's units: how far one patch fades into the next
RIVALS = 200  # sources that are tried for a patch
ODD_COST, UNUSABLE_COST, REPEAT_COST = 0.7, 3, 0.15  # against a good overlap, which gains up to 2
CLEAREST = 2  # in contrasts: louder detail is no more worth carrying on


def _frames(rig: Rig, vertices: Tensor, bones: Tensor) -> tuple[Tensor, Tensor]:
    """(V, 3) normals; and (V, 2, 3) directions on the skin, along the (B, 3) bones and around them."""
    normals, along = vertex_normals(vertices, rig.surface.faces), rig.surface.weight_table.T @ F.normalize(bones, dim=1)
    around = F.normalize(torch.linalg.cross(normals, along), dim=1)
    return normals, torch.stack([torch.linalg.cross(around, normals), around], 1)


@dataclass(frozen=True)
class Sources:
    """Where in a photo patches may be taken from."""

    detail: Tensor  # (S, S, 3) logarithms, without the broad colour
    usable: Tensor  # (s, s, 1) from 0 to 1
    places: Tensor  # (C, 2) in the image
    frames: Tensor  # (C, 2, 2): the steps in the image that go one unit along the bone, and around it
    contrast: float  # that a patch should have
    costs: Tensor  # (PATCHES, C) for being another part of the animal


class Patchwork:
    """The same patches cover every animal of a species."""

    def __init__(self, species: Rig, atlas: Atlas) -> None:
        normals, frames = _frames(species, species.vertices, species.ends - species.starts)
        keys = torch.cat([species.vertices, NORMAL_WEIGHT * normals], 1)
        self.centres, texels = torch.tensor(farthest_first(keys.numpy(), PATCHES)), atlas.spread(keys)

        def unrolled(points: Tensor, patches: Tensor) -> Tensor:
            offsets = points[..., :3] - species.vertices[self.centres[patches]]
            flat = (frames[self.centres[patches]] * offsets[..., None, :]).sum(-1)
            return F.normalize(flat, dim=-1) * offsets.norm(dim=-1, keepdim=True)

        gaps, self.patches = map(torch.tensor, KDTree(keys[self.centres].numpy()).query(texels.numpy(), 2, workers=-1))
        self.offsets = unrolled(texels[:, None], self.patches)
        self.shares = (1 - gaps.diff(dim=1)[:, 0].float() / SEAM).relu() / 2  # of the second nearest
        self.probes = torch.tensor(np.random.default_rng(0).integers(len(texels), size=PROBES))
        self.members = KDTree(texels[self.probes].numpy()).query(keys[self.centres].numpy(), PROBES_A_PATCH)[1]
        self.spans = unrolled(texels[self.probes[self.members]], torch.arange(PATCHES)[:, None])

    def __call__(self, sources: Sources, painted: Tensor, covered: Tensor, wanted: Tensor) -> Tensor:
        """(W, 3) detail for the wanted texels, to go with the (T,) light and dark of those that are `covered`."""
        chosen = self._choose(sources, painted[self.probes].numpy(), covered[self.probes].numpy(), wanted)

        def detail(texels: Tensor, k: int) -> Tensor:
            source = chosen[self.patches[texels, k]]
            places = sources.places[source] + (sources.frames[source] * self.offsets[texels, k, :, None]).sum(1)
            return sample(sources.detail, places, "bicubic")

        result, seam = detail(wanted, 0), (self.shares[wanted] > 0).nonzero()[:, 0]
        share = self.shares[wanted[seam], None]
        # The mean of two patterns is fainter than either.
        result[seam] = torch.lerp(result[seam], detail(wanted[seam], 1), share) / (1 - share * (1 - share)).sqrt()
        return result

    def _choose(self, sources: Sources, values: ndarray, known: ndarray, wanted: Tensor) -> Tensor:
        """From the edge of what is painted inwards, each patch takes the source that best carries that on."""
        grey = resized(sources.detail.mean(2, keepdim=True), len(sources.usable)) / sources.contrast
        layout = arrays(torch.cat([grey, sources.usable], 2), sources.places, sources.frames)
        waiting = self.patches[wanted].flatten().bincount(minlength=PATCHES) > 0
        layout += arrays(sources.costs.clone(), waiting, self.spans)
        return torch.from_numpy(_chosen(*layout, self.members, values / f32(sources.contrast), known))


@serial
def _chosen(
    maps: ndarray,
    places: ndarray,
    frames: ndarray,
    costs: ndarray,
    waiting: ndarray,
    spans: ndarray,
    members: ndarray,
    values: ndarray,
    known: ndarray,
) -> ndarray:
    chosen = np.zeros(len(costs), np.int64)
    while waiting.any():
        patch, most = 0, -np.inf
        for other in np.flatnonzero(waiting):
            painted = 0.0
            for probe in members[other]:
                painted += known[probe]
            if painted > most:
                patch, most = int(other), painted
        count, rows = min(RIVALS, costs.shape[1]), members[patch]
        rivals = np.flatnonzero(costs[patch] <= np.partition(costs[patch], count - 1)[count - 1])[:count]
        samples, ours = _samples(maps, places, frames, rivals, spans[patch]), values[rows].clip(-CLEAREST, CLEAREST)
        errors = costs[patch][rivals]
        for n in range(len(rivals)):
            power = overlap = usable = f32(0)
            for p in range(len(rows)):
                theirs = samples[0, n, p]
                power, overlap, usable = power + theirs * theirs, overlap + theirs * ours[p], usable + samples[1, n, p]
            mean = power / len(rows) + 1e-2
            errors[n] += ODD_COST * np.log(mean) ** 2 + UNUSABLE_COST * (1 - usable / len(rows))
            errors[n] -= 2 * overlap / (most + 1) / np.sqrt(mean)
        best = errors.argmin()
        values[rows] += (1 - known[rows]) * samples[0, best]
        known[rows], chosen[patch], waiting[patch] = 1, rivals[best], False
        costs[:, rivals[best]] += REPEAT_COST
    return chosen


@serial
def _samples(maps: ndarray, places: ndarray, frames: ndarray, sources: ndarray, span: ndarray) -> ndarray:
    """(C, sources, P) of (S, S, C) maps, at a patch's (P, 2) points as each of these sources would lay them."""
    result = np.empty((maps.shape[2], len(sources), len(span)), np.float32)
    for n, s in enumerate(sources):
        for p in range(len(span)):
            a, b = span[p, 0], span[p, 1]
            left, u = texel_before(places[s, 0] + a * frames[s, 0, 0] + b * frames[s, 1, 0], len(maps))
            top, v = texel_before(places[s, 1] + a * frames[s, 0, 1] + b * frames[s, 1, 1], len(maps))
            for k in range(len(result)):
                result[k, n, p] = between_texels(maps, top, left, k, u, v)
    return result


SQUARELY, GOOD_SOURCE = (0.5, 0.8), 0.7  # the cosines of `View.trust` for a patch's middle, and the trust that it needs
PLACE_COST, PATTERN_COST, ROLE_COST = 2, 3, 1  # of a unit's distance in profile, a squared tone, and another role


def sources_of(animal: Animal, view: View, patchwork: Patchwork, pattern: Tensor, contrast: float) -> Sources | None:
    """Whatever the photo shows squarely, but for the face. `pattern` is the species' (V, 3) pale and dark."""
    rig, centres, body = animal.rig, patchwork.centres, 1 - on_face(animal.rig)
    if not len(vertices := (view.trust(SQUARELY) * body > GOOD_SOURCE).nonzero()[:, 0]):
        return None
    pixels, scale = animal.in_crop(GRAIN_SIZE), float(animal.camera.scale / animal.crop.side)
    turns = animal.camera.rotation @ rig.transforms(animal.rotations[None])[0, :, :, :3]
    frames = scale * _frames(rig, pixels, (turns * (rig.ends - rig.starts)[:, None]).sum(2))[1][vertices, :, :2]
    usable = Raster.of(pixels[None], rig.surface.faces, GRAIN_SIZE).colours((view.trust() * body)[None, :, None])[0]

    roles = torch.tensor([ROLES.index(bone.role) for bone in rig.skeleton.bones])[rig.surface.part]
    costs = PLACE_COST * torch.cdist(rig.vertices[centres, 1:], rig.vertices[vertices, 1:])
    costs += PATTERN_COST * torch.cdist(pattern[centres], pattern[vertices]).square()
    costs += ROLE_COST * (roles[centres, None] != roles[vertices])
    both_ways = torch.cat([frames, frames * torch.tensor([[1], [-1]])])
    detail = grain_of(view.image, scale, len(view.image))
    return Sources(detail, usable, view.places[vertices].repeat(2, 1), both_ways, contrast, costs.repeat(1, 2))
