"""One photo in the detail stage: how it shows the animal as that stands, and what it asks for."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.detail.likeness import Likeness, distant_pulls, nearby_pulls
from artic3d.detail.moves import Demands
from artic3d.detail.outlines import outline_pulls, part_pulls
from artic3d.detail.pulls import Pulls
from artic3d.detail.regions import Region
from artic3d.detail.sights import Sight
from artic3d.model.animal import Posed
from artic3d.model.skeleton import Skeleton
from artic3d.perception.windows import MARKS
from artic3d.render.shading import sample

LOOK_WEIGHT, OUTLINE_WEIGHT = 1100, 170  # against the skin's stretching: for each unit of area, and of length
LEAST_TRUST = 0.3  # added to a photo's, since its own animal must follow it however odd it is
WHOLE_SHARE, EAR_SHARE, HEAD_SHARE, MUZZLE_SHARE = 0.5, 1.5, 0.5, 0.8  # of a window's outline
PART_SPREADING, MUZZLE_SPREADING = 10, 80
TURNING_OUTLINE = 0.01  # in the model's units. The outline has been fitted, and would hold a wrong turn
NORMAL_WEIGHT, NORMAL_REACH = 2, 0.6  # the second is a miss that counts half


@dataclass(frozen=True)
class CloseLook:
    """At one region."""

    region: Region
    sight: Sight
    layers: list[Tensor]
    others: Likeness
    trust: float


@dataclass(frozen=True)
class Sitter:
    skeleton: Skeleton
    posed: Posed
    whole: Sight
    looks: list[CloseLook]
    areas: Tensor  # (V,)

    def turning(self) -> Pulls:
        """What the head's window asks of the pose, in squared sides of that window."""
        pulls = Pulls.none(len(self.areas))
        for look in (look for look in self.looks if look.region.is_head):
            matches = distant_pulls(look.sight, look.layers, look.others, look.region.vertices, self.areas)
            pulls += (matches + self._outlines([look]) * TURNING_OUTLINE) * look.sight.side**-4
        return pulls

    def shaping(self, moved: Tensor, teaching: bool) -> tuple[Pulls, Demands | None]:
        """What it asks of its own skin, and if `teaching` of the shared one. They include the (V, 3) moves so far."""
        surface, count = self.posed.surface, len(self.areas)
        turns = (surface.weight_table.T @ self.posed.transforms[0, :, :, :3].flatten(1)).view(-1, 3, 3)
        outlines, matches = self._outlines(self.looks) * OUTLINE_WEIGHT, Pulls.none(count)
        for look in self.looks:
            weight = LOOK_WEIGHT * (LEAST_TRUST + look.trust)
            matches += nearby_pulls(look.sight, look.layers, look.others, look.region.vertices, self.areas) * weight
        own = (outlines + matches).through(turns[:, :2]).counted_from(-moved)
        return own, self._demands(outlines, matches, turns, moved) if teaching else None

    def _demands(self, outlines: Pulls, matches: Pulls, turns: Tensor, moved: Tensor) -> Demands:
        # The two sides look alike, so likeness alone would press a head flat. Its width comes from outlines.
        across, sideways, tilts = turns[:, :2], torch.tensor([1.0, 0, 0]), torch.zeros(len(turns), 4)
        shared = outlines.through(across) + matches.through(across * (1 - sideways))
        for look in self.looks:
            tilts += _tilts(look.sight) * look.region.share[:, None] * NORMAL_WEIGHT * look.trust
            if look.region.is_head:
                bones, marks = self.skeleton.face[1:], ["nose", "muzzle"]
                muzzle = part_pulls(look.sight, self.posed.surface, bones, marks, MUZZLE_SPREADING)
                shared += muzzle.through(across * sideways) * (MUZZLE_SHARE * OUTLINE_WEIGHT)
        tilts[:, :3] = (turns * tilts[:, :3, None]).sum(1)
        return Demands(shared.counted_from(-moved), tilts)

    def _outlines(self, looks: list[CloseLook]) -> Pulls:
        pulls, surface = outline_pulls(self.whole) * WHOLE_SHARE, self.posed.surface
        ears = [n for n, bone in enumerate(self.skeleton.bones) if bone.role == "ear"]
        for look in looks:
            pulls += outline_pulls(look.sight)
            if look.region.is_head:
                pulls += part_pulls(look.sight, surface, ears, ["ear"], PART_SPREADING) * EAR_SHARE
                pulls += part_pulls(look.sight, surface, look.region.bones, list(MARKS), PART_SPREADING) * HEAD_SHARE
        return pulls


def _tilts(sight: Sight) -> Tensor:
    """(V, 4): the read normal less ours, in the camera's axes, times a weight; and that weight."""
    if sight.window.normals is None:
        return torch.zeros(len(sight.normals), 4)
    read, confidence = sample(sight.window.normals.float(), sight.places).split([3, 1], 1)
    misses = F.normalize(read, dim=1) - sight.normals
    weights = sight.seen[:, None] * confidence.square() / (1 + misses.square().sum(1, keepdim=True) / NORMAL_REACH**2)
    return F.pad(misses, (0, 1), value=1) * weights
