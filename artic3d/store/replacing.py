"""What a fit may replace without being told to."""

from pathlib import Path

from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import counted
from artic3d.store import layout
from artic3d.store.manifest import Manifest


def is_own_skeleton(home: Path, file: Path | None) -> bool:
    return bool(file and file.resolve() == (home / layout.SKELETON).resolve())


def check_replaceable(
    home: Path, run: Manifest, edited: list[str], digests: set[str], skeleton_file: Path | None, refining: bool
) -> None:
    """Refuse to lose a run of other photos than those with these digests, what was added to it, or a user's edits."""
    before, instead = {photo.sha256 for photo in run.photos}, "choose another --out, or pass --overwrite"
    if 2 * len(before & digests) < len(before):
        raise Artic3dError(f"{home} holds a run of other photos; {instead}")
    if added := {photo.sha256 for photo in run.photos if photo.added} - digests:
        raise Artic3dError(f"{home} holds {counted(len(added), 'added photo')}; {instead}")
    if any(photo.is_refined for photo in run.photos) and not (refining and run.request):
        raise Artic3dError(f"{home} holds refined animals; {instead}")
    edited = edited + [layout.SKELETON] * (run.edited_skeleton and (home / layout.SKELETON).is_file())
    check_unedited(
        home, [name for name in edited if name != layout.SKELETON or not is_own_skeleton(home, skeleton_file)]
    )


def check_unedited(home: Path, edited: list[str]) -> None:
    if edited:
        path = home / edited[0]
        use = f"pass it with --skeleton {path}, " if edited[0] == layout.SKELETON else ""
        raise Artic3dError(f"{path} was changed after the fit wrote it; {use}move it away, or fit with --overwrite")
