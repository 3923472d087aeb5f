"""Reading an image file as people save it."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms

from artic3d.runtime.errors import Artic3dError, first_line

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")  # some others are read by running a program
SMALLEST_DRAFT, SMALLEST_STAND_IN = 1500, 2000  # pixels along the longer side
SMALLEST_SIDE, MOST_PIXELS = 32, 210_000_000
SAME_SHAPE = 0.02  # the most that a resized copy's aspect may be off
TURNS = {tag: Image.Transpose(turn) for tag, turn in zip(range(2, 9), (0, 3, 1, 5, 4, 6, 2))}  # by EXIF orientation

_readers: list[int | None] = []  # Pillow's own pixel limit, once for each photo that is open
_readers_lock = threading.Lock()


class Unreadable(Artic3dError):
    """Such a photo is skipped. One past the limit is not: it only needs to be saved smaller."""


@dataclass(frozen=True)
class Turn:
    """What makes a photo's stored pixels upright."""

    orientation: int  # EXIF's number

    @property
    def method(self) -> Image.Transpose | None:
        return TURNS.get(self.orientation)

    @property
    def swaps_sides(self) -> bool:
        return self.orientation in (5, 6, 7, 8)

    def moved(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """(K, 2) upright points from those in stored pixels of this size."""
        points = np.where([self.orientation in (2, 3, 7, 8), self.orientation in (3, 4, 6, 7)], size - points, points)
        return points[:, ::-1] if self.swaps_sides else points


def has_shape(size: tuple[int, int], other: tuple[int, int]) -> bool:
    return abs(size[0] / size[1] * other[1] / other[0] - 1) <= SAME_SHAPE


def legible(name: str) -> str:
    """A file's name as text, though its bytes may not be UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


@cache
def _register_heif() -> None:
    pillow_heif.register_heif_opener(thumbnails=False)


@contextmanager
def _our_limit() -> Iterator[None]:
    """Pillow's pixel limit is global, and lower than ours. It is lifted only while one of our photos is open."""
    with _readers_lock:
        _readers.append(_readers[0] if _readers else Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = _readers[0] and max(_readers[0], MOST_PIXELS)
    try:
        yield
    finally:
        with _readers_lock:
            limit = _readers.pop()
            if not _readers:
                Image.MAX_IMAGE_PIXELS = limit


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The image with only its header read."""
    _register_heif()
    try:
        with _our_limit(), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise Artic3dError(f"{path} has more than {MOST_PIXELS // 10**6} megapixels, which is the limit") from error
    except Exception as error:  # a damaged file can make a decoder raise anything
        cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else first_line(error)
        cause = (getattr(error, "strerror", None) or cause).replace(str(path), path.name)
        raise Unreadable(legible(f"{path.name} cannot be read: {cause}")) from error


def comment_of(path: Path) -> bytes:
    """Where a picture of ours says so: in its header or, in a GIF, after its last frame."""
    with suppress(Artic3dError), warnings.catch_warnings(action="ignore"), opened(path) as image:
        comment = path.read_bytes()[-64:] if image.format == "GIF" else image.info.get("comment", b"")
        return comment.encode() if isinstance(comment, str) else comment
    return b""


def check_size(path: Path) -> None:
    with suppress(Unreadable), warnings.catch_warnings(action="ignore"), opened(path):
        pass


def read_image(path: Path, shrink: float = 1.0) -> Image.Image:
    """The upright image, decoded at no less than `1 / shrink` of its size."""
    with opened(path) as image:
        image.draft(None, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
        turn = _turn(image).method
        image.load()
        return image if turn is None else image.transpose(turn)


def upright_turn(path: Path) -> Turn:
    with opened(path) as image:
        return _turn(image)


def _turn(image: Image.Image) -> Turn:
    """From the header alone: a PNG's own method would decode it. Pillow turns a TIFF by itself."""
    return Turn(1 if image.format == "TIFF" else Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))


FULL_FRAME = math.hypot(36, 24)  # millimetres


def focal_length(path: Path) -> float | None:
    """In pixels, if the camera wrote it down and the picture has not been cropped to another shape since."""
    with warnings.catch_warnings(action="ignore"), opened(path) as image:
        tags, size = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif), sorted(image.size)
    names = ExifTags.Base.FocalLengthIn35mmFilm, ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight
    length, *taken = (value if isinstance(value := tags.get(name), int) and value > 0 else 0 for name in names)
    if not length or (all(taken) and not has_shape((size[0], size[1]), (min(taken), max(taken)))):
        return None
    return length / FULL_FRAME * math.hypot(*size)


def read_rgb(path: Path, shrink: float = 1.0) -> Image.Image:
    """The upright photo in 8-bit sRGB, with anything transparent laid over grey, at `1 / shrink` or more."""
    longest = max(upright_size(path))
    with opened(path) as header:
        decodes_small = header.format in ("JPEG", "MPO")
    # A JPEG decoder's short cut differs a little from any other format's, so only large photos take it.
    reduction = max(min(shrink / 2, longest / SMALLEST_DRAFT), 1)
    if decodes_small or not 2 <= (factor := longest // SMALLEST_STAND_IN) <= shrink:
        return _as_srgb(read_image(path, reduction), longest / reduction)
    stand_in = _stand_in(path, path.stat().st_mtime_ns, longest / factor)
    return _as_srgb(Image.open(io.BytesIO(stand_in)), longest / reduction)


@lru_cache(300)
def _stand_in(path: Path, changed: int, side: float) -> bytes:
    """A fit reads a photo four times, and a large HEIC or PNG takes a second to decode. This takes a twentieth."""
    _as_srgb(read_image(path), side).save(buffer := io.BytesIO(), "JPEG", quality=95)
    return buffer.getvalue()


def forget_photos() -> None:
    _stand_in.cache_clear()


def _as_srgb(image: Image.Image, side: float) -> Image.Image:
    """Reduced by a whole factor, to no less than this longer side."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):  # Pillow clips deep greys rather than scaling them
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = 1 if image.mode == "F" and values.max() < 2 else 255 if values.max() < 256 else 65535
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if (factor := int(max(image.size) / side + 1e-6)) > 1:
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
        width, height = image.size[::-1] if _turn(image).swaps_sides else image.size
    if min(width, height) < SMALLEST_SIDE:
        raise Artic3dError(f"{legible(path.name)} is only {width} x {height} pixels")
    return width, height
