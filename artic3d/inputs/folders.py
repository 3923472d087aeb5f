"""Finding and naming the photos in a folder."""

import filecmp
import mimetypes
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from artic3d.data.images import check_size, comment_of, legible
from artic3d.data.names import SUFFIXES, folded, masks_among
from artic3d.data.photos import Photo, shortened
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import OF_A_RUN, SEAL, file_digest
from artic3d.runtime.progress import listed, log
from artic3d.store.layout import is_run

LITTER = ("thumbs.db", "desktop.ini", "@eadir", "__macosx")  # and whatever starts with a dot
MOST_PHOTOS = 2000
OURS = "written by artic3d"


def find_images(folder: Path, without: Path | None = None, masks: bool = False) -> tuple[list[Path], dict[str, str]]:
    """Every photo under the folder, relative to it; and what each other thing there is, by its name.

    `without` is the folder of the photos' masks. With `masks`, those are what is looked for.
    """
    if not folder.is_dir():
        raise Artic3dError(f"{folder} is not a folder of photos" if folder.exists() else f"{folder} does not exist")
    if is_run(folder):
        raise Artic3dError(f"{folder} is a run, not a folder of photos")
    paths, others = [], {}

    def sort(path: Path) -> bool:
        """Whether to look inside."""
        if path.name.startswith(".") or folded(path.name) in LITTER:
            return False
        if what := _other_than_photo(path):
            others[name_of(path.relative_to(folder))] = what
        elif path.is_file():
            paths.append(path.relative_to(folder))
        return not what and not (without and path.resolve() == without.resolve())

    def unreadable(error: OSError) -> None:
        others[name_of(Path(error.filename).relative_to(folder))] = "a folder that cannot be opened"

    for place, folders, files in folder.walk(on_error=unreadable):
        folders[:] = [name for name in folders if sort(place / name)]
        for name in files:
            sort(place / name)
    called_masks = set() if masks else set(masks_among(list(map(name_of, paths))))
    if not (without and without.resolve() == folder.resolve()):
        others |= dict.fromkeys(called_masks, "a mask, which needs --masks")
    others = dict(sorted(others.items()))
    if not (paths := sorted(path for path in paths if name_of(path) not in called_masks)):
        formats = "JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF"
        only = f"; only {described(others)}" if others else ""
        raise Artic3dError(f"{folder} holds no {'masks' if masks else 'photos'} ({formats}){only}")
    return paths, others


def _other_than_photo(path: Path) -> str | None:
    if path.is_dir():
        return "a link to a folder" if path.is_symlink() else "a run" if is_run(path) else None
    if not path.is_file():
        return "a broken link" if path.is_symlink() else "not a file"
    if path.suffix.lower() not in SUFFIXES:
        kind = (mimetypes.guess_file_type(path)[0] or "").partition("/")[0]
        return {"video": "a video", "image": "a format that is not read"}.get(kind, "not a photo")
    return OURS if _is_ours(path) else None


def _is_ours(path: Path) -> bool:
    comment, exported = comment_of(path), path.name.endswith(".texture.jpg") or path.suffix.lower() == ".gif"
    # The demo's photos are sealed as exports are.
    return OF_A_RUN in comment or bool(exported and SEAL.search(comment))


def described(others: dict[str, str]) -> str:
    """The most telling first."""
    return listed([f"{name} ({what})" for name, what in sorted(others.items(), key=lambda e: e[1] == "not a photo")])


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
    return as_photos(folder, find_images(folder)[0])


def new_photos(paths: list[Path], ids: list[str], digests: set[str]) -> list[Photo]:
    """From files and folders, but for those with these digests. An id that is taken gets a number."""
    known, taken, photos = set(digests), {id.casefold() for id in ids}, []
    for path in paths:
        if not path.exists():
            raise Artic3dError(f"{path} does not exist")
        folder = path if path.is_dir() else path.parent
        images, others = find_images(path) if path.is_dir() else ([Path(path.name)], {})
        if path.is_file() and _is_ours(path):
            images, others = [], {name_of(Path(path.name)): OURS}
        if others:
            log.warning("passed over: %s", described(others))
        check_limits(folder, images)
        for photo in as_photos(folder, images):
            if (content := file_digest(photo.path)) in known:
                log.info("%s is in the run already", photo.name)
                continue
            options = [photo.id, *(f"{photo.id}-{n + 2}" for n in range(len(taken)))]
            id = next(option for option in options if option.casefold() not in taken)
            known.add(content)
            taken.add(id.casefold())
            photos.append(replace(photo, id=id))
    return photos


def named(photos: list[Photo], name: str) -> Photo:
    """The photo that a user means by an id, a file name or a path."""
    matches = [p for p in photos if name in (p.id, p.name) or p.path.resolve() == Path(name).resolve()]
    matches = matches or [p for p in photos if folded(name) in map(folded, (p.name, p.path.name, p.path.stem))]
    if not matches:
        raise Artic3dError(f"no photo is called {name!r}")
    if len(matches) > 1:
        raise Artic3dError(f"{name!r} could mean any of {', '.join(p.name for p in matches)}")
    return matches[0]
