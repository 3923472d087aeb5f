"""Finding each photo's viewpoint, and which leg is which."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artic3d.config import FitSettings, Phase
from artic3d.fitting.ambiguities import ambiguous_poses, depth_reversed, head_turned
from artic3d.fitting.anatomy import in_read_pose, with_own_limbs
from artic3d.fitting.cameras import lens_of
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import coarse
from artic3d.fitting.targets import Targets
from artic3d.model.animal import Model
from artic3d.model.pose import Poses

NEAR_FACING = (-0.5, 0, 0.5)  # radians from the user's azimuth, at which the search starts
FRESH_VIEWS = 2  # that compete with a photo's pose in each round


@dataclass(frozen=True)
class SearchSettings:
    azimuths: int
    glance: Phase  # at every azimuth
    search: Phase  # from the best few
    trial: Phase  # of the poses that compete

    @staticmethod
    def of(settings: FitSettings) -> SearchSettings:
        phases = settings.phases
        return SearchSettings(settings.azimuths, phases.glance, phases.search, phases.trial)


def framed(model: Model, targets: Targets, photos: Tensor, azimuths: Tensor) -> Poses:
    """The animal at rest, seen from these azimuths, with its box on the mask's."""
    poses = Poses.at_rest(photos, azimuths, len(model.skeleton))
    if targets.anatomy:
        poses.angles[:, 1:] = targets.anatomy.angles[photos, 1:]
    return in_the_box(model, targets, poses)


def as_read(model: Model, targets: Targets) -> Poses:
    """Each photo's animal as the anatomy probe saw it."""
    assert targets.anatomy
    photos = torch.arange(len(targets), device=targets.masks.device)
    poses = in_read_pose(Poses.at_rest(photos, 0.0 * photos, len(model.skeleton)), model, targets.anatomy)
    return in_the_box(model, targets, poses)


@torch.no_grad()
def in_the_box(model: Model, targets: Targets, poses: Poses) -> Poses:
    if targets.anatomy:
        poses = with_own_limbs(poses, model, targets.anatomy)
    ours, theirs = model.pose(model.shape(), poses).crop[:, :2], targets.token_points[poses.photo].mT
    (low, high), (their_low, their_high) = ours.aminmax(dim=2), theirs.aminmax(dim=2)
    scale = (their_high - their_low).norm(dim=1) / (high - low).norm(dim=1)
    shift = (their_low + their_high - scale[:, None] * (low + high)) / 2
    lens = lens_of(scale.log(), None if targets.focals is None else targets.focals[poses.photo])
    return replace(poses, zoom=scale.log(), shift=shift, lens=lens)


def search_viewpoints(
    fit: Fit, targets: Targets, settings: SearchSettings, keep: int, turn: float = 0, known: Poses | None = None
) -> Poses:
    """Try every azimuth and `known` pose briefly, and the best few for longer.

    `turn` shifts the azimuths, in steps between them.
    """
    circle = [2 * math.pi * (k + turn) / settings.azimuths for k in range(settings.azimuths)]
    given = targets.given_facings()
    starts = [
        (photo, azimuth)
        for photo in range(len(targets))
        for azimuth in ([given[photo] + near for near in NEAR_FACING] if photo in given else circle)
    ]
    photos, azimuths = (torch.tensor(column, device=targets.masks.device) for column in zip(*starts))
    poses = framed(fit.model, targets, photos, azimuths)
    if known:
        rows = torch.arange(len(known) * len(targets), device=photos.device)
        tried = replace(known[rows % len(known)], photo=rows // len(known))
        poses = Poses.join(poses, in_the_box(fit.model, targets, tried))
    poses = best_views(fit, poses, targets, settings.glance, keep + 1)
    poses = Poses.join(poses, as_read(fit.model, targets)) if targets.anatomy else poses
    return best_views(fit, poses, targets, settings.search, keep)


def first_views(fit: Fit, targets: Targets, settings: SearchSettings) -> Fit:
    """A view of every photo. Heads are turned before any feature is learned, or faces would be learned on cheeks."""
    poses = search_viewpoints(fit, targets, settings, keep=1)
    poses = Poses.join(poses, head_turned(poses, fit.model), depth_reversed(poses, fit.model))
    return replace(fit, poses=best_views(fit, poses, targets, settings.trial))


def choose_views(fit: Fit, targets: Targets, settings: SearchSettings, turn: float) -> Fit:
    """Let each photo's pose compete with fresh viewpoints, and with its own legs exchanged."""
    light, targets = coarse(fit), targets.placing_keypoints(fit.model, fit.poses)
    fresh = search_viewpoints(light, targets, settings, FRESH_VIEWS, turn)
    poses = Poses.join(fit.poses, fresh, *ambiguous_poses(fit.poses, fit.model).values())
    return replace(fit, poses=best_views(light, poses, targets, settings.trial))


def best_views(fit: Fit, poses: Poses, targets: Targets, phase: Phase, keep: int = 1) -> Poses:
    """Each photo's cheapest views after the phase, in the order of the photos."""
    tried, cost = optimise(replace(fit, poses=poses), targets, phase)
    order = cost.argsort(stable=True)
    order = order[poses.photo[order].argsort(stable=True)]
    photos = poses.photo[order]
    return tried.poses[order[torch.arange(len(order), device=order.device) - torch.searchsorted(photos, photos) < keep]]
