"""One photo of a procedural animal on a savanna."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.animation.clip import on_the_ground
from artic3d.animation.floor import flattened, floor_points, shadow
from artic3d.animation.gaits import WALK, moving
from artic3d.animation.performer import Performer
from artic3d.geometry.camera import Camera
from artic3d.geometry.easing import smoothstep
from artic3d.geometry.rotations import from_vectors
from artic3d.model.rig import Rig
from artic3d.render.raster import Raster
from artic3d.render.shading import over, sample, shrink, textured


@dataclass(frozen=True)
class Shot:
    image: Tensor  # (H, W, 3) from 0 to 1
    mask: Tensor  # (H, W) bool
    rotations: Tensor  # (B, 3, 3)
    vertices: Tensor  # (V, 3), posed
    camera: Camera
    texture: Tensor  # (S, S, 3)


STROLL, MOMENTS = replace(WALK, froude=0.016, duty=0.68), 36  # the second in its cycle
TURN_SPREADS = {("neck", "head"): (0.09, 0.1, 0.03), ("tail",): (0.15, 0, 0.15)}  # radians a bone, about x, y and z


def random_pose(rig: Rig, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Rotations and vertices, somewhere in a walk, with the neck and the tail turned."""
    turns = torch.zeros(len(rig.skeleton), 3)
    for roles, spread in TURN_SPREADS.items():
        bones = [b for b, bone in enumerate(rig.skeleton.bones) if bone.role in roles and bone.name != "muzzle"]
        turns[bones] = torch.tensor(random.normal(0, spread) + random.normal(0, spread, (len(bones), 3)) / 2).float()
    clip = moving(Performer(rig, rig.at_rest()[0], rig.at_rest()), STROLL)
    frame = random.integers(MOMENTS) * (len(clip.shifts) - 1) // MOMENTS
    rotations, legs = from_vectors(turns), [bone for leg in rig.skeleton.legs for bone in leg]
    rotations[legs] = clip.rotations[frame, legs]
    return rotations, on_the_ground(rig, rotations[None]).vertices(rig)[0]


ELEVATIONS, FILLS = (0.0, 0.11), (0.74, 0.88)  # the ranges of the camera: in radians, and of the picture's side
SAMPLES = 2  # across a pixel
RELIEF = 0.8
SHADOW = 0.4  # the share of the light that it takes
GRAIN = 0.008  # the standard deviation of the sensor's noise


def photograph(rig: Rig, texture: Tensor, azimuth: float, size: tuple[int, int], random: np.random.Generator) -> Shot:
    width, height = size
    rotations, vertices = random_pose(rig, random)
    camera = Camera.framing(vertices, azimuth, random.uniform(*ELEVATIONS), size, random.uniform(*FILLS))
    raster = Raster.of(SAMPLES * camera.pixels(vertices)[None], rig.surface.faces, SAMPLES * height, SAMPLES * width)
    animal = shrink(textured(raster, rig.surface.uvs, texture, RELIEF), SAMPLES)[0]
    darkness = shadow(camera.pixels(flattened(vertices[None], rig.floor)), rig.surface.faces, height, width)[0]
    image = over(animal, _savanna(camera, rig.floor, size, random) * (1 - SHADOW * darkness))
    grain = torch.tensor(random.normal(0, GRAIN, image.shape), dtype=torch.float32)
    return Shot((image + grain).clamp(0, 1), animal[..., 3] >= 0.5, rotations, vertices, camera, texture)


NOISE_CELLS = 64  # a side of the random table, which repeats in mirror images
OCTAVE_SHIFT, OCTAVE_GAIN = 0.3, 0.6  # from one octave to the next; the shift is in tables


def _noise(places: Tensor, random: np.random.Generator, octaves: int = 4) -> Tensor:
    """(H, W, 1) around 0, with features about 1 wide at (H, W, 2) places."""
    table = torch.tensor(random.normal(size=(NOISE_CELLS, NOISE_CELLS, 1)), dtype=torch.float32)
    layers = []
    for k in range(octaves):
        in_tables = places.flatten(0, 1) * 2**k / NOISE_CELLS + OCTAVE_SHIFT * k
        layers.append(sample(table, (in_tables % 2 - 1).abs()) * OCTAVE_GAIN**k)
    return torch.stack(layers).sum(0).view(*places.shape[:2], 1)


# Each photo's colour lies somewhere between the two of a pair.
HAZE = (0.86, 0.9, 0.93), (0.95, 0.89, 0.8)
BLUE = (0.33, 0.55, 0.87), (0.55, 0.7, 0.88)
LUSH_GRASS = (0.36, 0.48, 0.2), (0.5, 0.54, 0.25)
DRY_GRASS = (0.7, 0.64, 0.36), (0.5, 0.58, 0.28)
# A skyline's height in the picture's, its bumps in that length, and its colour.
HILLS, BUSH = (0.08, 2.5, (0.58, 0.65, 0.72)), (0.025, 22, (0.33, 0.43, 0.3))
HAZE_FROM, SKY_FROM, HORIZON = 2, 22, 25  # distances over the ground, in the model's units


def _savanna(camera: Camera, floor: float, size: tuple[int, int], random: np.random.Generator) -> Tensor:
    width, height = size
    ground, below = floor_points(camera, floor, height, width)
    screen = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1) / height
    distance = torch.where(below > 0, ground.norm(dim=-1, keepdim=True), 1e3)
    horizon = float((distance[:, width // 2] > HORIZON).sum()) / height
    altitude = horizon - screen[..., 1:]

    def colour(a: tuple[float, ...], b: tuple[float, ...]) -> Tensor:
        return torch.lerp(torch.tensor(a), torch.tensor(b), random.uniform())

    haze = colour(*HAZE)
    sky = torch.lerp(haze, colour(*BLUE), (2.2 * altitude).clamp(0, 1))
    clouds = 0.7 * smoothstep(_noise(screen * torch.tensor([3, 9]), random), 0.3, 1.6)
    sky = torch.lerp(sky, torch.ones(3), clouds)
    for rise, detail, tint in (HILLS, BUSH):
        crest = rise * (1 + 0.5 * _noise(F.pad(screen[..., :1] * detail, (0, 1)), random))
        mottled = torch.tensor(tint) * (1 + 0.04 * _noise(screen * 50, random, 2))
        sky = torch.lerp(sky, mottled, 1 - smoothstep(altitude - crest, -0.004, 0.004))

    lush, dry = colour(*LUSH_GRASS), colour(*DRY_GRASS)
    dryness = smoothstep(_noise(ground * 0.8, random), -1.5, 1.5)
    blades = 0.09 * _noise(screen * torch.tensor([110, 35]), random, 2) / (1 + distance / 6)
    grass = torch.lerp(lush, dry, dryness) * (1 + blades)
    haziness = 0.45 * smoothstep(distance, HAZE_FROM, HORIZON)
    return torch.lerp(torch.lerp(grass, haze, haziness), sky, smoothstep(distance, SKY_FROM, HORIZON))
