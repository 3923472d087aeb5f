"""What the report shows of one animal."""

import math

from torch import Tensor

from artic3d.model.rig import Animal
from artic3d.render.shading import as_bytes
from artic3d.report import pictures
from artic3d.runtime.files import encode
from artic3d.store import layout
from artic3d.store.run import Run

TURN, SIDE_ON = 0.8, 0.9  # radians: an animal is turned this far; to the front if it is side-on, and else away from it
VIEWS, QUALITY, OVERLAY_SIZE, OVERLAY_LEVELS = 5, 85, 384, 51


def key(run: Run, n: int) -> str:
    return layout.card_key(run.ids[n], run.is_superseded(n))


def azimuths(animal: Animal) -> tuple[float, float]:
    """The photo's, and one that shows something new."""
    azimuth = math.atan2(animal.camera.rotation[0, 2], animal.camera.rotation[0, 0])
    return azimuth, azimuth + math.copysign(TURN, azimuth) * (-1 if abs(azimuth) > SIDE_ON else 1)


def turned(run: Run, n: int) -> Tensor:
    return _views(run, n, [azimuths(run.animals[n])[1]])[0]


def picture(run: Run, n: int, turned: Tensor) -> bytes:
    seen = run.observed([run.ids[n]])
    tiles = [tile(seen, 0) for tile in (pictures.photo, pictures.mask)]
    tiles += [pictures.overlay(seen, 0, run.animals[n]), turned]
    return encode(pictures.sheet(tiles), quality=QUALITY)


def overlay(run: Run, n: int) -> bytes:
    """The fit's parts, on a clear ground that covers the crop."""
    animal = run.animals[n]
    image = pictures.parts(animal.in_crop(OVERLAY_SIZE), run.skeleton, animal.rig.surface, OVERLAY_SIZE)
    image[..., :3] /= image[..., 3:].clamp_min(1e-3)
    return encode(as_bytes((image * OVERLAY_LEVELS).round() / OVERLAY_LEVELS), "PNG")


def before_and_after(run: Run, n: int) -> bytes:
    around = [azimuths(run.animals[n])[0] + k * 2 * math.pi / VIEWS for k in range(VIEWS)]
    return encode(pictures.sheet(_views(run.unrefined, n, around) + _views(run, n, around), VIEWS), quality=QUALITY)


def _views(run: Run, n: int, azimuths: list[float]) -> list[Tensor]:
    animal, colours = run.animals[n], run.texture(n).colours
    return [pictures.painted(animal.rig, animal.posed(), colours, azimuth) for azimuth in azimuths]
