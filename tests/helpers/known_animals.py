"""Animals whose true shape and pose are known, and what flawless perception would see of them. No DINO runs."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from artic3d.config import Phase, load_settings
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.fitting import bake, stages
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import new_model
from artic3d.fitting.targets import Evidence, Targets
from artic3d.geometry.camera import Camera
from artic3d.geometry.crops import Crop
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.model.rig import Animal
from artic3d.model.shape import Shape
from artic3d.model.surface import rigid_parts
from artic3d.perception.observations import Observations
from artic3d.quality.assess import assessed
from artic3d.quality.signs import signs_of
from artic3d.render.raster import Raster
from artic3d.synthetic.creature import Breed, skeleton_of
from artic3d.synthetic.scene import random_pose

CPU = torch.device("cpu")
FLIP = torch.tensor([-1.0, 1, 1])
WEIGHTS = load_settings().fit.weights
PATCH = 4  # pixels of the mask


def disturbed(amount, breed=None):
    generator = torch.Generator().manual_seed(1)
    shape = Shape(skeleton_of(breed or Breed()), 2, 2, generator).requires_grad_(False)
    for parameter in shape.parameters():
        parameter += amount * torch.randn(parameter.shape, generator=generator)
    return shape


def close(a, b, share=1e-3):
    return (a - b).norm() <= share * b.norm() and b.norm() > 0


def observed(pixels, skeleton, surface, rest, size):
    """True masks of (N, V, 3) vertices in pixels. A patch's feature says where it lies on the (V, 3) animal at rest,
    but not on which side; and the face draws the attention."""
    count, raster = len(pixels), Raster.of(pixels, surface.faces, size)
    waves = 6 * torch.randn(3, 16, generator=torch.Generator().manual_seed(0))
    phases = torch.cat([rest[:, :1].abs(), rest[:, 1:]], 1) @ waves
    attention = 1 + 4 * surface.weight_table[skeleton.face].sum(0)
    values = torch.cat([phases.sin(), phases.cos(), attention[:, None]], 1)
    masks, painted = raster.mask() > 0, raster.colours(values.expand(count, -1, -1))
    cells = F.avg_pool2d(painted.permute(0, 3, 1, 2), PATCH).permute(0, 2, 3, 1)
    return Observations(
        ids=[f"{n:02d}" for n in range(count)],
        crops=[Crop(0, 0, size, size, size)] * count,
        images=torch.zeros(count, size, size, 3, dtype=torch.uint8),
        masks=masks,
        known=torch.ones_like(masks),
        features=F.normalize(cells[..., :-1], dim=3),
        saliency=cells[..., -1] + 0.05,
        clusters=torch.zeros(cells.shape[:3], dtype=torch.uint8),
        strange=torch.zeros(count, dtype=torch.bool),
        learned=None,
    )


def walking(rig, seed=0, size=192):
    """Six true animals in mid-stride, seen from both sides; and their observations."""
    random, animals = np.random.default_rng(seed), []
    for n, azimuth in enumerate((1.5, -1.2, 1.0, -1.9, 1.8, -1.5)):
        rotations, _ = random_pose(rig, random)
        camera = Camera.framing(rig.posed(rotations[None]), azimuth, 0.08, (size, size), 1 / 1.2)
        animals.append(Animal(f"{n:02d}", rig, rotations, camera, Crop(0, 0, size, size, size), 1.0))
    pixels = torch.stack([animal.in_crop(size) for animal in animals])
    return animals, observed(pixels, rig.skeleton, rig.surface, rig.vertices, size)


def first_fit(seen, targets, skeleton=None):
    settings = DiscoverySettings.of(load_settings("fast"))
    return choose_skeleton(seen, targets, SkeletonHints(skeleton), settings)[0]


def reconstructed(seen, skeleton):
    """The animals that the `fast` preset's stages make of these observations."""
    settings, targets = load_settings("fast"), Targets.of(seen, CPU)
    fit = stages.fit_shared(first_fit(seen, targets, skeleton), targets, stages.SharedSettings.of(settings))
    fit = stages.fit_skin(fit, targets, settings.surface, settings.fit.phases.skin)
    fit, _ = optimise(fit, targets, settings.fit.phases.own)
    evidence = Evidence(seen, CPU)
    return assessed(bake.animals(fit, seen), signs_of(fit, evidence, settings.fit.phases.trial), evidence)


def standing(azimuths=(1.3, -1.7), breed=None, skeleton=None):
    """The true fit of an animal of rigid parts, at rest in every view. It has learned no features yet."""
    skeleton, count = skeleton or skeleton_of(breed or Breed()), len(azimuths)
    model = Model(new_model(skeleton, count, 2, 0, CPU).shape, rigid_parts(skeleton, 2, 2))
    poses = Poses.at_rest(torch.arange(count), torch.tensor(azimuths), len(skeleton))
    poses.zoom.fill_(-0.2)
    return Fit(model, poses, VertexFeatures.empty(model, count, 32))


def seen_of(fit, size=128):
    model = fit.model
    rest = model.surface.vertices(model.shape())[0].T
    return observed(fit.finished().pixels(size), model.skeleton, model.surface, rest, size)


def photographed(fit):
    """The fit with the features that its own photos give, and those photos' targets."""
    targets, vertices = Targets.of(seen_of(fit), CPU), fit.features.vertices.flatten()
    posed = fit.finished()
    pixels = posed.pixels(128)
    visible = Raster.of(pixels, fit.model.surface.faces, 128).visible(pixels[:, vertices]).float()
    features = fit.features.estimated(posed.crop[:, :2, vertices].mT, visible, targets, fit.poses.photo)
    return replace(fit, features=features), targets


def phase_of(free, losses, steps=40, rate=(0.05, 0.005), size=64):
    """With only these losses: names, which have their default weights, or names with weights."""
    weights = losses if isinstance(losses, dict) else {name: WEIGHTS[name] for name in losses}
    return Phase(steps=steps, free=free, rate=rate, size=size, weights=dict.fromkeys(WEIGHTS, 0.0) | weights)


def fitted(fit, targets, phase, *priors):
    """The loop changes a shape in place, so it gets a copy."""
    return optimise(fit.to(CPU), targets, phase, *priors)[0]


def unposed(fit):
    """(N, V, 3) each photo's own animal at rest."""
    return fit.finished().rest.mT


def in_model(fit):
    """(N, V, 3) each photo's own animal in its pose, with the ground level."""
    return (fit.poses.camera_from_model().mT @ fit.finished().camera()).mT


def gap(a, b):
    """The mean distance between like vertices."""
    return float((a - b).norm(dim=-1).mean())
