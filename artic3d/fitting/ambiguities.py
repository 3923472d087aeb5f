"""Poses that look much the same in a photo, and that descent cannot reach from each other."""

import math
from dataclasses import replace

import torch

from artic3d.model.animal import Model
from artic3d.model.pose import Poses

TURNED, HEAD_TURN = 0.5, 1.4  # radians: from which a head counts as turned; by which one is turned in a side view
FOOT_LEVER = 0.2  # how far the lowest joint moves a foot, against the hip
STRIDE = 0.9  # in the joints' usual swings: how far apart exchanged legs start


def head_turned(poses: Poses, model: Model) -> Poses:
    """The poses with the head turned to the camera, as it often is; or straightened, if it was turned already."""
    neck = model.skeleton.neck
    poses = poses[:]
    if neck:
        yaw = torch.einsum("bj,mbj->m", model.axes[neck, 1], poses.joints[:, neck])
        wanted = torch.where(yaw.abs() < TURNED, -HEAD_TURN * poses.angles[:, 0].sin(), 0) / len(neck)
        poses.joints[:, neck, 1:] = wanted[:, None, None] * model.axes[neck].inverse()[:, 1:, 1]
    return poses


def depth_reversed(poses: Poses, model: Model) -> Poses:
    """The mirror image of each animal in the plane of its photo, which has nearly the same silhouette."""
    poses = replace(poses[:], joints=model.mirrored(poses.joints.detach()))
    poses.angles[:, 0] = math.pi - poses.angles[:, 0]
    return poses


def legs_exchanged(poses: Poses, model: Model, leg: list[int]) -> Poses:
    """A pair of legs the other way round. If both lie on one leg of the photo, they are also pushed apart."""
    poses, twin = poses.with_swapped(leg, model.skeleton), [model.skeleton.twins[bone] for bone in leg]
    lead = (poses.joints[:, leg, 0] - poses.joints[:, twin, 0]) @ torch.linspace(
        1, FOOT_LEVER, len(leg), device=poses.joints.device
    )
    push = (STRIDE - lead.abs()).relu().copysign(lead) / 2
    poses.joints[:, leg[0], 0] += push
    poses.joints[:, twin[0], 0] -= push
    return poses


LIFTED = 1.5, 0, -2.2, 1.5  # in the usual swings of a hip, a knee, a hock and a foot


def one_leg_lifted(poses: Poses, model: Model) -> list[Poses]:
    """Each leg of a biped drawn up and back, as a wader carries it."""
    legs = model.skeleton.legs
    if [len(leg) for leg in legs] != [len(LIFTED)] * 2:
        return []
    lifted = [poses[:], poses[:]]
    for one, leg in zip(lifted, legs):
        one.joints[:, legs[0] + legs[1]] = 0
        one.joints[:, leg, 0] = one.joints.new_tensor(LIFTED)
    return lifted


def ambiguous_poses(poses: Poses, model: Model) -> dict[str, Poses]:
    """By what is different in each. Exchanged legs go by the name of their pair."""
    pairs = model.skeleton.leg_pairs.items()
    return (
        {"turned head": head_turned(poses, model), "reversed depth": depth_reversed(poses, model)}
        | {pair: legs_exchanged(poses, model, leg) for pair, leg in pairs}
        | dict(zip(("lifted left leg", "lifted right leg"), one_leg_lifted(poses, model)))
    )
