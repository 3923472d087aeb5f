"""Telling damage from a user's edit, and setting damaged files aside so that a fit can rebuild them."""

import math
import re
import shutil
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, count
from pathlib import Path

from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import file_digest, write
from artic3d.runtime.progress import listed, log
from artic3d.store import layout
from artic3d.store.manifest import Damaged, Manifest, read_manifest, restored_from

ENDINGS = {".jpg": b"\xff\xd9", ".png": b"IEND\xaeB`\x82"}
WHOLE_TEXT = rb"(\]\s*\}(?<!\d\]\})|</html>)\s*$"  # the end of the list of bones, or of the page
LOST_BLOCK, LOST_TEXT = bytes(512), bytes(4)  # no image coder, and no text encoding, writes so many zeros


@dataclass(frozen=True)
class Changes:
    """The names of a run's files that are not as they were written."""

    missing: list[str]
    damaged: list[str]
    edited: list[str]

    @staticmethod
    def of(home: Path, manifest: Manifest, skimmed: Container[str] = ()) -> Changes:
        """A `skimmed` file is read only if its size has changed."""

        def differs(name: str) -> bool:
            path = home / name
            if name in skimmed and path.is_file() and path.stat().st_size == manifest.sizes.get(name):
                return False
            return file_digest(path) != manifest.files[name]

        with ThreadPoolExecutor() as pool:
            changed = list(compress(manifest.files, pool.map(differs, manifest.files)))
        there = [name for name in changed if (home / name).is_file()]
        damaged = [name for name in there if _is_damaged(name, (home / name).read_bytes(), manifest.sizes.get(name))]
        return Changes([n for n in changed if n not in there], damaged, [n for n in there if n not in damaged])

    def __bool__(self) -> bool:
        return bool(self.missing or self.damaged or self.edited)


def _is_damaged(name: str, content: bytes, size: int | None) -> bool:
    """A disk or a copy zeroes blocks, flips bits and cuts files short. A program that saves a file does none of it."""
    suffix = Path(name).suffix
    if not layout.is_editable(name) or not content:
        return True
    if suffix == ".glb":
        stated = int.from_bytes(content[8:12], "little")
        return stated != len(content) or len(content) == size or (size is None and 8 * LOST_BLOCK in content)
    if suffix in (".jpg", ".png"):
        return len(content) == size or ENDINGS[suffix] not in content[-16:] or (not size and LOST_BLOCK in content)
    cut_short = len(content) < (size or math.inf) and not re.search(WHOLE_TEXT, content.replace(b"\0", b""))
    return LOST_TEXT in content or (cut_short and content.startswith((b"{", b"<")))


def set_aside(home: Path, names: list[str]) -> None:
    """Into a new folder, since what looks like damage may yet be someone's work."""
    if not names:
        return
    folder = next(path for n in count(1) if not (path := home / layout.DAMAGED / str(n)).exists())
    check_inside(home, [*names, f"{layout.DAMAGED}/"])
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(home / name, folder / name)
    log.warning("rebuilding what is damaged in %s: %s. The old files are in %s", home, listed(names), folder)


def check_inside(home: Path, names: list[str]) -> None:
    """A run may come from someone else, with a link in the place of one of its folders."""
    for folder in {home / name.rpartition("/")[0] for name in names}:
        if not folder.resolve().is_relative_to(home.resolve()):
            raise Artic3dError(f"{folder} is a link to outside the run; move it away")


def restore_manifest(home: Path) -> None:
    """From its spare. With none, nothing says which files are whole, so they all go aside."""
    path = home / layout.MANIFEST
    with suppress(Damaged):
        if not layout.is_run(home) or not (path.exists() or layout.holds_animals(home)):
            return
        if read_manifest(path).photos or not layout.holds_animals(home):
            return
    if restored := restored_from(home / layout.SPARE):
        names = [layout.MANIFEST]
    else:
        names = [*layout.TOP_FILES, *layout.FOLDERS, *(model.name for model in home.glob("*.glb"))]
    set_aside(home, [name for name in names if (home / name).exists()])
    write(path, restored or Manifest.new().to_json())
