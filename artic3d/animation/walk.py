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

# The gait, in cycles. From the rear forwards each pair lags the last, and right lags left: a lateral sequence.
PAIR_LAG, SIDE_LAG = 0.25, 0.5
DUTY, BIPED_DUTY = 0.68, 0.6  # for which a foot is on the ground

# The step. A leg's reach is the lesser of these two multiples: of its bones' length, and of its span at rest.
STRAIGHTEST, MOST_STRETCH = 0.995, 1.08
STRIDE = 0.42  # of the shortest reach
CENTRING = 0.5  # the middle of a step, as a share of the way from the foot at rest to below its hip
BOB = 0.012  # the body's amplitude, in strides
STEP_HEIGHT = 0.1  # of the leg's reach
LIFT_POWER = 1.5  # above 1, so that a foot leaves and meets the ground gently
SLIP_ROUNDS, SLIP_TOLERANCE = 3, 0.03  # the tolerance is a share of the way that the ground moves


@one_thread()
def walk(rig: Rig, carriage: Tensor) -> Clip:
    """One cycle on the spot. `carriage` is (B, 3, 3): how the neck and the tail are held."""
    skeleton = rig.skeleton
    phase = torch.arange(FRAMES + 1) % FRAMES / FRAMES
    rotations = _sway(rig, phase) @ carriage
    if not skeleton.legs:
        return Clip(rotations, torch.zeros(len(phase), 3), loops=True)

    hips = torch.stack([rig.starts[leg[0]] for leg in skeleton.legs])
    rank = hips[:, 2].round(decimals=4).unique(return_inverse=True)[1]
    lags = PAIR_LAG * rank + SIDE_LAG * torch.tensor([skeleton.bones[leg[0]].side < 0 for leg in skeleton.legs])
    duty = DUTY if len(skeleton.legs) > 2 else BIPED_DUTY

    soles = [_sole(rig, leg) for leg in skeleton.legs]
    tips = torch.stack([rig.vertices[sole].mean(0) for sole in soles])
    joints = [torch.cat([rig.starts[leg], tip[None]])[:, 1:] for leg, tip in zip(skeleton.legs, tips)]
    reach = torch.stack([chain.diff(dim=0).norm(dim=1).sum() for chain in joints])
    span = (hips - tips)[:, 1:].norm(dim=1)
    reach = torch.minimum(STRAIGHTEST * reach, MOST_STRETCH * span)  # a crouched leg stays crouched
    stride = STRIDE * float(reach.min())
    middles = torch.lerp(tips[:, 2], hips[:, 2], CENTRING)
    furthest = (middles - hips[:, 2]).abs() + stride / 2
    bottoms = torch.stack([rig.vertices[rig.foot(leg), 1].min() for leg in skeleton.legs])
    heights = hips[:, 1] - rig.floor - (tips[:, 1] - bottoms)
    crouch = float((heights - (reach**2 - furthest**2).clamp_min(0).sqrt()).max().clamp_min(0))
    shifts = torch.zeros(len(phase), 3)
    shifts[:, 1] = -crouch - BOB * stride * (1 + (4 * math.pi * phase).cos())

    for leg, sole, middle, lag, length in zip(skeleton.legs, soles, middles, lags, reach):
        own = (phase - lag) % 1
        swing = ((own - duty) / (1 - duty)).clamp(0, 1)
        # On the ground the foot goes back at the ground's speed; in the air it eases the whole step forwards.
        forward = middle + stride / 2 + stride / duty * (smoothstep(swing) - own)
        lift = (math.pi * swing).sin().clamp_min(0) ** LIFT_POWER
        goal = torch.stack([rig.floor + STEP_HEIGHT * length * lift - shifts[:, 1], forward], 1)
        # A long foot rolls from heel to toe, so what touches is not always the sole. The goal makes up for its slip.
        step, planted = stride / duty / FRAMES, (own < duty - 1 / FRAMES)[:-1]
        for _ in range(SLIP_ROUNDS):
            rotations[:, leg] = pitched(_reach(rig, leg, sole, goal, lift))
            foot = _skinned(rig, rig.foot(leg), rig.transforms(rotations))
            slip = (foot[:, 2].diff(dim=0).gather(1, foot[:-1, 1].argmin(1, keepdim=True))[:, 0] + step) * planted
            if slip.abs().sum() < SLIP_TOLERANCE * step * planted.sum():
                break
            goal[:, 1] -= ((own[:, None] > own[:-1]).float() @ slip) * (1 - swing)
    return Clip(rotations, shifts, loops=True, speed=stride / duty * FPS / FRAMES)


def _skinned(rig: Rig, vertices: Tensor, transforms: Tensor) -> Tensor:
    return skin(rig.vertices[vertices].T[None], rig.surface.weight_table[:, vertices], transforms)


SOLE_VERTICES = 6  # the lowest of a foot


def _sole(rig: Rig, leg: list[int]) -> Tensor:
    foot = rig.foot(leg)
    return foot[rig.vertices[foot, 1].argsort()[:SOLE_VERTICES]]


