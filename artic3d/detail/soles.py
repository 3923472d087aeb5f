"""Sculpting follows each foot's outline by itself, which leaves an animal rocking like an uneven table."""

from dataclasses import replace

import torch
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.fitting.losses.ground import LIFT


def with_level_soles(before: Fit, after: Fit) -> Fit:
    """The sculpted fit, with the feet that stood on the ground `before` as level with each other as they were then."""
    model, legs = after.model, after.model.skeleton.legs
    if len(legs) < 3 or after.warps is None:
        return after
    shares = torch.stack([model.surface.weight_table[leg[len(leg) // 2 :]].sum(0) for leg in legs])
    up, posed = after.poses.camera_from_model()[..., 1], after.finished()

    def soles(points: Tensor) -> Tensor:
        return ((up[:, None] @ points) + 1e3 * (shares < 0.5 * shares.amax(1, keepdim=True))).amin(2)

    old = soles(before.finished().camera())
    down, rises = old < old.amin(1, keepdim=True) + LIFT, soles(posed.camera()) - old
    excess = (rises - (rises * down).sum(1, keepdim=True) / down.sum(1, keepdim=True)) * down
    up_at_rest = (posed.transforms[:, [leg[-1] for leg in legs], :, :3] * up[:, None, :, None]).sum(2)
    return replace(after, warps=after.warps - (excess[..., None] * up_at_rest).mT @ shares)
