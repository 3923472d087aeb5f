"""Finding and reading the photos of an ensemble."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps

from artic3d.errors import Artic3dError, first_line

pillow_heif.register_heif_opener()

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp"}
RUN_MARKER = "run.json"
SMALLEST_SIDE = 32
FACINGS = {"left": -math.pi / 2, "right": math.pi / 2, "front": 0.0, "back": math.pi}  # as azimuths

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels of the upright photo


@dataclass(frozen=True)
class Photo:
    """One photo and what the user says about it."""

    id: str
    path: Path
    name: str  # its path inside the photo folder
    box: Box | None = None
    mask: Path | None = None
    facing: str | None = None
    swap_legs: tuple[str, ...] = ()  # the starts of the legs' names


def find_photos(folder: Path, without: Path | None = None) -> list[Photo]:
    """Every image under the folder, but for hidden files and the pictures of earlier runs."""
    if not folder.is_dir():
        raise Artic3dError(f"{folder} is not a folder of photos" if folder.exists() else f"{folder} does not exist")
    runs = [marker.parent for marker in folder.glob(f"*/**/{RUN_MARKER}")]
    runs += [folder / without.resolve().relative_to(folder.resolve())] if without else []
    paths = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and path.is_file() and not any(run in path.parents for run in runs)
    )
    paths = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    if not paths:
        raise Artic3dError(f"{folder} holds no photos ({', '.join(sorted(SUFFIXES))})")
    stems = Counter(path.stem.casefold() for path in paths)
    return [
        Photo(p.stem if stems[p.stem.casefold()] == 1 else quote(p.as_posix(), safe=""), folder / p, p.as_posix())
        for p in paths
    ]


def named(photos: list[Photo], name: str) -> Photo:
    """The photo that a user means by an id, a file name or a path."""
    matches = [p for p in photos if name in (p.id, p.name) or p.path.resolve() == Path(name).resolve()]
    matches = matches or [p for p in photos if name.casefold() in (p.path.name.casefold(), p.path.stem.casefold())]
    if not matches:
        raise Artic3dError(f"no photo is called {name!r}")
    if len(matches) > 1:
        raise Artic3dError(f"{name!r} could mean any of {', '.join(p.name for p in matches)}")
    return matches[0]


def read_image(path: Path, shrink: float = 1.0) -> Image.Image:
    """The upright image, decoded at no less than `1 / shrink` of its size."""
    try:
        with Image.open(path) as image:
            image.draft(None, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
            return ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise _unreadable(path, error) from error


def read_rgb(path: Path, shrink: float = 1.0) -> Image.Image:
    """The upright photo in 8-bit RGB, with anything transparent laid over grey."""
    image = read_image(path, shrink)
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey rather than scaling it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    return image.convert("RGB")


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height of the upright photo, from its header."""
    try:
        with Image.open(path) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            width, height = image.size[::-1] if turned else image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise _unreadable(path, error) from error
    if min(width, height) < SMALLEST_SIDE:
        raise Artic3dError(f"{path.name} is only {width} x {height} pixels")
    return width, height


def _unreadable(path: Path, error: Exception) -> Artic3dError:
    cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else first_line(error)
    return Artic3dError(f"{path.name} cannot be read: {getattr(error, 'strerror', None) or cause}")
