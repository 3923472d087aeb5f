"""Changing a run folder so that nothing is lost, whenever that is interrupted."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import PARTIAL, write
from artic3d.runtime.progress import log
from artic3d.store import layout
from artic3d.store.damage import check_inside, restore_manifest
from artic3d.store.manifest import Manifest, parse_manifest


@contextmanager
def claimed(home: Path, repair: bool = False) -> Iterator[None]:
    """Lock the folder, which must be new, empty or a run's. With `repair`, a damaged manifest is no obstacle."""
    ours = layout.is_claimed(home)
    if home.exists() and not ours and (home.is_file() or any(home.glob("[!.]*"))):
        raise Artic3dError(f"{home} holds other files; choose a new or empty folder for the run")
    home.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(home / layout.LOCK).acquire(blocking=False)
    except Timeout as error:
        raise Artic3dError(f"another process is writing to {home}") from error
    with lock:
        check_inside(home, [f"{layout.DRAFT}/"])
        for leftover in home.glob(f"{PARTIAL}*"):
            leftover.unlink()
        _move_in(home)
        if not ours:
            write(home / layout.MANIFEST, Manifest.new().to_json())
        if repair:
            restore_manifest(home)
        yield


def finish_interrupted(home: Path) -> None:
    if _journal(home).exists():
        with claimed(home):
            log.info("finished an interrupted change to %s", home)


def commit(home: Path, before: Manifest, after: Manifest, moves: list[str], keep_draft: bool) -> None:
    """Move these files in from the draft. Files that only the last run had go; those that no fit wrote stay."""
    if taken := [name for name in moves if name not in before.files and (home / name).exists()]:
        raise Artic3dError(f"{home / taken[0]} is in the way; move it, and the same command goes on")
    names = list(before.files | after.files)
    write(_journal(home), json.dumps({"files": names, "moves": moves, "manifest": after.fields(), "keep": keep_draft}))
    _move_in(home)


def _journal(home: Path) -> Path:
    return home / layout.DRAFT / layout.JOURNAL


def _move_in(home: Path) -> None:
    """Carry out the journal, if there is one. If that is interrupted, it can be carried out again."""
    path, draft = _journal(home), home / layout.DRAFT
    try:
        journal = json.loads(path.read_bytes())
        manifest, names, moves = parse_manifest(journal["manifest"], path), journal["files"], set(journal["moves"])
    except FileNotFoundError:
        return
    except ValueError, KeyError, TypeError:  # whatever it left half done is found as damage
        path.unlink()
        return
    if outside := [name for name in names if not layout.is_inside(name)]:
        raise Artic3dError(f"{path} names {outside[0]}, which is outside the run")
    check_inside(home, list(names))
    write(home / layout.MANIFEST, Manifest.new().to_json())  # until the end, it is neither run
    for name in names:
        if name not in manifest.files:
            (home / name).unlink(missing_ok=True)
        elif name in moves and (draft / name).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(home / name)
    write(home / layout.MANIFEST, json.dumps(journal["manifest"], indent=1))
    path.unlink()
    if not (journal.get("keep") and (draft / layout.PROGRESS).exists()):
        shutil.rmtree(draft)
