"""An ensemble: its photos, its species' name, and all that the user says about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from artic3d.data.corrections import CORRECTIONS, Correction, is_yes
from artic3d.data.names import SUFFIXES, folded
from artic3d.data.photos import Photo
from artic3d.inputs.folders import as_photos, check_limits, described, find_copies, find_images, name_of, named
from artic3d.inputs.footage import check_length, decode, in_order, is_video
from artic3d.inputs.hints import check_box, with_boxes, with_keypoints, with_masks
from artic3d.model.body_plans import PLANS
from artic3d.model.skeleton import read_skeleton
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import listed, log
from artic3d.runtime.yaml_files import lowered, read_yaml

PATH_KEYS = ("photos", "masks", "skeleton", "species")
FILE_LISTS = ("boxes", "keypoints", "annotations")
KEYS: dict[str, Any] = {
    **dict.fromkeys((*PATH_KEYS, "name", "reference", "body_plan", "protocol", "individual", "sequence"), str),
    **dict.fromkeys((*FILE_LISTS, "only"), list | str),
    "corrections": dict,
}


@dataclass(frozen=True)
class Ensemble:
    title: str  # for people and for folder names
    name: str | None  # the species, if the user gave it
    given: list[Photo]  # with their hints, and before any correction
    copies: dict[str, str]  # the name of each file that repeats a photo, and that photo's
    passed_over: dict[str, str]  # what each other thing in the folder is, by its name
    corrections: dict[str, Correction]  # by id
    skeleton_file: Path | None = None
    reference: str | None = None  # a photo's id
    body_plan: str | None = None
    species_file: Path | None = None
    individual: bool = False
    times: dict[str, float] | None = None  # of a sequence's frames in seconds, by id

    @property
    def photos(self) -> list[Photo]:
        rows = [(photo, self.corrections[photo.id]) for photo in self.given]
        return [replace(photo, box=wanted.box or photo.box) for photo, wanted in rows if not wanted.leave_out]


def describe(source: Path) -> dict[str, Any]:
    """What an ensemble's YAML says, with its paths made relative to here. A folder is an ensemble of its photos."""
    if source.suffix.lower() not in (".yaml", ".yml") or source.is_dir():
        return {"photos": source}
    entries = {
        key: value
        for key, value in lowered(read_yaml(source, text=True), source).items()
        if value not in ("", "null", "~")
    }
    if unknown := set(entries) - set(KEYS):
        raise Artic3dError(f"{source}: unknown key {unknown.pop()}; the keys are {', '.join(KEYS)}")
    if "photos" not in entries:
        raise Artic3dError(f"{source}: `photos` must name the folder of photos")
    for key, value in entries.items():
        if not isinstance(value, KEYS[key]) or (isinstance(value, list) and not all(isinstance(v, str) for v in value)):
            raise Artic3dError(f"{source}: `{key}` must be {'a map of photos' if key == 'corrections' else 'text'}")
    for key in entries.keys() & {*PATH_KEYS, *FILE_LISTS}:
        paths = [source.parent / path.expanduser() for path in as_paths(entries[key])]
        entries[key] = paths if key in FILE_LISTS else paths[0]
    return entries


def as_paths(value: str | Path | Sequence[str | Path]) -> list[Path]:
    return [Path(item) for item in ([value] if isinstance(value, str | Path) else value)]


def _only(photos: list[Path], choice: str | list[str], source: Path) -> list[Path]:
    """The photos that match a list of patterns, or those that a text file lists, one a line."""
    if isinstance(choice, str):
        try:
            lines = (source.parent / choice).read_text("utf-8-sig").splitlines()
        except (OSError, UnicodeError) as error:
            raise Artic3dError(f"{source}: only: {choice}: {getattr(error, 'strerror', None) or error}") from error
        wanted = {folded(line.strip().replace("\\", "/")).removeprefix("./") for line in lines if line.strip()}
        names = {p: {folded(n) for n in (p.as_posix(), p.with_suffix("").as_posix(), p.name, p.stem)} for p in photos}
        kept = [photo for photo in photos if names[photo] & wanted]
        if missing := wanted.difference(*names.values()):
            log.warning("%s lists photos that are not there: %s", choice, ", ".join(sorted(missing)))
    else:
        kept = [
            photo for photo in photos if any(fnmatch(folded(photo.as_posix()), folded(pattern)) for pattern in choice)
        ]
    if not kept:
        raise Artic3dError(f"{source}: `only` leaves no photo")
    return kept


def title_of(source: Path, entries: dict[str, Any]) -> str:
    place = source.resolve()
    return entries.get("name") or (
        place.stem if place.is_file() else place.parent.name if place.name == "photos" else place.name
    )


