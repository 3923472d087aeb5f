"""One photo, with what the user says about it."""

import hashlib
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from artic3d.geometry.boxes import Box
from artic3d.runtime.errors import Artic3dError

LONGEST_ID = 230  # bytes, of the 255 that file systems allow


@dataclass(frozen=True)
class Mask:
    """A mask's file, and how to read it."""

    path: Path
    turn: Image.Transpose | None = None  # to lie as the upright photo does
    animal: int = 255  # its label
    rims: tuple[int, ...] = ()  # the labels of bands along outlines


@dataclass(frozen=True)
class Photo:
    """One photo and what the user says about it."""

    id: str
    path: Path
    name: str  # its path inside the photo folder
    box: Box | None = None
    mask: Mask | None = None
    keypoints: tuple[tuple[str, float, float], ...] = ()  # each one's name, x and y
    window: Box | None = None  # the picture inside a transparent margin, once perception has read it
    tracked: Box | None = None  # where a sequence's animal is in this frame, once that is known
    focal: float | None = None  # in pixels, where the file is a stand-in that has no EXIF


def parse_box(values: Any, place: str) -> Box:
    """From COCO's [x, y, width, height]."""
    try:
        x, y, width, height = map(float, values if isinstance(values, list) else [])
    except (TypeError, ValueError) as error:
        raise Artic3dError(f"{place}: a box is [x, y, width, height], not {values}") from error
    if min(width, height) <= 0 or not math.isfinite(x + y + width + height):
        raise Artic3dError(f"{place}: the box {values} has no area")
    return x, y, x + width, y + height


def shortened(stem: str) -> str:
    """Short enough to name a file with any of our suffixes, and still its own."""
    content = stem.encode()
    return stem if len(content) <= LONGEST_ID else f"{stem[:40]}-{hashlib.sha256(content).hexdigest()[:12]}"


def file_stem(title: str) -> str:
    return re.sub(r"[^\w-]+", "-", title).strip("-")[:60] or "animal"
