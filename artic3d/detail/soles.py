"""Sculpting follows each foot's outline by itself, which leaves an animal rocking like an uneven table."""

from dataclasses import replace

import torch
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.fitting.losses.ground import LIFT


def with_level_soles(before: Fit, after: Fit) -> Fit:
    """The sculpted fit, with each pair of feet that stood on the ground `before` as level as it was then.

    Fore and hind feet are too far apart for their difference to matter.
    """
    model, legs = after.model, after.model.skeleton.legs
    if len(legs) < 3 or after.warps is None:
        return after
    shares = torch.stack([model.surface.weight_table[leg[len(leg) // 2 :]].sum(0) for leg in legs])
    up, posed = after.poses.camera_from_model()[..., 1], after.finished()

    def soles(points: Tensor) -> Tensor:
        return ((up[:, None] @ points) + 1e3 * (shares < 0.5 * shares.amax(1, keepdim=True))).amin(2)

    old = soles(before.finished().camera())
    down, rises = old < old.amin(1, keepdim=True) + LIFT, soles(posed.camera()) - old
    feet = [leg[-1] for leg in legs]
    twins = [feet.index(model.skeleton.twins[foot]) for foot in feet]
    excess = (rises - rises[:, twins]) / 2 * (down & down[:, twins])
    up_at_rest = (posed.transforms[:, feet, :, :3] * up[:, None, :, None]).sum(2)
    return replace(after, warps=after.warps - (excess[..., None] * up_at_rest).mT @ shares)
