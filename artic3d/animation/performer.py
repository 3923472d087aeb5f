"""An animal that is to move: its measures, and what the other photos say about how it holds itself."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from artic3d.animation.legs import Leg
from artic3d.geometry.rotations import as_vectors
from artic3d.model.rig import Animal, Rig, well_fitted
from artic3d.model.skinning import carried

CROUCHED, UNFOLDED = 0.55, 0.88  # of its reach: the least that a leg is stretched; and where the back slopes down to it
HIP_SHARE, LONGEST_STEP = 0.69, 1.6  # of the back's height, at which a hip is taken to lie; and of the shortest leg
OVER_THE_BELLY = 2.5  # the most of a biped's leg that steps, in its belly's height
SPRAWLING_SHARE = 0.62  # of the shortest leg


@dataclass(frozen=True)
class Performer:
    rig: Rig
    pose: Tensor  # (B, 3, 3), its own photo's
    ensemble: Tensor  # (N, B, 3, 3), the poses of the well-fitted photos
    build: Rig | None = None  # with their mean joints
    pace: float | None = None  # a leg length to go by in place of its own, so that a herd keeps together

    @staticmethod
    def of(rig: Rig, pose: Tensor, animals: list[Animal]) -> Performer:
        good = [animals[n] for n in well_fitted(animals)]
        starts, ends = torch.stack([torch.stack([a.rig.starts, a.rig.ends]) for a in good]).mean(0)
        return Performer(rig, pose, torch.stack([a.rotations for a in good]), replace(rig, starts=starts, ends=ends))

    @cached_property
    def legs(self) -> list[Leg]:
        return [Leg(self.rig, bones) for bones in self.rig.skeleton.legs]

    @cached_property
    def ranks(self) -> list[int]:
        """Each leg's pair, counted from the rear."""
        places = [round(self.rig.skeleton.bones[leg.bones[0]].start[2], 4) for leg in self.legs]
        return [sorted({*places}).index(place) for place in places]

    @property
    def sprawls(self) -> bool:
        return len(self.legs) > 4 or any(leg.sprawls for leg in self.legs)

    @cached_property
    def girdles(self) -> Tensor:
        """(G, L) means over the legs that rise and sink together: the hind and the front ones, or else all."""
        ranks = torch.tensor(self.ranks) * (len(self.legs) == 4 and max(self.ranks) == 1 and not self.sprawls)
        members = (ranks == ranks.unique()[:, None]).float()
        return members / members.sum(1, keepdim=True)

    @cached_property
    def heights(self) -> Tensor:
        """(G,) of the girdles when it stands. Where most photos show it sitting, the rest pose does too."""
        rest = self.girdles @ torch.stack([leg.hip[1] for leg in self.legs])
        reach, ankles = (self.girdles @ torch.tensor([[leg.reach, leg.tip[1] - leg.toe[1]] for leg in self.legs])).T
        if self.sprawls:
            return rest
        lowest, level = (self.rig.floor + ankles + share * reach for share in (CROUCHED, UNFOLDED))
        return rest.maximum(lowest).maximum(level.clamp_max(rest.max()))

    @cached_property
    def trunk(self) -> tuple[float, float]:
        """The heights of its belly and of its back, at rest."""
        spine, rig = torch.tensor(self.rig.skeleton.spine or [0]), self.rig
        heights = rig.vertices[rig.surface.weight_table[spine].sum(0) > 0.5, 1] - rig.floor
        return (float(heights.min()), float(heights.max())) if len(heights) else (0, 0)

    @cached_property
    def leg_length(self) -> float:
        """The measure of its strides. A real leg swings from inside the body, above the joint that an outline shows."""
        shortest = min(self.rig.length(leg.bones) for leg in self.legs)
        if self.pace or self.sprawls:
            return self.pace or SPRAWLING_SHARE * shortest
        belly, back = self.trunk
        if len(self.legs) < 4:  # a penguin's legs are mostly inside it
            return min(max(OVER_THE_BELLY * belly, shortest / 2), shortest)
        return min(max(float(self.heights.min()) - self.rig.floor, HIP_SHARE * back), LONGEST_STEP * shortest)

    @cached_property
    def bends(self) -> Tensor:
        """(N, B) the ensemble's poses, as pitches that are alike on both sides."""
        pitches = as_vectors(self.ensemble)[..., 0]
        return (pitches + pitches[:, self.rig.skeleton.twins]) / 2

    @cached_property
    def head_heights(self) -> Tensor:
        """(N,) of the nose, if it stood at rest with each photo's neck."""
        rig, neck = self.rig, self.rig.skeleton.neck
        poses = rig.at_rest(len(self.ensemble))
        poses[:, neck] = self.ensemble[:, neck]
        return carried(rig.ends[None], rig.transforms(poses))[:, (rig.skeleton.face or neck or [0])[-1], 1]

    @cached_property
    def carriage(self) -> Tensor:
        """(B, 3) turns that hold the head as the more alert photos do: where most graze, the rest pose does too."""
        turns, neck = torch.zeros(len(self.rig.skeleton), 3), self.rig.skeleton.neck
        turns[neck, 0] = self.bends[self.head_heights >= self.head_heights.median()][:, neck].mean(0)
        return turns
