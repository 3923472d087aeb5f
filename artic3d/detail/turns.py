"""Turning the neck, the head and the ears towards what pulls at them."""

import torch
from torch import Tensor

from artic3d.detail.pulls import Pulls
from artic3d.geometry.rotations import as_vectors, from_vectors
from artic3d.model.animal import Model, Posed

TURN_COST, STEP_COST = 1e-4, 2e-4  # of a joint's usual swing, squared: from rest, and in one step
LONGEST_STEP = 0.8  # in those swings


def turned(model: Model, posed: Posed, joints: Tensor, starts: Tensor, pulls: Pulls) -> Tensor:
    """One animal's (B, 3) joints after a step of Gauss and Newton's method. Its bones have these (B, 3) starts."""
    skeleton, transforms = model.skeleton, posed.transforms[0]
    bones = torch.tensor([n and bone.role in ("neck", "head", "ear") for n, bone in enumerate(skeleton.bones)]).bool()
    carried = torch.tensor(skeleton.lineage).T[bones].float() @ model.surface.weight_table
    moved = (carried.any(0) & pulls.stiffness.flatten(1).any(1)).nonzero()[:, 0]
    if not len(moved):
        return joints
    pivots = (transforms[bones, :, :3] * starts[bones, None]).sum(2) + transforms[bones, :, 3]
    axes = (transforms[skeleton.parents, :, :3] @ model.axes)[bones].mT
    arms = (posed.camera(moved)[0].T[:, None] - pivots) * carried[:, moved].T[..., None]
    slopes = torch.linalg.cross(axes[None], arms[:, :, None])[..., :2].flatten(1, 2).mT  # (P, 2, 3 bones)
    system = slopes.flatten(0, 1).T @ (pulls.stiffness[moved] @ slopes).flatten(0, 1)
    forces = slopes.flatten(0, 1).T @ pulls.force[moved].flatten() - TURN_COST * joints[bones].flatten()
    step = torch.linalg.solve(system + (TURN_COST + STEP_COST) * torch.eye(len(system)), forces).view(-1, 3)
    step = step * (LONGEST_STEP / step.abs().max()).clamp_max(1)
    more, before = (from_vectors((model.axes[bones] * turn[:, None]).sum(2)) for turn in (step, joints[bones]))
    return joints.index_put((bones,), torch.linalg.solve(model.axes[bones], as_vectors(more @ before)))
