"""Which of the things that a file labels is each photo's animal, and where on the upright photo it lies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from artic3d.data.images import has_shape, upright_size, upright_turn
from artic3d.data.names import folded, match_names
from artic3d.data.photos import Photo
from artic3d.inputs.annotation import Annotation
from artic3d.inputs.annotation_files import read_files
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import listed

PEOPLE = "person people human rider man woman child pedestrian"
OVERHANG = 1.02  # how far past its picture a box may reach by rounding


def read_annotations(
    paths: Sequence[Path], species: str | None = None, protocol: str | None = None
) -> dict[str, Annotation]:
    """The animal of every photo that the files name."""
    return _main_animals(_by_name(read_files(paths)), species, protocol, paths)


def annotations_of(
    photos: list[Photo], paths: Sequence[Path], species: str | None, protocol: str | None, what: str
) -> dict[Photo, Annotation]:
    """The animal of each of these photos that has one."""
    groups = _by_name(read_files(paths, {photo.path.stem for photo in photos}))
    found = match_names([photo.name for photo in photos], list(groups))
    notes = _main_animals({name: groups[name] for name in found.values()}, species, protocol, paths)
    if not notes:
        raise Artic3dError(f"no {what} in {listed(list(map(str, paths)))} has the name of any photo")
    return {photo: notes[found[photo.name]] for photo in photos if found.get(photo.name) in notes}


def on_photos(notes: dict[Photo, Annotation]) -> dict[Photo, Annotation]:
    """In pixels of the upright photos.

    Some tools ignore EXIF rotations. A photo on its side shows that, by the size that the file gives it or by where
    its box lies, and then the same holds for those that are upside down.
    """
    sizes = {photo: upright_size(photo.path) for photo in notes}
    turns = {photo: upright_turn(photo.path) for photo in notes}
    stored = {photo: size[::-1] if turns[photo].swaps_sides else size for photo, size in sizes.items()}
    sideways = {photo: notes[photo] for photo in notes if not has_shape(stored[photo], sizes[photo])}

    def fits(note: Annotation, size: tuple[int, int]) -> bool:
        return note.in_percent or all(end <= OVERHANG * side for end, side in zip(note.extent[2:], size))

    def votes_stored(photo: Photo, note: Annotation) -> int:
        if note.size and has_shape(note.size, stored[photo]):
            # A server may note the stored size, while its page shows the photo upright.
            return 1 if fits(note, note.size) or not fits(note, note.size[::-1]) else -len(notes)
        return -1 if note.size else fits(note, stored[photo]) - fits(note, sizes[photo])

    as_stored = sum(votes_stored(*pair) for pair in sideways.items()) > 0

    def placed(photo: Photo, note: Annotation) -> Annotation:
        if photo in sideways and note.size:
            if has_shape(note.size, sizes[photo]):
                return note.in_pixels(sizes[photo])
            if not as_stored and has_shape(note.size, stored[photo]):
                return replace(note, size=note.size[::-1]).in_pixels(sizes[photo])
        return note.in_pixels(stored[photo]).turned(turns[photo]) if as_stored else note.in_pixels(sizes[photo])

    return {photo: placed(photo, note) for photo, note in notes.items()}


def _by_name(notes: Iterable[Annotation]) -> dict[str, list[Annotation]]:
    groups = defaultdict(list)
    for note in notes:
        groups[note.name].append(note)
    return groups


def _main_animals(
    groups: dict[str, list[Annotation]], species: str | None, protocol: str | None, paths: Sequence[Path]
) -> dict[str, Annotation]:
    """The largest of the species; or, where the file does not name it, of the kind that most photos have."""
    if protocol == "pascal":  # as the papers' code does, whatever that object is
        return {name: notes[0] for name, notes in groups.items() if notes[0].box}
    kinds = {kind: _words(kind) for kind in {note.kind for notes in groups.values() for note in notes}}
    name = _words(species or "")
    alike = {kind for kind, words in kinds.items() if words and name and (words <= name or name <= words)}
    wanted = {kind for kind in alike if kinds[kind] == name} or alike
    animals = wanted or {kind for kind, words in kinds.items() if not words or not words <= _words(PEOPLE)}
    groups = {
        photo: [n for n in notes if n.kind in animals and (n.box or n.keypoints)] for photo, notes in groups.items()
    }
    uses = Counter(kind for notes in groups.values() for kind in {note.kind for note in notes})

    def standing(note: Annotation) -> tuple[int, bool]:
        return (0, False) if wanted else (uses[note.kind], bool(note.keypoints))

    def main(notes: list[Annotation]) -> Annotation:
        best = [note for note in notes if standing(note) == max(map(standing, notes))]
        if not wanted and len(rivals := sorted({note.kind for note in best})) > 1:
            raise Artic3dError(
                f"{listed(list(map(str, paths)))} labels both {' and '.join(map(repr, rivals))} in {notes[0].name}; "
                "give the one that is meant as the species' name"
            )
        return max(best, key=lambda note: (not note.crowd, note.area))  # a brush tool calls everything a crowd

    return {photo: main(notes) for photo, notes in groups.items() if notes}


def _words(name: str) -> set[str]:
    """Alike in the singular and the plural."""
    return {word.removesuffix("s").removesuffix("e") for word in re.findall(r"[^\W_]+", folded(name))}
