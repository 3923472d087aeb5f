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


def colour_errors(animal, texture, rig, shot):
    """RMS error in 8-bit levels, where both have a surface: in the photo's view, and in unseen ones."""
    true, size = shot.camera.with_depth(shot.vertices), len(shot.image)
    errors = []
    for turn, tilt in [(0, 0), *UNSEEN]:
        ours = picture(animal.in_photo(), true.mean(0), animal.rig.surface, texture / 255, turn, tilt, size, 0)
        theirs = picture(true, true.mean(0), rig.surface, shot.texture, turn, tilt, size, 0.8)
        both = (ours[..., 3] * theirs[..., 3]) > 0
        errors.append(255 * float((ours - theirs)[both, :3].square().mean().sqrt()))
    return errors[0], np.mean(errors[1:])


def with_true_shape(animal, rig, shot):
    """The same photo, had the fit been perfect."""
    return replace(animal, rig=replace(rig, vertices=shot.vertices), rotations=rig.at_rest()[0], camera=shot.camera)
