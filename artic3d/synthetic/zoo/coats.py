"""The colour and the relief of a creature's surface, from where each pixel lies on it at rest."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.synthetic.zoo.traits import Traits

NOISE_CELLS = 16  # a side of the random table, which repeats in mirror images


def tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def noise(places: Tensor, random: np.random.Generator, channels: int = 1) -> Tensor:
    """(P, channels) around 0, with features about 1 wide at (P, 3) places."""
    table = tensor(random.normal(0, 1.6, (1, channels, *[NOISE_CELLS] * 3)))
    turned = places @ tensor(np.linalg.qr(random.normal(size=(3, 3)))[0] * 2 / NOISE_CELLS)
    grid = ((turned + 1) % 4 - 2).abs() - 1
    return F.grid_sample(table, grid[None, None, None], align_corners=True)[0, :, 0, 0].T


def _cells(places: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The distances to the nearest two points of a jittered lattice, as (P, 1) each."""
    corners = (places - 0.5).floor()[:, None] + torch.cartesian_prod(*[torch.arange(2.0)] * 3)
    jitter = (corners @ tensor(random.uniform(20, 90, (3, 3)))).sin()
    first, second = (
        (corners + 0.5 + 0.3 * jitter - places[:, None]).norm(dim=2).topk(2, largest=False).values.split(1, 1)
    )
    return first, second


def marks(t: Traits, paint: dict[str, Tensor], wobble: Tensor, random: np.random.Generator) -> Tensor:
    """(P, 1) from 0 to 1: where the pattern's second colour lies."""
    places = paint["place"] / t.grain + 0.12 * wobble
    match t.pattern:
        case "stripes" | "tabby":
            ragged = t.pattern == "tabby"
            rings = (
                paint["distance"] / t.grain * (0.1 / paint["radius"]).clamp(1, 2)
                + (0.12 + 0.2 * ragged) * wobble[:, :1]
            )
            bands = (2 * torch.pi * rings).sin() + 0.4 * ragged * (wobble[:, 1:2] - 1.2)
            return smoothstep(bands, -0.2, 0.2) * (random.uniform(0.5, 1) if ragged else 1)
        case "patches":
            first, second = _cells(places, random)
            return smoothstep(second - first, 0.06, 0.14)
        case "spots" | "dapples":
            return (1 - smoothstep(_cells(places, random)[0], 0.28, 0.4)) * (1 if t.pattern == "spots" else 0.55)
        case "pied":
            return smoothstep(noise(places / 2, random) + 0.15 * wobble[:, :1] + random.normal(0, 0.4), 0, 0.12)
        case "saddle":
            return smoothstep(0.2 * wobble[:, :1] - paint["underside"], 0, 0.7) * smoothstep(paint["radius"], 0.12, 0.2)
    return torch.zeros_like(wobble[:, :1])


def coat(t: Traits, paint: dict[str, Tensor], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """(P, 3) each: the colours, and what to add to the normals."""
    wobble, fine = noise(paint["place"] * 9, random, 3), noise(paint["place"] * random.uniform(35, 70), random, 3)
    below = paint["underside"]
    if t.family == "bird" and t.flippers:  # an upright bird's underside is its front
        below = smoothstep(
            paint["place"][:, 2:] - paint["place"][:, 1:2] / np.tan(np.radians(min(t.tilt, 88))), 0, 0.12
        )
    pale = (t.pale * smoothstep(below + 0.08 * wobble[:, :1], 0.6 - 0.5 * t.pale, 1.2 - 0.75 * t.pale)).clamp_max(1)
    colours = torch.lerp(
        torch.lerp(tensor(t.coat), tensor(t.belly), pale), tensor(t.marks), marks(t, paint, wobble, random)
    )
    colours = torch.lerp(colours, paint["colour"], paint["cover"])
    folds = (paint["distance"] * random.uniform(90, 200) + 2.5 * wobble[:, 2:]).sin().relu() ** 4
    mottling = random.uniform(0.03, 0.14) * wobble[:, 1:2] + 0.05 * fine[:, :1] - 0.22 * t.wrinkles * folds
    return colours * (1 + mottling), random.uniform(0.02, 0.11) * wobble + 0.16 * t.wrinkles * fine
