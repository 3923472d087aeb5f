"""The fit of a skeleton to its reference photo, of the shared parts to all photos, and of the skin."""

import math
from dataclasses import dataclass

import torch

from artic3d.config import Phase, Settings, SurfaceSettings
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import on_surface
from artic3d.fitting.search import Facings, SearchSettings, choose_views, framed
from artic3d.fitting.targets import Targets
from artic3d.model.animal import Model
from artic3d.model.skeleton import Skeleton
from artic3d.model.surface import rigid_parts
from artic3d.runtime.errors import Artic3dError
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
        return SharedSettings(fit.rounds, settings.surface.subdivisions, SearchSettings.of(fit), fit.phases.shared)


def fit_reference(model: Model, targets: Targets, reference: int, facing: float, phase: Phase) -> Fit:
    """Fit the reference by its silhouette alone, and take the first vertex features from it."""
    device = targets.masks.device
    photo = torch.tensor([reference], device=device)
    poses = framed(model, targets, photo, torch.tensor([facing * math.pi / 2], device=device))
    for leg in model.skeleton.legs:
        poses.joints[0, leg[0], 0] = FIRST_STRIDE * model.skeleton.bones[leg[0]].side
    fit = Fit(model, poses, VertexFeatures.empty(model, len(targets), targets.features.shape[1]))
    return optimise(fit, targets, phase)[0]


def fit_shared(
    fit: Fit, targets: Targets, facings: Facings, swaps: dict[int, list[int]], settings: SharedSettings
) -> Fit:
    """Views and the shared shape in turn: better features find better views, which give better features.

    `swaps` are the legs that the user says are the wrong way round. They change places after the last choice of
    views, so that what the user saw is what is turned round.
    """
    parts = rigid_parts(fit.model.skeleton, settings.subdivisions, fit.model.shape.subdivisions)
    for turn in track(range(settings.rounds), "Shared model"):
        fit = on_surface(choose_views(fit, targets, facings, settings.search, turn / 2), parts)
        exchanged = swaps if turn == settings.rounds - 1 else {}
        for photo, bones in exchanged.items():
            fit.poses.joints[photo] = fit.poses[[photo]].with_swapped(bones, fit.model.skeleton).joints[0]
        fit, _ = optimise(fit, targets.without_sides(exchanged), settings.phase)
    return fit


def legs_named(skeleton: Skeleton, names: tuple[str, ...]) -> list[int]:
    """The left bones of the legs whose names start with any of these. The empty name means all, if any."""
    left = {skeleton.bones[leg[0]].name.lower(): leg for leg in skeleton.legs if skeleton.bones[leg[0]].side > 0}
    for name in filter(None, names):
        if not any(leg.startswith(name) for leg in left):
            raise Artic3dError(
                f"swap_legs: {name!r} starts none of the legs' names ({', '.join(left) or 'none found'})"
            )
    return [bone for name, leg in left.items() if name.startswith(names) for bone in leg]


def fit_skin(fit: Fit, targets: Targets, surface: SurfaceSettings, phase: Phase) -> Fit:
    if not surface.fuse:
        return fit
    return optimise(on_surface(fit, fuse(fit.model.shape, surface.triangles)), targets, phase)[0]
