"""What lies behind a creature, and the grass, branches, rails and stones around it."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.synthetic.zoo.coats import tensor
from artic3d.synthetic.zoo.figure import Look, Mesh, piece
from artic3d.synthetic.zoo.loft import ray, spikes

GREENS = [(0.3, 0.43, 0.15), (0.42, 0.52, 0.2), (0.16, 0.26, 0.12), (0.62, 0.56, 0.32)]
EARTHS = [(0.5, 0.4, 0.28), (0.72, 0.63, 0.48), (0.45, 0.44, 0.42), (0.28, 0.22, 0.16), (0.88, 0.89, 0.92)]
SKIES = [(0.42, 0.62, 0.88), (0.75, 0.82, 0.9), (0.85, 0.86, 0.87), (0.25, 0.45, 0.78)]
WATERS = [(0.05, 0.3, 0.55), (0.1, 0.45, 0.55), (0.03, 0.13, 0.3), (0.3, 0.4, 0.42), (0.25, 0.3, 0.2)]
# The colours above the horizon, and those below. A room may have any.
PALETTES = {
    "field": (SKIES + GREENS + EARTHS[:4], GREENS + EARTHS),
    "branches": (SKIES + GREENS, GREENS),
    "leaves": (GREENS + EARTHS, GREENS + EARTHS),
    "shore": (SKIES + GREENS + WATERS, WATERS + EARTHS),
    "water": (WATERS[:3], WATERS[:4] + EARTHS[1:3]),
    "air": (SKIES, SKIES),
}


def pick(colours: list[tuple[float, float, float]] | None, random: np.random.Generator) -> np.ndarray:
    if colours is None:
        return random.uniform(0.1, 0.8) * random.lognormal(0, 0.25, 3)
    return np.array(colours[random.integers(len(colours))]) * random.lognormal(0, 0.15) * random.lognormal(0, 0.05, 3)


def clouds(size: int, coarsest: float, finest: float, random: np.random.Generator, stretch: float = 1) -> Tensor:
    """(size, size) noise around 0, with from `coarsest` to `finest` features across."""
    total, cells, gain, falloff = torch.zeros(1, 1, 2, 2), coarsest, 1.0, random.uniform(0.55, 0.95)
    while cells <= finest:
        shape = min(round(cells * stretch) + 1, size), min(round(cells / stretch) + 1, size)
        total = F.interpolate(total, shape, mode="bicubic") + tensor(random.standard_normal(shape)) * gain
        cells, gain = cells * 2, gain * falloff
    return F.interpolate(total, size, mode="bilinear")[0, 0] / total.std()


def backdrop(habitat: str, horizon: float, size: int, random: np.random.Generator) -> Tensor:
    """(size, size, 3). The horizon is a row, which may lie outside the picture."""
    if random.random() < 0.05:
        return tensor(np.full(3, random.uniform(0.8, 1)) if random.random() < 0.6 else pick(None, random)).repeat(
            size, size, 1
        )
    above, below = PALETTES.get(habitat, (None, None))

    def expanse(colours: list[tuple[float, float, float]] | None, finest: float, stretch: float) -> Tensor:
        mixed = smoothstep(clouds(size, random.uniform(2, 6), finest, random, stretch), -random.uniform(0, 2), 1)
        grain = clouds(size, max(finest / 8, 2), finest, random, stretch) * random.uniform(
            0, 0.05 if habitat in ("air", "water") else 0.25
        )
        return torch.lerp(tensor(pick(colours, random)), tensor(pick(colours, random)), mixed[..., None]) * (
            1 + grain[..., None]
        )

    sharpness = 2 ** random.uniform(3, 8)
    image = expanse(above, sharpness, random.lognormal(0, 0.5))
    for _ in range(random.integers(12) if habitat == "room" else 0):
        (top, bottom), (left, right) = np.sort(random.integers(-size // 3, size * 4 // 3, (2, 2)).clip(0))
        image[top:bottom, left:right] = 0.2 * image[top:bottom, left:right] + tensor(pick(None, random))
    rows = torch.arange(size)[:, None] - horizon + 12 * random.random() * clouds(size, 3, 12, random)
    ground = expanse(below, max(sharpness, 2 ** random.uniform(4, 8)), random.lognormal(0.4, 0.5))
    return torch.lerp(image, ground, smoothstep(rows, 0, 600 / sharpness)[..., None])


def things(habitat: str, low: np.ndarray, high: np.ndarray, random: np.random.Generator) -> list[Mesh]:
    """Around a creature with this box, which stands on the floor of it."""
    middle, span, floor = (low + high) / 2, float(np.linalg.norm(high - low)), low[1]
    made = []

    def add(curves: np.ndarray, colour: np.ndarray, flat: object = (0, 0, 0), fine: bool = False) -> None:
        shades = colour * random.lognormal(0, 0.22, (len(curves), 1))
        made.append(piece(curves, Look(shades), np.asarray(flat), fine)[0])

    def scattered(count: int, spread: float) -> np.ndarray:
        return middle * (1, 0, 1) + (0, floor, 0) + random.normal(0, spread * span, (count, 3)) * (1, 0, 1)

    outdoors = habitat in ("field", "shore", "leaves")
    if outdoors and random.random() < 0.4:  # grass
        count, height = int(random.integers(60, 450)), min(random.exponential(0.12) + 0.03, 0.45) * (high[1] - floor)
        blades = (
            (random.normal(0, 0.25, (count, 3)) + np.array([0, 1, 0])) * height * random.uniform(0.5, 1.4, (count, 1))
        )
        add(spikes(scattered(count, 0.35), blades, span * np.array([0.003, 0.001])), pick(GREENS, random))
    if habitat != "air" and random.random() < 0.3:  # stones, cushions, coral
        count = int(random.integers(1, 12))
        radii = span * random.lognormal(-3.2, 0.6, (count, 1)).clip(max=0.16) * random.uniform(0.6, 1, (count, 3))
        lumps = spikes(scattered(count, 0.6), ray(0, random.uniform(0, 360, count)) * 2 * radii[:, :1], radii)
        add(lumps, pick(EARTHS if outdoors else None, random), (0, 0.35, 0), fine=True)
    if habitat in ("field", "room") and random.random() < 0.2:  # a fence
        way, count = ray(0, random.normal(0, 25)), int(random.integers(1, 4))
        foot, height, girth = (
            scattered(1, 0.3),
            random.uniform(0.3, 0.9) * (high[1] - floor),
            span * random.uniform(0.004, 0.02),
        )
        colour, up = pick(EARTHS, random), np.array([0, height, 0])
        add(
            spikes(
                foot - 2 * span * way + np.linspace(1, 0.3, count)[:, None] * up,
                np.tile(4 * span * way, (count, 1)),
                [girth] * 9,
            ),
            colour,
        )
        add(
            spikes(
                foot + np.arange(-3, 4)[:, None] * way * span * random.uniform(0.3, 0.7),
                np.tile(1.1 * up, (7, 1)),
                [1.4 * girth] * 2,
            ),
            colour,
        )
    if habitat in ("field", "branches") and random.random() < 0.25:  # trunks
        count = int(random.integers(1, 5))
        radii = span * random.uniform(0.01, 0.06, (count, 1)) * [1.2, 1, 0.9, 0.8]
        add(
            spikes(scattered(count, 0.7), (random.normal(0, 0.15, (count, 3)) + np.array([0, 2, 0])) * span, radii),
            pick(EARTHS[:4], random),
            fine=True,
        )
    if habitat in ("field", "shore") and random.random() < 0.06:  # a post to stand on
        girth = span * random.uniform(0.03, 0.12)
        add(
            spikes(scattered(1, 0.02) - (0, girth, 0), np.array([0, -span, 0]), [girth] * 4),
            pick(EARTHS, random),
            fine=True,
        )
    if habitat == "branches":  # a perch, and twigs
        way, girth, colour = (
            ray(random.normal(0, 10), random.normal(70, 35)),
            span * random.uniform(0.012, 0.06),
            pick(EARTHS[:4], random),
        )
        add(
            spikes(
                scattered(1, 0.02) - span * way - (0, 0.8 * girth, 0),
                2 * span * way,
                girth * random.uniform(0.8, 1.2, 7),
            ),
            colour,
            fine=True,
        )
        count = int(random.integers(1, 25))
        twigs = random.normal(0, 0.4 * span, (3, count, 3))
        add(spikes(middle + 1.5 * twigs[0], twigs[1], span * np.array([0.007, 0.005, 0.002]), twigs[2] / 3), colour)
    if habitat in ("field", "branches", "leaves") and random.random() < 0.25:  # foliage
        count, leaf = int(random.integers(15, 160)), span * random.uniform(0.02, 0.07)
        centres = (
            middle
            + random.normal(0, 0.5 * span, (3, 3))[random.integers(3, size=count)]
            + random.normal(0, 0.12 * span, (count, 3))
        )
        normals = ray(random.uniform(0, 180, count), random.normal(0, 40, count))
        add(
            spikes(centres, np.cross(normals, random.normal(0, leaf, (count, 3))), leaf * np.array([0.1, 0.35, 0.05])),
            pick(GREENS, random),
            0.9 * normals,
        )
    return made
