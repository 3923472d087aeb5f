"""A picture of each stage's result."""

import colorsys

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.geometry.camera import Camera
from artic3d.model.body_plans import LIMBS, MARKS
from artic3d.model.rig import Animal, Rig
from artic3d.model.skeleton import Skeleton
from artic3d.model.surface import Surface
from artic3d.perception.observations import Observations
from artic3d.render.portrait import portrait, tinted
from artic3d.render.shading import as_bytes, over, resized
from artic3d.runtime.workers import threaded_map

TILE, PAPER = 192, 0.96
MOST_TILES = 60
HUES = {"body": 0.12, "neck": 0.07, "head": 0.0, "leg": 0.36, "tail": 0.58, "other": 0.23}
HUES |= {"wing": 0.49, "fin": 0.49, "ear": 0.15, "horn": 0.89}
RIGHT_LEG_HUE = 0.78
BODY_SATURATION, LIMB_SATURATION, DARKER = 0.12, 0.65, 0.22
BACKGROUND_TINT, HIDING_TINT, DIMMED = (0.05, 0.1, 0.4), (0.6, 0.1, 0.1), 0.25
OPACITY, FILL = 0.82, 0.92  # of a fit over its photo; of a tile, by an animal
# Azimuths and elevations.
REST_VIEWS = {
    "from the side": (1.57, 0.0),
    "half turned": (0.8, 0.2),
    "from the front": (0.0, 0.0),
    "from above": (1.57, 1.5),
}


def bone_colours(skeleton: Skeleton) -> Tensor:
    """(B, 3): a hue a role, with the right legs apart from the left, and neighbours light and dark in turn."""
    rows = zip(skeleton.bones, skeleton.lineage.sum(1).tolist())
    return torch.tensor([_colour(bone.role, bone.side, depth) for bone, depth in rows])


def _colour(role: str, side: int, depth: int) -> tuple[float, float, float]:
    hue = RIGHT_LEG_HUE if role == "leg" and side < 0 else HUES[role]
    return colorsys.hsv_to_rgb(hue, BODY_SATURATION if role == "body" else LIMB_SATURATION, 1 - DARKER * (depth % 2))


def parts(vertices: Tensor, skeleton: Skeleton, surface: Surface, size: int = TILE) -> Tensor:
    """(size, size, 4) of (V, 3) pixels, coloured by bone."""
    return tinted(vertices, surface.faces, surface.weight_table.T @ bone_colours(skeleton), size)


def photo(seen: Observations, n: int) -> Tensor:
    return resized(torch.where((seen.known[n] | seen.hiding(n))[..., None], seen.images[n] / 255, PAPER), TILE)


def mask(seen: Observations, n: int) -> Tensor:
    """The background is blue, and what may hide the animal is red."""
    picture, hiding = photo(seen, n), resized(seen.hiding(n)[..., None], TILE)
    tint = torch.lerp(torch.tensor(BACKGROUND_TINT), torch.tensor(HIDING_TINT), hiding)
    return torch.lerp(DIMMED * picture + tint, picture, resized(seen.masks[n, ..., None], TILE))


def clusters(seen: Observations, n: int) -> Tensor:
    palette = torch.tensor([colorsys.hsv_to_rgb(k * 0.618 % 1, 0.6, 1 - 0.25 * (k % 2)) for k in range(20)])
    colours = palette[F.interpolate(seen.clusters[None, n, None], TILE, mode="nearest-exact")[0, 0].long()]
    return torch.lerp(torch.tensor(PAPER), colours, resized(seen.masks[n, ..., None], TILE))


def anatomy(seen: Observations, n: int) -> Tensor:
    """The parts that the probe read, in the colours of their bones."""
    assert seen.readings
    stretches = [(limb.role, k) for limb in LIMBS.values() for k in range(limb.parts)]
    stretches += [stretches[part] for part in MARKS.values()]
    left, right = (
        seen.readings.parts[n] / 255 @ torch.tensor([_colour(role, side, k) for role, k in stretches])
        for side in (1, -1)
    )
    colours = resized(torch.lerp(right, left, (seen.readings.sides[n].float() + 1) / 2), TILE)
    return torch.lerp(torch.tensor(PAPER), colours, resized(seen.masks[n, ..., None], TILE))


def overlay(seen: Observations, n: int, animal: Animal) -> Tensor:
    return over(OPACITY * parts(animal.in_crop(TILE), animal.rig.skeleton, animal.rig.surface), photo(seen, n))


def painted(
    rig: Rig, vertices: Tensor, texture: Tensor, azimuth: float, elevation: float = 0.2, size: int = TILE
) -> Tensor:
    camera = Camera.framing(vertices, azimuth, elevation, (size, size), FILL)
    return portrait(
        camera.pixels(vertices), rig.surface.faces, rig.surface.uvs, texture, torch.full((size, size, 3), PAPER)
    )


def sheet(tiles: list[Tensor], across: int = 8) -> Tensor:
    across = min(across, len(tiles))
    tiles = tiles + [torch.ones_like(tiles[0])] * (-len(tiles) % across)
    return as_bytes(torch.cat([torch.cat(tiles[start : start + across], 1) for start in range(0, len(tiles), across)]))


def fit_tiles(fit: Fit, seen: Observations) -> list[Tensor]:
    """The shared shape over each photo."""
    poses = fit.poses[:MOST_TILES]
    pixels = fit.model.pose(fit.model.shape(poses.photo), poses).pixels(TILE)

    def tile(row: tuple[Tensor, int]) -> Tensor:
        return over(OPACITY * parts(row[0], fit.model.skeleton, surface), photo(seen, row[1]))

    surface = fit.model.surface.to(torch.device("cpu"))
    return list(threaded_map(tile, list(zip(pixels.cpu(), poses.photo.tolist())), "Pictures"))


def rest_tiles(rig: Rig) -> list[Tensor]:
    """With the bones drawn in."""
    tiles = []
    for azimuth, elevation in REST_VIEWS.values():
        camera = Camera.framing(rig.vertices, azimuth, elevation, (TILE, TILE))
        image = Image.fromarray(
            as_bytes(over(parts(camera.pixels(rig.vertices), rig.skeleton, rig.surface), PAPER)).numpy()
        )
        pen = ImageDraw.Draw(image)
        for start, end in zip(camera.pixels(rig.starts)[:, :2].tolist(), camera.pixels(rig.ends)[:, :2].tolist()):
            pen.line([*start, *end], "black")
            pen.circle(start, 1.5, "white", "black")
        tiles.append(torch.tensor(np.asarray(image)) / 255)
    return tiles
