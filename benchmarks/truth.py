"""A demo run's renders against the true animal's, from the photo's view and from views that it does not show."""

import math
from dataclasses import replace

import numpy as np
import torch

from artic3d.geometry.rotations import from_angles
from artic3d.render.raster import Raster
from artic3d.render.shading import textured

UNSEEN = [(turn, 0.15) for turn in (60, 120, 180, 240, 300)] + [(0, 0.9), (180, 0.9)]


def picture(points, middle, surface, texture, turn, tilt, size, relief):
    """`points` are in the frame of the npz export. Nothing is aligned but the mean depth."""
    rotation = from_angles(torch.tensor([math.radians(turn), tilt, 0]), (1, 0, 2))
    centred = points - torch.cat([middle[:2], points[:, 2].mean()[None]])
    moved = centred @ rotation.T + middle
    return textured(Raster.of(moved[None], surface.faces, size), surface.uvs, texture, relief)[0]


def pictures(animal, texture, rig, shot):
    """RGBA of the animal, and of the true one: in the photo's view, and then in the unseen ones."""
    true, size = shot.camera.with_depth(shot.vertices), len(shot.image)
    sides = (animal.in_photo(), animal.rig.surface, texture / 255, 0), (true, rig.surface, shot.texture, 0.8)
    return [
        torch.stack([picture(points, true.mean(0), surface, coat, *view, size, relief) for view in [(0, 0), *UNSEEN]])
        for points, surface, coat, relief in sides
    ]


def colour_errors(ours, theirs):
    """RMS error in 8-bit levels, where both `pictures` have a surface: in the photo's view, and in unseen ones."""
    errors = [255 * float((a - b)[a[..., 3] * b[..., 3] > 0, :3].square().mean().sqrt()) for a, b in zip(ours, theirs)]
    return errors[0], np.mean(errors[1:])


def with_true_shape(animal, rig, shot):
    """The same photo, had the fit been perfect."""
    return replace(animal, rig=replace(rig, vertices=shot.vertices), rotations=rig.at_rest()[0], camera=shot.camera)
