"""Inverse kinematics for a leg: it folds as its anatomy allows until it is as long as it must be, and is then aimed."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.rotations import from_vectors, turn_between
from artic3d.model.rig import Rig, pitched
from artic3d.model.skinning import carried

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

    def _tips(self, changes: Tensor) -> Tensor:
        """(..., 3) from the hip, in the plane's axes, after (..., joints) turns."""
        across, bones = self._segments
        turns = F.pad(changes.cumsum(-1), (1, 0))
        ends = (bones * torch.polar(torch.ones(()), turns)).sum(-1)
        return torch.stack([across.expand(ends.shape), ends.real, ends.imag], -1)

    def solve(self, body: Tensor, goals: Tensor, rolls: Tensor, airborne: Tensor) -> Tensor:
        """(K, bones, 3, 3) that bring the tip to (K, 3) goals, from (K, 3, 4) transforms of the leg's parent.

        The foot is pitched by `rolls` against the ground, or hangs from the leg as far as it is `airborne`.
        """
        wanted = ((goals - body[..., 3])[:, None] @ body[..., :3])[:, 0] - self.hip
        table = torch.lerp(self._changes[0], self._changes[1], airborne[:, None, None])
        lengths = self._tips(table).norm(dim=2).cummin(1)[0]
        distance = wanted.norm(dim=1, keepdim=True).clamp_max(self.reach)
        # The share of each step of the table that is needed; their sum interpolates it.
        taken = ((lengths[:, :-1] - distance) / -lengths.diff().clamp_max(-1e-9)).clamp(0, 1)
        changes = table[:, 0] + (taken[..., None] * table.diff(dim=1)).sum(1)

        tips = self._tips(changes) @ self.plane
        # First it swings in the plane of its step, which no nearness of foot and hip can upset.
        axis, plane = (-DOWN, [2, 0]) if self.sprawls else (LEFT, [1, 2])
        to, start = (torch.view_as_complex(way[:, plane]) for way in (wanted, tips))
        swing = from_vectors(axis * (to * start.conj()).angle()[:, None])
        aim = from_vectors(turn_between((swing @ tips[..., None])[..., 0], wanted)) @ swing
        joints = from_vectors(torch.cat([changes, changes.sum(1, keepdim=True)], 1)[..., None] * self.plane[0])
        rotations = [aim[:, None], joints[:, :-1]]
        if self.chain != self.bones:
            shin = body[..., :3] @ aim @ joints[:, -1]
            hanging = torch.atan2(shin[:, 2, 1], shin[:, 1, 1]) + CURL * self.suppleness
            hanging = hanging.clamp_max(TOE_ROOM * self.reach / float((self.toe - self.tip).norm() + 1e-9))
            rotations.append((shin.mT @ pitched(torch.lerp(rolls, hanging, airborne)))[:, None])
        return torch.cat(rotations, 1)

    @cached_property
    def suppleness(self) -> float:
        """1 for a slender leg, and less for a pillar, whose skin would fold."""
        points = self.rig.vertices[self.vertices, 0]
        return min(SLENDER * self.rig.length(self.bones) / float(points.max() - points.min() + 1e-9), 1)


SLENDER = 0.16  # a foot's width over its leg's length


def hips_of(legs: list[Leg], transforms: Tensor) -> Tensor:
    """(K, L, 3)"""
    return carried(torch.stack([leg.hip for leg in legs])[None], transforms[:, [leg.bones[0] for leg in legs]])
