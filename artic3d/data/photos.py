"""Finding and reading the photos of an ensemble."""

import filecmp
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms

from artic3d.errors import Artic3dError, first_line

pillow_heif.register_heif_opener(thumbnails=False)

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp"}
RUN_MARKER = "run.json"
SMALLEST_SIDE = 32
MOST_PIXELS, MOST_PHOTOS = 210_000_000, 2000
TURNS = {tag: Image.Transpose(turn) for tag, turn in zip(range(2, 9), (0, 3, 1, 5, 4, 6, 2))}  # by EXIF orientation
FACINGS = {"left": -math.pi / 2, "right": math.pi / 2, "front": 0.0, "back": math.pi}  # as azimuths

Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)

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


class TooLarge(Artic3dError):
    """A photo past the limit. Unlike a broken one it is not skipped: it only needs to be saved smaller."""


def parse_box(values: Any, place: str) -> Box:
    """From COCO's [x, y, width, height]."""
    try:
        x, y, width, height = map(float, values if isinstance(values, list) else [])
    except (TypeError, ValueError) as error:
        raise Artic3dError(f"{place}: a box is [x, y, width, height], not {values}") from error
    if min(width, height) <= 0 or not math.isfinite(x + y + width + height):
        raise Artic3dError(f"{place}: the box {values} has no area")
    return x, y, x + width, y + height


def find_images(folder: Path, without: Path | None = None) -> list[Path]:
    """Every image under the folder, relative to it, but for hidden files and the pictures that artic3d wrote."""
    if not folder.is_dir():
        raise Artic3dError(f"{folder} is not a folder of photos" if folder.exists() else f"{folder} does not exist")
    runs = {marker.parent for marker in folder.glob(f"*/**/{RUN_MARKER}")}
    runs |= {folder / without.resolve().relative_to(folder.resolve())} if without else set()
    paths = sorted(
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES and path.is_file() and runs.isdisjoint(path.parents)
    )
    paths = [
        path
        for path in paths
        if not any(part.startswith((".", "@eaDir")) for part in path.parts) and not path.name.endswith(".texture.jpg")
    ]
    if not paths:
        raise Artic3dError(f"{folder} holds no photos ({', '.join(sorted(SUFFIXES))})")
    return paths


def as_photos(folder: Path, paths: list[Path]) -> tuple[list[Photo], dict[str, str]]:
    """The images as photos with ids; and the name of each exact copy, which is left out, with its original's."""
    if len(paths) > MOST_PHOTOS:
        raise Artic3dError(f"{folder} holds {len(paths):,} photos, and the limit is {MOST_PHOTOS:,}")
    originals: dict[int, list[Path]] = {}
    copies = {}
    for path in sorted(paths, key=lambda path: (len(path.parts), len(path.name))):
        with suppress(OSError):  # perception names a file that cannot be read, and skips it
            peers = originals.setdefault(size := (folder / path).stat().st_size, [])
            if size and (same := [p for p in peers if filecmp.cmp(folder / p, folder / path, shallow=False)]):
                copies[path] = same[0]
                continue
            peers.append(path)
        check_size(folder / path)
    paths = [path for path in paths if path not in copies]
    stems = Counter(folded(legible(path.stem)) for path in paths)

    def id_of(path: Path) -> str:
        return legible(path.stem) if stems[folded(legible(path.stem))] == 1 else quote(bytes(path), safe="")

    photos = [Photo(id_of(path), folder / path, legible(path.as_posix())) for path in paths]
    return photos, {legible(copy.as_posix()): legible(path.as_posix()) for copy, path in copies.items()}


def find_photos(folder: Path) -> list[Photo]:
    return as_photos(folder, find_images(folder))[0]


def legible(name: str) -> str:
    """A file's name as text, though its bytes may not be UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def file_stem(title: str) -> str:
    return re.sub(r"[^\w-]+", "-", title).strip("-")[:60] or "animal"


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, or in how their accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()


def named(photos: list[Photo], name: str) -> Photo:
    """The photo that a user means by an id, a file name or a path."""
    matches = [p for p in photos if name in (p.id, p.name) or p.path.resolve() == Path(name).resolve()]
    matches = matches or [p for p in photos if folded(name) in map(folded, (p.name, p.path.name, p.path.stem))]
    if not matches:
        raise Artic3dError(f"no photo is called {name!r}")
    if len(matches) > 1:
        raise Artic3dError(f"{name!r} could mean any of {', '.join(p.name for p in matches)}")
    return matches[0]


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The image with only its header read."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise TooLarge(f"{path} has more than {MOST_PIXELS // 10**6} megapixels, which is the limit") from error
    except Artic3dError:
        raise
    except Exception as error:  # a damaged file can make a decoder raise anything
        cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else first_line(error)
        cause = (getattr(error, "strerror", None) or cause).replace(str(path), path.name)
        raise Artic3dError(legible(f"{path.name} cannot be read: {cause}")) from error


def check_size(path: Path) -> None:
    try:
        with opened(path):
            pass
    except Artic3dError as error:
        if isinstance(error, TooLarge):
            raise


def read_image(path: Path, shrink: float = 1.0) -> Image.Image:
    """The upright image, decoded at no less than `1 / shrink` of its size."""
    with opened(path) as image:
        image.draft(None, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
        turn = TURNS.get(_orientation(image))
        image.load()
        return image if turn is None else image.transpose(turn)


def _orientation(image: Image.Image) -> int:
    """From the header alone: a PNG's own method would decode it. Pillow turns a TIFF by itself."""
    return 1 if image.format == "TIFF" else Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def read_rgb(path: Path, shrink: float = 1.0) -> Image.Image:
    """The upright photo in 8-bit sRGB, with anything transparent laid over grey."""
    shrink = max(shrink / 2, 1)  # with detail to spare, a decoder's short cuts leave no trace
    image = read_image(path, shrink)
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # Pillow clips deep greys rather than scaling them
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = 1 if image.mode == "F" and values.max() < 2 else 255 if values.max() < 256 else 65535
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if (factor := int(shrink * max(image.size) / max(upright_size(path)))) > 1:
        size = math.ceil(image.width / factor), math.ceil(image.height / factor)
        image = image.resize(size, Image.Resampling.BOX)
    if profile:
        with suppress(ImageCms.PyCMSError, OSError):  # viewers show a photo with a broken profile as sRGB too
            source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, source, srgb, outputMode="RGB") or image
    return image.convert("RGB")


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height of the upright photo, from its header."""
    with opened(path) as image:
        turned = _orientation(image) in (5, 6, 7, 8)
        width, height = image.size[::-1] if turned else image.size
    if min(width, height) < SMALLEST_SIDE:
        raise Artic3dError(f"{legible(path.name)} is only {width} x {height} pixels")
    return width, height