NOD, SWING, FLAP = 0.025, 0.09, 0.05  # radians a bone: of the neck, of the tail, and of ears and the like
WAVE_LAG = 0.6  # radians of the cycle, by which a bone follows its parent


def _sway(rig: Rig, phase: Tensor) -> Tensor:
    """The head nods with each step and the tail swings with each cycle. A body with no legs undulates."""
    turns = torch.zeros(len(phase), len(rig.skeleton), 3)
    depth = rig.skeleton.lineage.sum(1)
    for b, bone in enumerate(rig.skeleton.bones):
        beat = 2 * math.pi * phase - WAVE_LAG * float(depth[b])
        if b in rig.skeleton.neck:
            turns[:, b, 0] = NOD * (2 * beat).sin()
        elif bone.role == "tail" or (bone.role == "body" and not rig.skeleton.legs):
            along = torch.nn.functional.normalize(rig.ends[b] - rig.starts[b], dim=0)
            turns[:, b] = SWING * beat.sin()[:, None] * torch.linalg.cross(along, torch.tensor([1.0, 0, 0]))
        elif bone.role in ("ear", "wing", "fin", "other"):
            turns[:, b, 0] = FLAP * (beat + math.pi * (bone.side < 0)).sin()
    return from_vectors(turns)


# The natural pose.
FOLD_BIAS, FOLD_SOFTNESS = 0.12, 0.15  # sines of a joint's bend at rest; by the bias, a straight one folds backwards
PLANTED_FOLD, LIFTED_FOLD = 0.08, 0.3  # radians: on the ground, and more at the top of the step
HIP_STIFFNESS, FOOT_STIFFNESS = 0.3, 0.6  # where another joint's is 1; the foot's is that of the sum of the bends
LIKED_PULL, NEIGHBOUR_PULL = 0.25, 0.6  # shares of the way in each step: to those folds, and to the frames around

# The solver.
SOLVER_STEPS, EXACT_STEPS = 16, 4  # the last ones heed only the goal
RESTARTS = 1, 2  # after these steps all frames start again from their mean, or a knee may fold opposite ways in two
CONTACT_HEIGHT = 0.02  # in the leg's length: the softness of the choice of the foot's lowest point
DAMPING = 1e-3  # in its squared length
LARGEST_CHANGE = 0.25  # radians a step


def _reach(rig: Rig, leg: list[int], sole: Tensor, goal: Tensor, lift: Tensor) -> Tensor:
    """(K, bones) bends that put the foot's lowest point at the goal's height, and its sole at the goal's z.

    All bends are about x, so the foot cannot move sideways. Gauss-Newton on the skinned vertices, with the
    freedom that is left over spent on a natural pose: joints fold the way they are already bent, more so in the
    air, the foot keeps its angle to the ground, and each frame is like its neighbours.
    """
    foot, count = rig.foot(leg), len(leg)
    vectors = rig.ends[leg] - rig.starts[leg]
    bent = torch.linalg.cross(vectors[:-1], vectors[1:])[:, 0] / (vectors[:-1].norm(dim=1) * vectors[1:].norm(dim=1))
    folds = ((bent + FOLD_BIAS) / FOLD_SOFTNESS).tanh()
    liked = torch.nn.functional.pad(folds * (PLANTED_FOLD + LIFTED_FOLD * lift[:, None]), (1, 0))
    stiffness = torch.eye(count)
    stiffness[0, 0] = HIP_STIFFNESS
    stiffness = torch.linalg.inv(stiffness + FOOT_STIFFNESS)
    bends, rotations = liked.clone(), rig.at_rest(len(goal))
    length, frames = float(vectors.norm(dim=1).sum()), torch.arange(len(goal))
    for step in range(SOLVER_STEPS):
        rotations[:, leg] = pitched(bends)
        transforms = rig.transforms(rotations)
        points = _skinned(rig, torch.cat([sole, foot]), transforms)
        tip = points[..., : len(sole)].mean(2)
        lowest = (points[:, 2] * (-points[:, 1] / (CONTACT_HEIGHT * length)).softmax(1)).sum(1, keepdim=True)
        error = (goal - torch.stack([points[:, 1].amin(1), tip[:, 2]], 1))[..., None]
        joints = (transforms[:, leg, :, :3] @ rig.starts[leg, :, None])[..., 0] + transforms[:, leg, :, 3]
        jacobian = torch.stack([joints[..., 2] - lowest, tip[:, 1:2] - joints[..., 1]], 1)
        around = (bends[(frames - 1) % FRAMES] + bends[(frames + 1) % FRAMES]) / 2
        natural = LIKED_PULL * (liked - bends) + NEIGHBOUR_PULL * (around - bends)
        drift = (natural * (step < SOLVER_STEPS - EXACT_STEPS))[..., None]
        gram = jacobian @ stiffness @ jacobian.mT + DAMPING * length**2 * torch.eye(2)
        change = (drift + stiffness @ jacobian.mT @ torch.linalg.solve(gram, error - jacobian @ drift))[..., 0]
        bends = bends + change * (LARGEST_CHANGE / change.abs().amax(1, keepdim=True)).clamp_max(1)
        if step in RESTARTS:
            bends = bends.mean(0).expand_as(bends)
    return bends
