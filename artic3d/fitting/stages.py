"""The fit of a skeleton to its reference photo, of the shared parts to all photos, and of the skin."""

import math
from dataclasses import dataclass

import torch

from artic3d.config import Phase, Settings, SurfaceSettings
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import on_surface
from artic3d.fitting.search import SearchSettings, choose_views, framed
from artic3d.fitting.targets import Targets
from artic3d.model.animal import Model
from artic3d.model.surface import rigid_parts
from artic3d.runtime.progress import track
from artic3d.skin.fuse import fuse

FIRST_STRIDE = 0.25  # of a hip's usual swing: twin legs in one place would both go for the same leg of the photo


@dataclass(frozen=True)
class SharedSettings:
    rounds: int
    subdivisions: int
    search: SearchSettings
    phase: Phase

    @staticmethod
    def of(settings: Settings) -> SharedSettings:
        fit = settings.fit
        return SharedSettings(fit.rounds, settings.surface.subdivisions, SearchSettings.of(fit), settings.phases.shared)


def fit_reference(model: Model, targets: Targets, reference: int, facing: float, phase: Phase) -> Fit:
    """Fit the reference by its silhouette alone, and take the first vertex features from it."""
    device = targets.masks.device
    photo = torch.tensor([reference], device=device)
    poses = framed(model, targets, photo, torch.tensor([facing * math.pi / 2], device=device))
    for leg in model.skeleton.legs:
        poses.joints[0, leg[0], 0] = FIRST_STRIDE * model.skeleton.bones[leg[0]].side
    fit = Fit(model, poses, VertexFeatures.empty(model, len(targets), targets.features.shape[1]))
    return optimise(fit, targets, phase)[0]


def fit_shared(fit: Fit, targets: Targets, settings: SharedSettings) -> Fit:
    """Views and the shared shape in turn: better features find better views, which give better features."""
    parts = rigid_parts(fit.model.skeleton, settings.subdivisions, fit.model.shape.subdivisions)
    for turn in track(range(settings.rounds), "Shared model"):
        fit = on_surface(choose_views(fit, targets, settings.search, turn / 2), parts)
        fit, _ = optimise(fit, targets, settings.phase)
    return fit


def fit_skin(fit: Fit, targets: Targets, surface: SurfaceSettings, phase: Phase) -> Fit:
    if not surface.fuse:
        return fit
    return optimise(on_surface(fit, fuse(fit.model.shape, surface.triangles)), targets, phase, title="Skin")[0]