def load_ensemble(
    source: Path, out: Path | None = None, scratch: Path | None = None, fps: float = 1, **options: Any
) -> Ensemble:
    """Options that are not None take the place of the YAML's keys. `out` is its run, which may lie among the photos.

    A video's frames are written into the `scratch` folder. Those of a folder come at `fps`.
    """
    entries = describe(source) | {key: value for key, value in options.items() if value is not None}
    home, masks = entries["photos"], Path(entries["masks"]) if "masks" in entries else None
    sequence = is_video(home) or is_yes(entries.get("sequence", False), "sequence")
    if "species" in entries and (
        other := next((k for k in ("skeleton", "reference", "body_plan") if k in entries), None)
    ):
        raise Artic3dError(f"a species and a {other.replace('_', ' ')} both say which skeleton to use; give one")
    stamps: list[float] = []
    if scratch and is_video(home):
        home, stamps = scratch, decode(home, scratch)
    if home.is_file() and home.suffix.lower() in SUFFIXES:
        home, paths, others = home.parent, [Path(home.name)], dict[str, str]()
    else:
        paths, others = find_images(home, without=masks)
    paths = in_order(paths) if sequence else paths
    stamps_of = dict(zip(map(name_of, paths), stamps or [n / fps for n in range(len(paths))]))
    files = [path for key in (*FILE_LISTS, "skeleton") for path in as_paths(entries.get(key, []))]
    known = {path.resolve() for path in (source, out or source, *files)}
    others = {} if "only" in entries else {n: what for n, what in others.items() if (home / n).resolve() not in known}
    if others:
        log.warning("passed over: %s", described(others))
    paths = _only(paths, entries["only"], source) if "only" in entries else paths
    if sequence:
        check_length(entries["photos"], len(paths))
    check_limits(home, paths)
    if copies := {} if sequence else find_copies(home, paths):
        copies = _unwanted(copies, as_photos(home, paths), entries)
    given = photos = _hinted(as_photos(home, [path for path in paths if name_of(path) not in copies]), entries)

    corrections = {photo.id: Correction() for photo in photos}
    for key, changes in entries.get("corrections", {}).items():
        try:
            corrections[named(photos, key).id] = _correction(changes)
        except Artic3dError as error:
            raise Artic3dError(f"{source}, corrections, {key}: {error}") from error
    ensemble = Ensemble(title_of(source, entries), entries.get("name"), given, copies, others, corrections)
    photos = ensemble.photos
    for photo in photos:
        check_box(photo)
    for key, hint in (("masks", "mask"), ("boxes", "box")):
        if key in entries and (missing := [photo.name for photo in photos if getattr(photo, hint) is None]):
            log.warning("no %s was given for %s", hint, listed(missing, 100))

    if "keypoints" in entries:
        log.info("%d of the %d photos have keypoints", sum(bool(photo.keypoints) for photo in photos), len(photos))

    file = Path(entries["skeleton"]) if "skeleton" in entries else None
    reference = named(photos, str(entries["reference"])).id if "reference" in entries else None
    if file:
        read_skeleton(file)  # a wrong one is refused before the long work
    plan = str(entries["body_plan"]).strip().lower() if "body_plan" in entries else None
    if plan is not None and plan not in PLANS:
        raise Artic3dError(f"the body plan must be one of {', '.join(PLANS)}, not {entries['body_plan']!r}")
    if plan and (file or reference):
        raise Artic3dError(
            f"a body plan and a {'skeleton' if file else 'reference'} both say which skeleton to use; give one"
        )
    if sequence and any(correction.swap_legs for correction in corrections.values()):
        raise Artic3dError(
            f"{source}: a frame's legs follow its neighbours', so place them with `joints`, not swap_legs"
        )
    return replace(
        ensemble,
        skeleton_file=file,
        reference=reference,
        body_plan=plan,
        species_file=Path(entries["species"]) if "species" in entries else None,
        individual=sequence or is_yes(entries.get("individual", False), "individual"),
        times={photo.id: stamps_of[photo.name] for photo in given} if sequence else None,
    )


def _hinted(photos: list[Photo], entries: dict[str, Any]) -> list[Photo]:
    name = entries.get("name")
    photos = with_masks(photos, Path(entries["masks"]), name) if "masks" in entries else photos
    for key, give in (("boxes", with_boxes), ("keypoints", with_keypoints)):
        photos = give(photos, as_paths(entries[key]), name, entries.get("protocol")) if key in entries else photos
    return photos


def _unwanted(copies: dict[str, str], photos: list[Photo], entries: dict[str, Any]) -> dict[str, str]:
    """A copy with hints or corrections of its own is how a user asks for a second animal of one photo."""
    hints = {photo.name: (photo.box, photo.mask, photo.keypoints) for photo in _hinted(photos, entries)}
    spoken_of = {folded(key) for key in [*entries.get("corrections", {}), str(entries.get("reference"))]}
    return {
        name: original
        for name, original in copies.items()
        if hints[name] in ((None, None, ()), hints[original])
        and spoken_of.isdisjoint({folded(name), folded(name.rpartition(".")[0])})
    }


def _correction(changes: Any) -> Correction:
    if not isinstance(changes, dict):
        raise Artic3dError(f"the corrections are {', '.join(CORRECTIONS)}")
    return Correction().changed(lowered(changes, "its entry"))
