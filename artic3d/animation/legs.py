"""A leg that steps: it folds as its anatomy allows until it is as long as it must be, and is then aimed."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.animation.reaching import solve_frames
from artic3d.model.rig import Rig
from artic3d.model.skinning import carried
from artic3d.runtime.compiled import arrays

DOWN, LEFT = torch.tensor([0, -1.0, 0]), torch.tensor([1.0, 0, 0])
SPRAWL = 0.45  # how far to the side of its hip a foot stands, over the way between them, from which the leg sprawls
SOLE = 0.03  # of the leg's length: what lies so near the foot's lowest point
STRAIGHTEST, LEAST_BEND = 0.992, 0.04  # of the leg's length; and radians, of a joint that stands
BACKWARD_BIAS = 0.1  # radians: a straight joint of no known anatomy folds backwards
# How much of a fold the knee and the hock take, or the elbow and the wrist: under weight, and in the air.
SHARES = {"hind_leg": ((1.0, 1.0), (0.85, 1.0)), "front_leg": ((1.0, 0.1), (0.6, 1.0))}
FOLDS = torch.cat(
    [torch.linspace(-1, 0, 9)[:-1], 2.2 * torch.linspace(0, 1, 25) ** 1.5]
)  # -1 is straight, 0 as at rest
CURL = 0.5  # radians by which a foot in the air hangs back
TOE_ROOM = 0.17  # of the reach: the furthest that a toe swings as it does, or a long one would scrape the ground


@dataclass(frozen=True)
class Leg:
    rig: Rig
    bones: list[int]  # from the hip down

    @cached_property
    def vertices(self) -> Tensor:
        return self.rig.foot(self.bones)

    @cached_property
    def toe(self) -> Tensor:
        """The front of the sole, about which the foot rolls; or the tip of a leg that sprawls."""
        points = self.rig.vertices[self.vertices]
        sole = points[points[:, 1] <= points[:, 1].min() + SOLE * self.rig.length(self.bones)]
        return torch.stack([sole[:, 0].mean(), sole[:, 1].min(), sole[:, 2].max()])

    @cached_property
    def sprawls(self) -> bool:
        way = self.rig.ends[self.bones[-1]] - self.hip
        thigh = self.rig.ends[self.bones[0]] - self.hip
        return bool(way[0].abs() > SPRAWL * way.norm() or thigh[0].abs() > thigh[1:].norm())

    @property
    def hip(self) -> Tensor:
        return self.rig.starts[self.bones[0]]

    @property
    def side(self) -> int:
        return self.rig.skeleton.bones[self.bones[0]].side

    @cached_property
    def chain(self) -> list[int]:
        """The bones that reach for the goal: all but an upright leg's foot, which keeps its angle to the ground."""
        return self.bones if self.sprawls or len(self.bones) < 3 else self.bones[:-1]

    @cached_property
    def tip(self) -> Tensor:
        """Where the chain ends."""
        return self.rig.ends[self.bones[-1]] if self.chain == self.bones else self.rig.starts[self.bones[-1]]

    @cached_property
    def plane(self) -> Tensor:
        """(3, 3) rows: the joints' axis, down, and where a turn about that axis takes down."""
        outwards = F.normalize((self.tip - self.hip) * torch.tensor([1, 0, 1]), dim=0)
        axis = torch.linalg.cross(DOWN, outwards) if self.sprawls else LEFT
        return torch.stack([axis, DOWN, torch.linalg.cross(axis, DOWN)])

    @cached_property
    def _segments(self) -> tuple[Tensor, Tensor]:
        """The way along the axis that the chain goes; and each bone in the plane, as a complex number."""
        steps = torch.cat([self.rig.starts[self.chain], self.tip[None]]).diff(dim=0) @ self.plane.T
        return steps[:, 0].sum(), torch.complex(steps[:, 1], steps[:, 2])

    @cached_property
    def reach(self) -> float:
        across, bones = self._segments
        return float(torch.hypot(across, STRAIGHTEST * bones.abs().sum()))

    @cached_property
    def _changes(self) -> Tensor:
        """(2, folds, joints): each joint's turn from rest at each of FOLDS, under weight and in the air."""
        skeleton, bones = self.rig.skeleton, self._segments[1]
        rest = (bones[1:] * bones[:-1].conj()).angle()
        ways, shares = (rest + BACKWARD_BIAS * (not self.sprawls)).sign(), torch.ones(2, len(rest))
        stretch, known = skeleton.stretches[self.bones[0]], [skeleton.hinges.get(bone) for bone in self.chain[1:]]
        if self.sprawls:
            shares = shares * rest.abs() / max([LEAST_BEND, *rest.abs().tolist()])
        elif stretch and known and all(known):
            ways, shares = torch.tensor(known), torch.tensor(SHARES[stretch.limb])
        standing = ways * (ways * rest).clamp_min(LEAST_BEND)
        folds = FOLDS[:, None]
        return standing * (1 + folds.clamp_max(0)) + folds.clamp_min(0) * (ways * shares)[:, None] - rest

    def solve(self, body: Tensor, goals: Tensor, rolls: Tensor, airborne: Tensor) -> Tensor:
        """(K, bones, 3, 3) that bring the tip to (K, 3) goals, from (K, 3, 4) transforms of the leg's parent.

        The foot is pitched by `rolls` against the ground, or hangs from the leg as far as it is `airborne`.
        """
        rotations, across = torch.empty(len(goals), len(self.bones), 3, 3), float(self._segments[0])
        frames = arrays(body, goals, rolls, airborne)
        build = arrays(self.hip, self.plane, self._segments[1], self._changes)
        solve_frames(*frames, *build, across, self.reach, self.sprawls, *self._hanging, rotations.numpy())
        return rotations

    @cached_property
    def _hanging(self) -> tuple[float, float]:
        """Radians by which a foot in the air hangs back from its shin; and the most that it is pitched."""
        return CURL * self.suppleness, TOE_ROOM * self.reach / float((self.toe - self.tip).norm() + 1e-9)

    @cached_property
    def suppleness(self) -> float:
        """1 for a slender leg, and less for a pillar, whose skin would fold."""
        points = self.rig.vertices[self.vertices, 0]
        return min(SLENDER * self.rig.length(self.bones) / float(points.max() - points.min() + 1e-9), 1)


SLENDER = 0.16  # a foot's width over its leg's length


def hips_of(legs: list[Leg], transforms: Tensor) -> Tensor:
    """(K, L, 3)"""
    return carried(torch.stack([leg.hip for leg in legs])[None], transforms[:, [leg.bones[0] for leg in legs]])
