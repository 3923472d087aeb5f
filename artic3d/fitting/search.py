"""Finding each photo's viewpoint, and which leg is which."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from artic3d.config import FitSettings
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.targets import Targets
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.animal import Model
from artic3d.model.pose import Poses


@torch.no_grad()
def framed(model: Model, targets: Targets, photos: Tensor, azimuths: Tensor) -> Poses:
    """The animal at rest, seen from these azimuths, with its box on the mask's."""
    poses = Poses.at_rest(photos, azimuths, len(model.skeleton))
    ours, theirs = model.pose(model.shape(), poses).crop[:, :2], targets.token_points[photos].mT
    (low, high), (their_low, their_high) = ours.aminmax(dim=2), theirs.aminmax(dim=2)
    scale = (their_high - their_low).norm(dim=1) / (high - low).norm(dim=1)
    return replace(poses, zoom=scale.log(), shift=(their_low + their_high - scale[:, None] * (low + high)) / 2)


def best(poses: Poses, cost: Tensor, keep: int = 1) -> tuple[Poses, Tensor]:
    """Each photo's cheapest views, in the order of the photos."""
    order = cost.argsort(stable=True)
    order = order[poses.photo[order].argsort(stable=True)]
    photos = poses.photo[order]
    kept = order[torch.arange(len(order), device=order.device) - torch.searchsorted(photos, photos) < keep]
    return poses[kept], cost[kept]


def search_viewpoints(
    fit: Fit, targets: Targets, facing: dict[int, float], settings: FitSettings, keep: int, turn: float = 0
) -> tuple[Poses, Tensor]:
    """Try every azimuth briefly, and the best few for longer. `facing` holds the azimuths that the user gave."""
    circle = [2 * math.pi * (k + turn) / settings.azimuths for k in range(settings.azimuths)]
    starts = [
        (photo, azimuth)
        for photo in range(len(targets))
        for azimuth in ([facing[photo] + d for d in (-0.5, 0, 0.5)] if photo in facing else circle)
    ]
    photos, azimuths = (torch.tensor(column, device=targets.masks.device) for column in zip(*starts))
    poses = framed(fit.model, targets, photos, azimuths)
    for phase, survivors in ((settings.schedule.glance, keep + 1), (settings.schedule.search, keep)):
        tried, cost = optimise(replace(fit, poses=poses), targets, phase, settings.weights)
        poses, cost = best(tried.poses, cost + disobedience(tried.poses, facing), survivors)
    return poses, cost


def disobedience(poses: Poses, facing: dict[int, float]) -> Tensor:
    """A prohibitive cost for views that have turned more than 60 degrees from the way the user says they face."""
    wanted = poses.zoom.new_tensor([facing.get(photo, math.nan) for photo in poses.photo.tolist()])
    return 100 * (0.5 - (poses.angles[:, 0] - wanted).cos()).relu().nan_to_num()


def head_turned(poses: Poses, model: Model) -> Poses:
    """The poses with the head turned to the camera, as it often is; or straightened, if it was turned already."""
    neck = model.skeleton.neck
    poses = poses[:]
    if neck:
        yaw = torch.einsum("bj,mbj->m", model.axes[neck, 1], poses.joints[:, neck])
        wanted = torch.where(yaw.abs() < 0.5, -1.4 * poses.angles[:, 0].sin(), 0) / len(neck)
        poses.joints[:, neck, 1:] = wanted[:, None, None] * model.axes[neck].inverse()[:, 1:, 1]
    return poses


def depth_reversed(poses: Poses, model: Model) -> Poses:
    """The mirror image of each animal in the plane of its photo, which has nearly the same silhouette."""
    turns = torch.einsum("bij,mbj->mbi", model.axes, poses.joints)[:, model.skeleton.twins] * -poses.joints.new_tensor(
        MIRROR
    )
    poses = replace(poses[:], joints=torch.einsum("bij,mbj->mbi", model.axes.inverse(), turns).contiguous())
    poses.angles[:, 0] = math.pi - poses.angles[:, 0]
    return poses


def legs_exchanged(poses: Poses, model: Model, leg: list[int]) -> Poses:
    """A pair of legs the other way round. If both lie on one leg of the photo, they are also pushed apart."""
    poses, twin = poses.with_swapped(leg, model.skeleton), [model.skeleton.twins[bone] for bone in leg]
    lead = (poses.joints[:, leg, 0] - poses.joints[:, twin, 0]) @ torch.linspace(
        1, 0.2, len(leg), device=poses.joints.device
    )
    push = (0.9 - lead.abs()).relu().copysign(lead) / 2
    poses.joints[:, leg[0], 0] += push
    poses.joints[:, twin[0], 0] -= push
    return poses


def rivals(poses: Poses, model: Model) -> list[Poses]:
    """Poses that look much the same in the photo, and that descent cannot reach."""
    pairs = [leg for leg in model.skeleton.legs if model.skeleton.bones[leg[0]].side > 0]
    return [
        head_turned(poses, model),
        depth_reversed(poses, model),
        *(legs_exchanged(poses, model, leg) for leg in pairs),
    ]
