"""A looping walk for any number of legs, solved so that planted feet stay where they are."""

import math

import torch
from torch import Tensor

from artic3d.animation.clip import FPS, Clip
from artic3d.geometry.easing import smoothstep
from artic3d.geometry.rotations import from_vectors
from artic3d.model.rig import Rig, pitched
from artic3d.model.skinning import skin
from artic3d.runtime.devices import one_thread

FRAMES = 36
SOLVER_STEPS = 16


@one_thread()
def walk(rig: Rig, carriage: Tensor) -> Clip:
    """One cycle on the spot. `carriage` is (B, 3, 3): how the neck and the tail are held."""
    skeleton = rig.skeleton
    phase = torch.arange(FRAMES + 1) % FRAMES / FRAMES
    rotations = _sway(rig, phase) @ carriage
    if not skeleton.legs:
        return Clip(rotations, torch.zeros(len(phase), 3), loops=True)

    # From the rear forwards each pair lags a quarter of a cycle, and right lags left by half: a lateral sequence.
    hips = torch.stack([rig.starts[leg[0]] for leg in skeleton.legs])
    rank = hips[:, 2].round(decimals=4).unique(return_inverse=True)[1]
    lags = 0.25 * rank + 0.5 * torch.tensor([skeleton.bones[leg[0]].side < 0 for leg in skeleton.legs])
    duty = 0.68 if len(skeleton.legs) > 2 else 0.6

    soles = [_sole(rig, leg) for leg in skeleton.legs]
    tips = torch.stack([rig.vertices[sole].mean(0) for sole in soles])
    joints = [torch.cat([rig.starts[leg], tip[None]])[:, 1:] for leg, tip in zip(skeleton.legs, tips)]
    reach = torch.stack([chain.diff(dim=0).norm(dim=1).sum() for chain in joints])
    reach = torch.minimum(0.995 * reach, 1.08 * (hips - tips)[:, 1:].norm(dim=1))  # a crouched leg stays crouched
    stride = 0.42 * float(reach.min())
    middles = torch.lerp(tips[:, 2], hips[:, 2], 0.5)
    furthest = (middles - hips[:, 2]).abs() + stride / 2
    heights = (
        hips[:, 1]
        - rig.floor
        - (tips[:, 1] - torch.stack([rig.vertices[rig.foot(leg), 1].min() for leg in skeleton.legs]))
    )
    crouch = float((heights - (reach**2 - furthest**2).clamp_min(0).sqrt()).max().clamp_min(0))
    shifts = torch.zeros(len(phase), 3)
    shifts[:, 1] = -crouch - 0.012 * stride * (1 + (4 * math.pi * phase).cos())

    for leg, sole, middle, lag, length in zip(skeleton.legs, soles, middles, lags, reach):
        own = (phase - lag) % 1
        swing = ((own - duty) / (1 - duty)).clamp(0, 1)
        # On the ground the foot goes back at the ground's speed; in the air it eases the whole step forwards.
        forward = middle + stride / 2 + stride / duty * (smoothstep(swing) - own)
        lift = (math.pi * swing).sin().clamp_min(0) ** 1.5
        goal = torch.stack([rig.floor + 0.1 * length * lift - shifts[:, 1], forward], 1)
        # A long foot rolls from heel to toe, so what touches is not always the sole. The goal makes up for its slip.
        step, planted = stride / duty / FRAMES, (own < duty - 1 / FRAMES)[:-1]
        for _ in range(3):
            rotations[:, leg] = pitched(_reach(rig, leg, sole, goal, lift))
            foot = _skinned(rig, rig.foot(leg), rig.transforms(rotations))
            slip = (foot[:, 2].diff(dim=0).gather(1, foot[:-1, 1].argmin(1, keepdim=True))[:, 0] + step) * planted
            if slip.abs().sum() < 0.03 * step * planted.sum():
                break
            goal[:, 1] -= ((own[:, None] > own[:-1]).float() @ slip) * (1 - swing)
    return Clip(rotations, shifts, loops=True, speed=stride / duty * FPS / FRAMES)


