"""The stages of the fit: a skeleton's trial, the shared model, and each photo's own animal."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from artic3d.config import Settings
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.search import best, depth_reversed, disobedience, framed, head_turned, rivals, search_viewpoints
from artic3d.fitting.targets import Targets
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.skinning import skin
from artic3d.model.surface import Surface, rigid_parts
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import track
from artic3d.skin.fuse import fuse

COARSE = 1  # subdivisions of the parts while views are searched for


def new_model(skeleton: Skeleton, targets: Targets, settings: Settings) -> Model:
    device, subdivisions = targets.masks.device, max(settings.surface.subdivisions, 2)
    shape = Shape(skeleton, len(targets), subdivisions, torch.Generator().manual_seed(settings.seed))
    return Model(shape.to(device).requires_grad_(False), rigid_parts(skeleton, COARSE, subdivisions).to(device))


def start(skeleton: Skeleton, targets: Targets, reference: int, facing: float, settings: Settings) -> Fit:
    """Fit the reference by its silhouette alone, and take the first vertex features from it."""
    device, model = targets.masks.device, new_model(skeleton, targets, settings)
    photo = torch.tensor([reference], device=device)
    poses = framed(model, targets, photo, torch.tensor([facing * math.pi / 2], device=device))
    # Twin legs in the same place would both go for the same leg of the photo.
    for leg in skeleton.legs:
        poses.joints[0, leg[0], 0] = 0.25 * skeleton.bones[leg[0]].side
    fit = Fit(model, poses, VertexFeatures.empty(model, len(targets), targets.features.shape[1]))
    return optimise(fit, targets, settings.fit.schedule.reference, settings.fit.weights)[0]


def on_surface(fit: Fit, surface: Surface) -> Fit:
    places = fit.model.surface.vertices(fit.model.shape())[0].T
    return carried(fit, places, Model(fit.model.shape, surface.to(fit.poses.photo.device)), fit.poses)


def coarse(fit: Fit) -> Fit:
    return on_surface(fit, rigid_parts(fit.model.skeleton, COARSE, fit.model.shape.subdivisions))


def carried(fit: Fit, places: Tensor, model: Model, poses: Poses) -> Fit:
    """The fit of another model, whose vertices take the features of the old ones at the nearest `places`."""
    photos, _, dimensions = fit.features.sums.shape
    features = VertexFeatures.empty(model, photos, dimensions)
    old = places[fit.features.vertices[0]]
    nearest = torch.cdist(features.places, old).argmin(1)
    return Fit(model, poses, replace(features, sums=fit.features.sums[:, nearest]))


def audition(fit: Fit, targets: Targets, facing: dict[int, float], settings: Settings) -> tuple[Fit, Tensor]:
    """A brief fit to all the photos. Returns what each photo costs."""
    poses, _ = search_viewpoints(fit, targets, facing, settings.fit, keep=1)
    # Heads are turned before any feature is learned, or faces would be learned on the sides of heads.
    poses = contest(
        fit,
        Poses.join(poses, head_turned(poses, fit.model), depth_reversed(poses, fit.model)),
        targets,
        facing,
        settings,
    )
    return optimise(replace(fit, poses=poses), targets, settings.fit.schedule.audition, settings.fit.weights)


def choose_views(fit: Fit, targets: Targets, facing: dict[int, float], settings: Settings, turn: float) -> Fit:
    """Let each photo's pose compete with fresh viewpoints, and with its own legs exchanged."""
    light = coarse(fit)
    fresh, _ = search_viewpoints(light, targets, facing, settings.fit, 2, turn)
    field = Poses.join(fit.poses, fresh, *rivals(fit.poses, fit.model))
    return replace(fit, poses=contest(light, field, targets, facing, settings))


def contest(fit: Fit, field: Poses, targets: Targets, facing: dict[int, float], settings: Settings) -> Poses:
    tried, cost = optimise(replace(fit, poses=field), targets, settings.fit.schedule.trial, settings.fit.weights)
    return best(tried.poses, cost + disobedience(tried.poses, facing))[0]


def fit_shared(
    fit: Fit, targets: Targets, facing: dict[int, float], swaps: dict[int, list[int]], settings: Settings
) -> Fit:
    """Views and the shared shape in turn: better features find better views, which give better features.

    `swaps` are the legs that the user says are the wrong way round. They change places after the last choice of
    views, so that what the user saw is what is turned round.
    """
    parts = rigid_parts(fit.model.skeleton, settings.surface.subdivisions, fit.model.shape.subdivisions)
    for turn in track(range(settings.fit.rounds), "Shared model"):
        fit = on_surface(choose_views(fit, targets, facing, settings, turn / 2), parts)
        for photo, bones in swaps.items() if turn == settings.fit.rounds - 1 else ():
            fit.poses.joints[photo] = fit.poses[[photo]].with_swapped(bones, fit.model.skeleton).joints[0]
        fit, _ = optimise(fit, targets, settings.fit.schedule.shared, settings.fit.weights)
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


def with_skeleton(fit: Fit, skeleton: Skeleton, targets: Targets, settings: Settings) -> Fit:
    """Go on with a skeleton that may have more bones, and whose rest pose is the ensemble's usual one.

    The reference may stoop or stride. Descent would correct that only slowly, since the rest pose and every
    photo's pose would have to move together.
    """
    old = [skeleton.index[bone.name] for bone in fit.model.skeleton.bones]
    joints = fit.poses.joints.new_zeros(len(fit.poses), len(skeleton), 3)
    joints[:, old] = fit.poses.joints
    usual = torch.zeros_like(joints[:1])
    usual[..., 0] = (joints[..., 0] + joints[:, skeleton.twins, 0]).median(0).values / 2
    before = new_model(skeleton, targets, settings)
    transforms = before.transforms(before.shape(), usual)
    model = new_model(skeleton.moved(transforms[0].cpu().double().numpy()), targets, settings)
    places = skin(fit.model.surface.vertices(fit.model.shape()), fit.model.surface.weight_table, transforms[:, old])[
        0
    ].T
    fit = carried(fit, places, model, replace(fit.poses, joints=joints - usual))
    return optimise(fit, targets, settings.fit.schedule.audition, settings.fit.weights)[0]


def fit_skin(fit: Fit, targets: Targets, settings: Settings) -> Fit:
    fit = on_surface(fit, fuse(fit.model.shape, settings.surface.triangles))
    return optimise(fit, targets, settings.fit.schedule.skin, settings.fit.weights)[0]


def fit_own(fit: Fit, targets: Targets, settings: Settings) -> tuple[Fit, Tensor]:
    return optimise(fit, targets, settings.fit.schedule.own, settings.fit.weights)
