"""Where the report's 3D viewer stands, in the frame of an animal's GLB and as model-viewer takes it."""

import json
import math
from typing import NamedTuple

import torch
from torch import Tensor

from artic3d.animation.aloft import fly, wings_of
from artic3d.animation.performer import Performer
from artic3d.model.rig import Animal, Rig

FIELD, ELEVATION, SPECIES_THETA = 30, 10, 55  # degrees
ROOM = 1.12  # around the rest pose and the photo's, for the poses between and beyond them


class View(NamedTuple):
    target: list[float]
    orbit: tuple[float, float, float]  # theta and phi in degrees, and the distance
    field: float  # degrees
    roll: float = 0  # degrees, clockwise on the screen


def photo_view(animal: Animal) -> View:
    """The `photo` clip as the crop shows it."""
    camera, crop = animal.camera, animal.crop
    x, y, z = (-camera.rotation[2]).tolist()
    theta, phi = math.atan2(x, z), math.atan2(math.hypot(x, z), y)
    across, down, _ = (camera.rotation @ torch.tensor([math.cos(theta), 0, -math.sin(theta)])).tolist()
    middle = (torch.tensor([crop.left, crop.top]) + crop.side / 2 - camera.centre) / camera.scale
    target = middle @ camera.rotation[:2] - _lift(animal.posed())
    field = 2 * math.atan(crop.side / 2 * camera.perspective / camera.scale)
    orbit = math.degrees(theta), math.degrees(phi), 1 / float(camera.perspective)
    return View(target.tolist(), orbit, math.degrees(field), math.degrees(math.atan2(down, across)))


def whole_view(rig: Rig, posed: Tensor, theta: float = SPECIES_THETA) -> View:
    """One that holds the animal at rest and in this pose, however it turns on the spot."""
    rest, posed = rig.vertices - _lift(rig.vertices), posed - _lift(posed)
    middle = (posed.amin(0) + posed.amax(0)) / 2
    points = torch.cat([rest, posed])
    if wings_of(rig):  # in flight it rises, so that its wings clear the ground
        flight = fly(Performer(rig, rig.at_rest()[0], rig.at_rest())).vertices(rig)
        points = torch.cat([points, flight.flatten(0, 1) - _lift(rig.vertices)])
        middle[1] = points[:, 1].max() / 2
    radius = ROOM * float((points - middle).norm(dim=1).max())
    return View(middle.tolist(), (theta, 90 - ELEVATION, radius / math.sin(math.radians(FIELD / 2))), FIELD)


def card_views(animal: Animal) -> bytes:
    """All that the page needs of an animal's mesh, so that it can be written again without posing every one."""
    view, pixels = photo_view(animal), animal.camera.pixels(torch.cat([animal.rig.starts[:1], animal.joints()]))
    root, *joints = ([round(value, 1) for value in point] for point in pixels.tolist())
    whole = whole_view(animal.rig, animal.posed(), view.orbit[0])
    return json.dumps({"joints": joints, "root": root, "view": view, "whole": whole}).encode()


def _lift(vertices: Tensor) -> Tensor:
    """Every clip stands on y = 0."""
    return vertices[:, 1].min() * torch.tensor([0, 1.0, 0])
