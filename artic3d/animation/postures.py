"""The postures that an ensemble's photos show: grazing, sitting and lying."""

import torch
from torch import Tensor

from artic3d.animation.performer import Performer
from artic3d.model.rig import Rig, pitched
from artic3d.model.skinning import carried

GRAZING = 0.3  # of the leg's length: a nose that is so near the ground
FOLDED, STRETCHED = 0.55, 0.75  # of a leg's length: the height of its hip, where it rests and where it stands
TILTS = torch.linspace(-0.9, 0.4, 27)  # radians, among which the one is sought in which a pose rests on the ground


def grazing(actor: Performer) -> Tensor | None:
    """(B,) pitches."""
    low = actor.head_heights - actor.rig.floor < GRAZING * actor.leg_length
    return actor.bends[low].mean(0) if low.any() else None


def postures(actor: Performer) -> dict[str, Tensor]:
    """(B,) pitches for `sit` and for `lie`, where a photo shows that: the most typical photo's, set level."""
    if len(actor.girdles) < 2:
        return {}
    hind, front = _levelled(actor, actor.build or actor.rig)[1].T  # so that all of a run have the same clips
    bends = actor.bends.clone()
    bends[:, 0] += _levelled(actor, actor.rig)[0]
    found = {"sit": (hind < FOLDED) & (front > STRETCHED), "lie": (hind < FOLDED) & (front < FOLDED)}
    found = {name: bends[rows] for name, rows in found.items() if rows.any()}
    return {name: rows[torch.cdist(rows[:, 1:], rows[:, 1:]).sum(1).argmin()] for name, rows in found.items()}


def _levelled(actor: Performer, rig: Rig) -> tuple[Tensor, Tensor]:
    """(N,) pitches, and the (N, 2) heights that the hips and the shoulders then have, in their legs' lengths.

    A camera's tilt hides a body's, so each pose is tilted until its hind and front legs reach equally low.
    """
    legs, transforms, up = rig.skeleton.legs, rig.transforms(pitched(actor.bends)), pitched(TILTS)[:, 1].T
    starts, ends = (carried(points[None], transforms) @ up for points in (rig.starts, rig.ends))
    lowest = torch.stack([ends[:, leg].amin(1) for leg in legs], 1)
    heights = torch.stack([(starts[:, leg[0]] - ends[:, leg].amin(1)) / rig.length(leg) for leg in legs], 1)
    tilts = (actor.girdles @ lowest).diff(dim=1)[:, 0].abs().argmin(1)
    return TILTS[tilts], (actor.girdles @ heights)[torch.arange(len(tilts)), :, tilts]
