"""The motion of a sequence, as a clip: on the ground, and for any animal with the same limbs."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.animation.clip import Clip, on_the_ground
from artic3d.geometry.rotations import from_vectors
from artic3d.model.rig import Animal, Rig
from artic3d.model.skeleton import Skeleton
from artic3d.runtime.errors import Artic3dError

USUAL_SIZE = 1.7  # of an animal, in the units of the next three numbers
SOLE = 0.01  # the softness of a foot's lowest point
TOUCHING, SWINGING = 0.025, 0.2  # a foot bears 1 / e as much for each: so far up, or so many units a second forwards
MOVING_LIMBS = "leg", "wing"


def filmed(frames: list[Animal], times: list[float], shots: list[int], rig: Rig) -> Clip:
    """The camera is taken to keep its bearing, so the animal turns as the view of it does."""
    rotations = retargeted(torch.stack([frame.rotations for frame in frames]), frames[0].rig.skeleton, rig.skeleton)
    linked, stamps = torch.tensor(shots).diff() == 0, torch.tensor(times) - times[0]
    turns = torch.stack([frame.camera.angles()[0] for frame in frames]).diff()
    headings = F.pad((((turns + math.pi) % math.tau - math.pi) * linked).cumsum(0), (1, 0))
    rotations[:, 0] = from_vectors(headings[:, None] * torch.tensor([0, 1.0, 0])) @ rotations[:, 0]
    steps = rig.size / USUAL_SIZE * _steps(rig.scaled(USUAL_SIZE / rig.size), rotations, stamps.diff())
    shifts = on_the_ground(rig, rotations).shifts + F.pad((steps * linked[:, None]).cumsum(0), (0, 0, 1, 0))
    return Clip(rotations, shifts, stamps=stamps)


def _steps(rig: Rig, rotations: Tensor, seconds: Tensor) -> Tensor:
    """(K - 1, 3) by which the animal must move over the ground, for the feet that bear it to stay where they are."""
    if not rig.skeleton.legs:
        return torch.zeros(len(rotations) - 1, 3)
    transforms = rig.transforms(rotations)
    feet = [rig.skinned(rig.foot(leg), transforms) for leg in rig.skeleton.legs]
    soles = torch.stack([(foot * (-foot[:, 1:2] / SOLE).softmax(2)).sum(2) for foot in feet], 1)
    moves = torch.stack(
        [(foot.diff(dim=0) * (-(foot[1:, 1:2] + foot[:-1, 1:2]) / 2 / SOLE).softmax(2)).sum(2) for foot in feet], 1
    )
    # A foot that swings may hardly rise. It gives itself away by going forwards past the others.
    forwards = (moves * rotations[1:, :1, :, 2]).sum(2) / seconds[:, None]
    bearing = (-(soles[1:, :, 1] + soles[:-1, :, 1]) / 2 / TOUCHING - forwards / SWINGING).softmax(1)
    return -(moves * bearing[..., None]).sum(1) * torch.tensor([1, 0, 1])


def retargeted(rotations: Tensor, source: Skeleton, target: Skeleton) -> Tensor:
    """(K, B, 3, 3) for the target. Each bone turns in space as the one at its place in the source does."""
    if source == target:
        return rotations.clone()
    ours, theirs = ({role: s.census[role] for role in MOVING_LIMBS if s.census[role]} for s in (source, target))
    if ours != theirs or bool(source.census["fin"]) != bool(target.census["fin"]):
        raise Artic3dError(f"the motion is for other limbs ({source.summary()}) than the animal's ({target.summary()})")
    in_space: list[Tensor] = []
    for turn, parent in zip(rotations.unbind(1), source.parents):
        in_space.append(turn if parent < 0 else in_space[parent] @ turn)
    turned, local = list[Tensor](), []
    for bone, parent in enumerate(target.parents):
        above = turned[parent] if parent >= 0 else torch.eye(3).expand(len(rotations), 3, 3)
        match = _counterpart(bone, source, target)
        turned.append(above if match is None else in_space[match])
        local.append(above.mT @ turned[-1])
    return torch.stack(local, 1)


def _counterpart(bone: int, source: Skeleton, target: Skeleton) -> int | None:
    if not (stretch := target.stretches[bone]):
        return source.index.get(target.bones[bone].name)
    middle, side = (stretch.start + stretch.end) / 2, target.bones[bone].side
    rows = enumerate(zip(source.stretches, source.bones))
    return next(
        (n for n, (s, b) in rows if s and (s.limb, b.side) == (stretch.limb, side) and s.start <= middle < s.end), None
    )
