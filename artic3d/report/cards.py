"""What the report shows of one animal."""

import base64
import math

from torch import Tensor

from artic3d.model.rig import Animal
from artic3d.report import pictures
from artic3d.runtime.files import encode
from artic3d.store.run import Run

TURN, SIDE_ON = 0.8, 0.9  # radians: an animal is turned this far; to the front if it is side-on, and else away from it
VIEWS, QUALITY = 5, 85


def key(run: Run, n: int) -> str:
    """By which the page knows a model. An id may hold anything."""
    return f"{n}-unrefined" if run.is_superseded(n) else str(n)


def script(key: str, glb: bytes) -> bytes:
    """A page on disk may not fetch a file, but it may load a script."""
    return b'receive("%s", "%s");\n' % (key.encode(), base64.b64encode(glb))


def azimuths(animal: Animal) -> tuple[float, float]:
    """The photo's, and one that shows something new."""
    azimuth = math.atan2(animal.camera.rotation[0, 2], animal.camera.rotation[0, 0])
    return azimuth, azimuth + math.copysign(TURN, azimuth) * (-1 if abs(azimuth) > SIDE_ON else 1)


def turned(run: Run, n: int) -> Tensor:
    return _views(run, n, [azimuths(run.animals[n])[1]])[0]


def picture(run: Run, n: int, turned: Tensor) -> bytes:
    tiles = [tile(run.observations, n) for tile in (pictures.photo, pictures.mask, pictures.clusters)]
    tiles += [pictures.overlay(run.observations, n, run.animals[n]), turned]
    return encode(pictures.sheet(tiles), quality=QUALITY)


def before_and_after(run: Run, n: int) -> bytes:
    around = [azimuths(run.animals[n])[0] + k * 2 * math.pi / VIEWS for k in range(VIEWS)]
    return encode(pictures.sheet(_views(run.unrefined, n, around) + _views(run, n, around), VIEWS), quality=QUALITY)


def _views(run: Run, n: int, azimuths: list[float]) -> list[Tensor]:
    animal, colours = run.animals[n], run.texture(n).colours
    return [pictures.painted(animal.rig, animal.posed(), colours, azimuth) for azimuth in azimuths]
