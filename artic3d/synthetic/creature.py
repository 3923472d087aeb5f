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
    chest = limb(
        numbered("spine", 2),
        None,
        "body",
        zero,
        [(0, 0, -0.25, 0.135 * g), (0, 0.3 * rise, -0.02, 0.17 * g), (0, rise, 0.2, 0.175 * g)],
    )
    neck = [
        (0, 0.04, 0.02, 0.125),
        (0, 0.03 + 0.33 * n, 0.07 + 0.17 * n, 0.072),
        (0, 0.66 * n, 0.1 + 0.28 * n, 0.055),
        (0, 0.95 * n, 0.13 + 0.36 * n, 0.05),
    ]
    poll = limb(numbered("neck", 3), "spine_2", "head", chest, neck)
    limb(
        ["head", "muzzle"],
        "neck_3",
        "head",
        poll,
        [(0, 0, 0, 0.06), (0, -0.005, 0.085, 0.062), (0, -0.06, 0.215, 0.033)],
    )
    limb(["ear.L"], "head", "other", poll, [(0.04, 0.03, -0.005, 0.016), (0.115, 0.065, -0.035, 0.02)])
    limb(["horn.L"], "head", "other", poll, [(0.022, 0.04, 0.035, 0.014), (0.03, 0.125, 0.005, 0.014)])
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


def coat(rig: Rig, atlas: Atlas, breed: Breed, random: np.random.Generator) -> Tensor:
    """(S, S, 3) from 0 to 1. Each call is another individual, and its two sides differ, as real ones do."""
    points = atlas.spread(rig.vertices)
    index = rig.skeleton.index

    def on(*names: str) -> Tensor:
        bones = [b for name, b in index.items() if name.startswith(names)]
        return atlas.spread(rig.surface.weight_table[bones].sum(0)[:, None])

    def near(bone: str, offset: Colour, radius: float) -> Tensor:
        centre = rig.ends[index[bone]] + torch.tensor(offset)
        return 1 - smoothstep(
            (torch.cat([points[:, :1].abs(), points[:, 1:]], 1) - centre).norm(dim=1, keepdim=True),
            0.7 * radius,
            radius,
        )

    waves = torch.tensor(random.normal(size=(3, 12)), dtype=torch.float32)
    wobble = (points @ waves * 30 + 50 * waves[0]).sin().view(-1, 3, 4).mean(2)
    if breed.pattern == "stripes":
        along = (
            points[:, 2:]
            + (0.7 * on("neck") - 1.3 * on("hind_leg", "front_leg")) * points[:, 1:2]
            + 0.02 * wobble[:, :1]
        )
        marks = smoothstep((2 * np.pi * along / breed.grain + random.uniform(0, 7)).sin(), -0.25, 0.25)
    else:
        seeds = rig.vertices[random.permutation(len(rig.vertices))[:1500]].numpy()
        seeds = seeds[farthest_first(seeds, int(1.7 / breed.grain**2))]
        first, second = (
            torch.tensor(KDTree(seeds).query((points + 0.008 * wobble).numpy(), 2)[0] / breed.grain).float().split(1, 1)
        )
        marks = (
            smoothstep(second - first, 0.1, 0.17) if breed.pattern == "patches" else 1 - smoothstep(first, 0.24, 0.32)
        )

    height = (points[:, 1:2] - rig.floor) / breed.legs
    marks = marks * smoothstep(height, 0.3, 0.7) * (1 - 0.7 * on("head", "muzzle", "ear"))
    dark = torch.tensor(breed.dark) * random.uniform(0.75, 1.2) * (1 + 0.15 * wobble[:, 1:2])
    colours = torch.lerp(torch.tensor(breed.light) * random.uniform(0.9, 1.02), dark, marks)
    colours = torch.lerp(colours, 0.8 * dark, 0.8 * near("muzzle", (0, 0, 0.02), 0.075))
    black = [1 - smoothstep(height, 0.05, 0.065), near("tail_3", (0, 0, 0), 0.13), near("horn.L", (0, 0, 0), 0.03)]
    black += [near("head", (0.047, 0.022, -0.005), 0.017), near("muzzle", (0.014, 0.017, 0.018), 0.011)]
    return atlas.image(torch.lerp(colours, torch.tensor([0.1, 0.075, 0.06]), torch.stack(black).amax(0)).clamp(0, 1))
