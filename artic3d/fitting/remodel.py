"""Carrying a fit over to another surface, or to another skeleton."""

from dataclasses import replace

import torch
from torch import Tensor

from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.skinning import skin
from artic3d.model.surface import Surface, rigid_parts

COARSE = 1  # subdivisions of the parts while views are searched for
LEAST_SUBDIVISIONS = 2  # of the spheres that the MLPs shape, whatever the surface shows of them


def new_model(skeleton: Skeleton, photos: int, subdivisions: int, seed: int, device: torch.device) -> Model:
    subdivisions = max(subdivisions, LEAST_SUBDIVISIONS)
    shape = Shape(skeleton, photos, subdivisions, torch.Generator().manual_seed(seed))
    return Model(shape.to(device).requires_grad_(False), rigid_parts(skeleton, COARSE, subdivisions).to(device))


def on_surface(fit: Fit, surface: Surface) -> Fit:
    places = fit.model.surface.vertices(fit.model.shape())[0].T
    return _carried(fit, places, Model(fit.model.shape, surface.to(fit.poses.photo.device)), fit.poses)


def coarse(fit: Fit) -> Fit:
    return on_surface(fit, rigid_parts(fit.model.skeleton, COARSE, fit.model.shape.subdivisions))


def on_skeleton(fit: Fit, skeleton: Skeleton, seed: int) -> Fit:
    """On a skeleton that may have more bones, and whose rest pose becomes the ensemble's usual one.

    The reference may stoop or stride. Descent would correct that only slowly, since the rest pose and every
    photo's pose would have to move together.
    """
    old = [skeleton.index[bone.name] for bone in fit.model.skeleton.bones]
    joints = fit.poses.joints.new_zeros(len(fit.poses), len(skeleton), 3)
    joints[:, old] = fit.poses.joints
    recipe = len(fit.poses), fit.model.shape.subdivisions, seed, joints.device
    before, surface = new_model(skeleton, *recipe), fit.model.surface
    # A blade may also twist and swing. Any other bone only bends, so that legs stay under the body.
    free = joints.new_tensor([(1, any(bone.flat), any(bone.flat)) for bone in skeleton.bones])
    usual = free * (joints + before.mirrored(joints)).cpu().quantile(0.5, 0, keepdim=True).to(free.device) / 2
    transforms = before.transforms(before.shape(), usual)
    model = new_model(skeleton.moved(transforms[0].cpu().double().numpy()), *recipe)
    places = skin(surface.vertices(fit.model.shape()), surface.weight_table, transforms[:, old])[0].T
    sizes = torch.ones_like(joints[..., 0])
    sizes[:, old] = fit.poses.sizes
    return _carried(fit, places, model, replace(fit.poses, joints=joints - usual, sizes=sizes))


def _carried(fit: Fit, places: Tensor, model: Model, poses: Poses) -> Fit:
    """The new vertices take the features and the warps of the old ones at the nearest `places`."""
    photos, _, dimensions = fit.features.sums.shape
    features, warps = VertexFeatures.empty(model, photos, dimensions), fit.warps
    nearest = torch.cdist(features.places, places[fit.features.vertices[0]]).argmin(1)
    if warps is not None:
        warps = warps[..., torch.cdist(model.surface.vertices(model.shape())[0].T, places).argmin(1)]
    return replace(
        fit, model=model, poses=poses, features=replace(features, sums=fit.features.sums[:, nearest]), warps=warps
    )