def _skinned(rig: Rig, vertices: Tensor, transforms: Tensor) -> Tensor:
    return skin(rig.vertices[vertices].T[None], rig.surface.weight_table[:, vertices], transforms)


def _sole(rig: Rig, leg: list[int]) -> Tensor:
    foot = rig.foot(leg)
    return foot[rig.vertices[foot, 1].argsort()[:6]]


def _sway(rig: Rig, phase: Tensor) -> Tensor:
    """The head nods with each step and the tail swings with each cycle. A body with no legs undulates."""
    turns = torch.zeros(len(phase), len(rig.skeleton), 3)
    depth = rig.skeleton.lineage.sum(1)
    for b, bone in enumerate(rig.skeleton.bones):
        beat = 2 * math.pi * phase - 0.6 * float(depth[b])
        if b in rig.skeleton.neck:
            turns[:, b, 0] = 0.025 * (2 * beat).sin()
        elif bone.role == "tail" or (bone.role == "body" and not rig.skeleton.legs):
            along = torch.nn.functional.normalize(rig.ends[b] - rig.starts[b], dim=0)
            turns[:, b] = 0.09 * beat.sin()[:, None] * torch.linalg.cross(along, torch.tensor([1.0, 0, 0]))
        elif bone.role == "other":
            turns[:, b, 0] = 0.05 * (beat + math.pi * (bone.side < 0)).sin()
    return from_vectors(turns)


def _reach(rig: Rig, leg: list[int], sole: Tensor, goal: Tensor, lift: Tensor) -> Tensor:
    """(K, bones) bends that put the foot's lowest point at the goal's height, and its sole at the goal's z.

    All bends are about x, so the foot cannot move sideways. Gauss-Newton on the skinned vertices, with the
    freedom that is left over spent on a natural pose: joints fold the way they are already bent, more so in the
    air, the foot keeps its angle to the ground, and each frame is like its neighbours.
    """
    foot, count = rig.foot(leg), len(leg)
    vectors = rig.ends[leg] - rig.starts[leg]
    bent = torch.linalg.cross(vectors[:-1], vectors[1:])[:, 0] / (vectors[:-1].norm(dim=1) * vectors[1:].norm(dim=1))
    folds = ((bent + 0.12) / 0.15).tanh()  # a straight joint folds backwards
    liked = torch.nn.functional.pad(folds * (0.08 + 0.3 * lift[:, None]), (1, 0))
    stiffness = torch.eye(count)
    stiffness[0, 0] = 0.3
    stiffness = torch.linalg.inv(stiffness + 0.6)
    bends, rotations = liked.clone(), rig.at_rest(len(goal))
    length, frames = float(vectors.norm(dim=1).sum()), torch.arange(len(goal))
    for step in range(SOLVER_STEPS):
        rotations[:, leg] = pitched(bends)
        transforms = rig.transforms(rotations)
        points = _skinned(rig, torch.cat([sole, foot]), transforms)
        tip = points[..., : len(sole)].mean(2)
        lowest = (points[:, 2] * (-points[:, 1] / (0.02 * length)).softmax(1)).sum(1, keepdim=True)
        error = (goal - torch.stack([points[:, 1].amin(1), tip[:, 2]], 1))[..., None]
        joints = (transforms[:, leg, :, :3] @ rig.starts[leg, :, None])[..., 0] + transforms[:, leg, :, 3]
        jacobian = torch.stack([joints[..., 2] - lowest, tip[:, 1:2] - joints[..., 1]], 1)
        around = (bends[(frames - 1) % FRAMES] + bends[(frames + 1) % FRAMES]) / 2
        drift = ((0.25 * (liked - bends) + 0.6 * (around - bends)) * (step < SOLVER_STEPS - 4))[..., None]
        gram = jacobian @ stiffness @ jacobian.mT + 1e-3 * length**2 * torch.eye(2)
        change = (drift + stiffness @ jacobian.mT @ torch.linalg.solve(gram, error - jacobian @ drift))[..., 0]
        bends = bends + change * (0.25 / change.abs().amax(1, keepdim=True)).clamp_max(1)
        if step in (1, 2):  # all frames start again from their mean, or a knee may fold opposite ways in two
            bends = bends.mean(0).expand_as(bends)
    return bends
