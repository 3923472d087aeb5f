"""A procedural hoofed animal: its bones, its skin and its coat."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.geometry.sampling import farthest_first
from artic3d.model.rig import Rig
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Bone, Skeleton
from artic3d.skin.fuse import fuse
from artic3d.texture.atlas import Atlas

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Breed:
    """The defaults make a giraffe."""

    legs: float = 0.78  # the height of the hips
    neck: float = 0.72
    girth: float = 1.0
    pattern: str = "patches"  # or stripes, or spots
    grain: float = 0.085  # the size of the pattern
    light: Colour = (0.93, 0.85, 0.68)
    dark: Colour = (0.55, 0.28, 0.11)


def skeleton_of(breed: Breed) -> Skeleton:
    bones: list[Bone] = []

    def limb(
        names: list[str], parent: str | None, role: str, origin: np.ndarray, joints: Sequence[Sequence[float]]
    ) -> np.ndarray:
        """Joints are x, y, z from the origin, and a radius."""
        for name, (a, b) in zip(names, pairwise(joints)):
            start, end = (tuple((origin + np.array(joint[:3])).tolist()) for joint in (a, b))
            bones.append(Bone(name, parent, role, start, end, (a[3], b[3])))
            parent = name
        return np.array(bones[-1].end)

    def numbered(name: str, count: int, side: str = "") -> list[str]:
        return [f"{name}_{n + 1}{side}" for n in range(count)]

    g, h, n, zero = breed.girth, breed.legs, breed.neck, np.zeros(3)
    rise = 0.16 * n
    spine = [(0, 0, -0.25, 0.135 * g), (0, 0.3 * rise, -0.02, 0.17 * g), (0, rise, 0.2, 0.175 * g)]
    chest = limb(numbered("spine", 2), None, "body", zero, spine)
    neck = [
        (0, 0.04, 0.02, 0.125),
        (0, 0.03 + 0.33 * n, 0.07 + 0.17 * n, 0.072),
        (0, 0.66 * n, 0.1 + 0.28 * n, 0.055),
        (0, 0.95 * n, 0.13 + 0.36 * n, 0.05),
    ]
    poll = limb(numbered("neck", 3), "spine_2", "neck", chest, neck)
    head = [(0, 0, 0, 0.06), (0, -0.005, 0.085, 0.062), (0, -0.06, 0.215, 0.033)]
    limb(["head", "muzzle"], "neck_3", "head", poll, head)
    limb(["ear.L"], "head", "ear", poll, [(0.04, 0.03, -0.005, 0.016), (0.115, 0.065, -0.035, 0.02)])
    limb(["horn.L"], "head", "horn", poll, [(0.022, 0.04, 0.035, 0.014), (0.03, 0.125, 0.005, 0.014)])
    tail = [(0, 0.05, -0.35, 0.026), (0, -0.05, -0.44, 0.016), (0, -0.2, -0.48, 0.015), (0, -0.36, -0.5, 0.03)]
    limb(numbered("tail", 3), "spine_1", "tail", zero, tail)
    hind = [
        (0.075, -0.01, -0.26, 0.1),
        (0.09, -0.26 * h, -0.22, 0.06),
        (0.09, -0.55 * h, -0.33, 0.03),
        (0.09, -0.93 * h, -0.3, 0.022),
        (0.09, -h, -0.28, 0.032),
    ]
    front = [
        (0.085, rise - 0.03, 0.23, 0.09),
        (0.09, -0.18 * h, 0.21, 0.052),
        (0.085, -0.55 * h, 0.235, 0.031),
        (0.085, -0.93 * h, 0.225, 0.022),
        (0.085, -h, 0.245, 0.032),
    ]
    limb(numbered("hind_leg", 4, ".L"), "spine_1", "leg", zero, hind)
    limb(numbered("front_leg", 4, ".L"), "spine_2", "leg", zero, front)
    return Skeleton.from_half(bones)


def build(breed: Breed, triangles: int = 10000) -> Rig:
    shape = Shape(skeleton_of(breed), 1, 3, torch.Generator()).requires_grad_(False)
    surface, rest = fuse(shape, triangles), shape()
    return Rig(shape.skeleton, surface, surface.vertices(rest)[0].T, rest.starts[0], rest.ends[0])


# The pattern. A pair is the range over which a mark fades.
WOBBLE_FREQUENCY = 30  # radians a unit, of the noise that makes the pattern irregular
STRIPE_WOBBLE, CELL_WOBBLE = 0.02, 0.008  # in the model's units
NECK_SLANT, LEG_SLANT = 0.7, 1.3  # how far the stripes follow y there, beside z
STRIPE_EDGE = -0.25, 0.25  # of a sine
CELL_CANDIDATES = 1500  # vertices
CELL_AREA = 1.7  # the number of patches or spots, times the squared grain
PATCH_BORDER, SPOT_RADIUS = (0.1, 0.17), (0.24, 0.32)  # in grains

# The colouring.
PLAIN_SHINS, HOOVES = (0.3, 0.7), (0.05, 0.065)  # in the height of the hips
HEAD_FADING = 0.7  # the share of the pattern that is lost there
DARK_GAINS, LIGHT_GAINS = (0.75, 1.2), (0.9, 1.02)  # the ranges from which an individual's are drawn
MOTTLING = 0.15  # of the dark colour
NOSE_SHADE, NOSE_OPACITY = 0.8, 0.8
BLACK = 0.1, 0.075, 0.06

# Round marks: a bone, the offset from its end, and a radius, of which the inner share is solid.
type Dab = tuple[str, tuple[float, float, float], float]
SOLID_SHARE = 0.7
NOSE: Dab = "muzzle", (0, 0, 0.02), 0.075
TUFT: Dab = "tail_3", (0, 0, 0), 0.13
HORN_TIP: Dab = "horn.L", (0, 0, 0), 0.03
EYE: Dab = "head", (0.047, 0.022, -0.005), 0.017
NOSTRIL: Dab = "muzzle", (0.014, 0.017, 0.018), 0.011


def coat(rig: Rig, atlas: Atlas, breed: Breed, random: np.random.Generator) -> Tensor:
    """(S, S, 3) from 0 to 1. Each call is another individual, and its two sides differ, as real ones do."""
    points = atlas.spread(rig.vertices)
    index = rig.skeleton.index

    def on(*names: str) -> Tensor:
        bones = [b for name, b in index.items() if name.startswith(names)]
        return atlas.spread(rig.surface.weight_table[bones].sum(0)[:, None])

    def near(dab: Dab) -> Tensor:
        bone, offset, radius = dab
        centre = rig.ends[index[bone]] + torch.tensor(offset)
        on_the_left = torch.cat([points[:, :1].abs(), points[:, 1:]], 1)
        return 1 - smoothstep((on_the_left - centre).norm(dim=1, keepdim=True), SOLID_SHARE * radius, radius)

    # Three channels of noise, each the mean of four plane waves at random phases.
    waves = torch.tensor(random.normal(size=(3, 12)), dtype=torch.float32)
    wobble = (points @ waves * WOBBLE_FREQUENCY + 50 * waves[0]).sin().view(-1, 3, 4).mean(2)
    if breed.pattern == "stripes":
        slant = NECK_SLANT * on("neck") - LEG_SLANT * on("hind_leg", "front_leg")
        along = points[:, 2:] + slant * points[:, 1:2] + STRIPE_WOBBLE * wobble[:, :1]
        marks = smoothstep((2 * np.pi * along / breed.grain + random.uniform(0, 7)).sin(), *STRIPE_EDGE)
    else:
        seeds = rig.vertices[random.permutation(len(rig.vertices))[:CELL_CANDIDATES]].numpy()
        seeds = seeds[farthest_first(seeds, int(CELL_AREA / breed.grain**2))]
        distances, _ = KDTree(seeds).query((points + CELL_WOBBLE * wobble).numpy(), 2)
        first, second = torch.tensor(distances / breed.grain).float().split(1, 1)
        patches = breed.pattern == "patches"
        marks = smoothstep(second - first, *PATCH_BORDER) if patches else 1 - smoothstep(first, *SPOT_RADIUS)

    height = (points[:, 1:2] - rig.floor) / breed.legs
    marks = marks * smoothstep(height, *PLAIN_SHINS) * (1 - HEAD_FADING * on("head", "muzzle", "ear"))
    dark = torch.tensor(breed.dark) * random.uniform(*DARK_GAINS) * (1 + MOTTLING * wobble[:, 1:2])
    colours = torch.lerp(torch.tensor(breed.light) * random.uniform(*LIGHT_GAINS), dark, marks)
    colours = torch.lerp(colours, NOSE_SHADE * dark, NOSE_OPACITY * near(NOSE))
    black = torch.stack([1 - smoothstep(height, *HOOVES), *map(near, (TUFT, HORN_TIP, EYE, NOSTRIL))]).amax(0)
    return atlas.image(torch.lerp(colours, torch.tensor(BLACK), black).clamp(0, 1))
