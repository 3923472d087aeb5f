"""Finding and naming the photos of an ensemble."""

import filecmp
import hashlib
import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from artic3d.data.images import check_size, legible
from artic3d.errors import Artic3dError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp"}
RUN_MARKER = "run.json"
MOST_PHOTOS = 2000
LONGEST_ID = 230  # bytes, of the 255 that file systems allow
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
    textures = {path.relative_to(folder).with_suffix(".texture.jpg") for path in folder.rglob("*.mtl")}
    paths = [p for p in paths if p not in textures and not any(part.startswith((".", "@eaDir")) for part in p.parts)]
    if not paths:
        raise Artic3dError(f"{folder} holds no photos ({', '.join(sorted(SUFFIXES))})")
    return paths


def check_limits(folder: Path, paths: list[Path]) -> None:
    if len(paths) > MOST_PHOTOS:
        raise Artic3dError(f"{folder} holds {len(paths):,} photos, and the limit is {MOST_PHOTOS:,}")
    for path in paths:
        check_size(folder / path)


def find_copies(folder: Path, paths: list[Path]) -> dict[str, str]:
    """The name of each file that repeats another byte for byte, with that one's. The plainest name is the original."""
    originals: dict[int, list[Path]] = {}
    copies = {}
    for path in sorted(paths, key=lambda path: (len(path.parts), len(path.name))):
        with suppress(OSError):  # perception names a file that cannot be read, and skips it
            peers = originals.setdefault(size := (folder / path).stat().st_size, [])
            if size and (same := [p for p in peers if filecmp.cmp(folder / p, folder / path, shallow=False)]):
                copies[name_of(path)] = name_of(same[0])
            else:
                peers.append(path)
    return copies


def name_of(path: Path) -> str:
    return legible(path.as_posix())


def as_photos(folder: Path, paths: list[Path]) -> list[Photo]:
    """An id is the file's stem, unless that could be another's id too; and then its escaped path."""
    escaped = {path: quote(bytes(path), safe="") for path in paths}
    uses = Counter(folded(name) for path in paths for name in (legible(path.stem), escaped[path]))

    def id_of(path: Path) -> str:
        return legible(path.stem) if uses[folded(legible(path.stem))] == 1 else escaped[path]

    return [Photo(shortened(id_of(path)), folder / path, name_of(path)) for path in paths]


def find_photos(folder: Path) -> list[Photo]:
    return as_photos(folder, find_images(folder))


def shortened(stem: str) -> str:
    """Short enough to name a file with any of our suffixes, and still its own."""
    content = stem.encode()
    return stem if len(content) <= LONGEST_ID else f"{stem[:40]}-{hashlib.sha256(content).hexdigest()[:12]}"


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
