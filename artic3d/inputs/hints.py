"""What users may tell the fit about single photos: boxes, masks and keypoints."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from artic3d.data.images import upright_size
from artic3d.data.names import match_names
from artic3d.data.photos import Photo
from artic3d.inputs.folders import find_images, name_of
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.progress import listed, log

LASSIE_MARGIN = 1.5  # of the keypoints' box


def with_boxes(photos: list[Photo], paths: list[Path], species: str | None, protocol: str | None) -> list[Photo]:
    """Give photos their boxes from annotation files. Where those hold only keypoints, the box is the papers' crop."""
    from artic3d.geometry.crops import Crop
    from artic3d.inputs.annotations import annotations_of, on_photos  # these import torch, and the limits come first

    notes = annotations_of(photos, paths, species, protocol, "box")
    usable = {photo: replace(note, outline=None) for photo, note in notes.items() if _is_readable(photo)}
    boxes = {}
    for photo, note in on_photos(usable).items():
        if note.box:
            boxes[photo] = note.box
        elif len(note.keypoints) > 1 and note.size:
            crop = Crop.around(note.keypoint_box(), note.size, LASSIE_MARGIN)
            boxes[photo] = crop.left, crop.top, crop.left + crop.side, crop.top + crop.side
    if usable and not boxes:
        raise Artic3dError(f"{listed(list(map(str, paths)))} gives no photo a box")
    return [replace(photo, box=boxes.get(photo)) for photo in photos]


def with_keypoints(photos: list[Photo], paths: list[Path], species: str | None, protocol: str | None) -> list[Photo]:
    from artic3d.inputs.annotations import OVERHANG, annotations_of, on_photos

    notes, files = annotations_of(photos, paths, species, protocol, "keypoint"), listed(list(map(str, paths)))
    notes = on_photos({p: replace(note, outline=None) for p, note in notes.items() if _is_readable(p)})
    notes = {photo: note for photo, note in notes.items() if note.keypoints}
    if max(Counter(name for note in notes.values() for name in note.keypoints).values(), default=0) < 2:
        raise Artic3dError(f"{files}: no keypoint is labelled in two of the photos, so none can be placed")
    if all(max(note.keypoint_box()) <= 2 for note in notes.values()):
        raise Artic3dError(f"{files}: the keypoints are fractions of the photos; export them in pixels")
    for photo, note in notes.items():
        width, height = upright_size(photo.path)
        outside = [x > OVERHANG * width or y > OVERHANG * height for x, y in note.keypoints.values()]
        if 2 * sum(outside) > len(outside):
            raise Artic3dError(f"{files}: the keypoints of {photo.name} lie outside its {width} x {height} pixels")
    points = {photo: tuple((name, *xy) for name, xy in sorted(note.keypoints.items())) for photo, note in notes.items()}
    return [replace(photo, keypoints=points.get(photo, ())) for photo in photos]


def with_masks(photos: list[Photo], folder: Path, species: str | None) -> list[Photo]:
    """Give photos the masks of the same name, in any image format."""
    from artic3d.data.masks import read_masks

    own = {photo.path.resolve() for photo in photos}
    files = {name_of(p): folder / p for p in find_images(folder, masks=True)[0] if (folder / p).resolve() not in own}
    found = match_names([photo.name for photo in photos], list(files))
    if not found:
        raise Artic3dError(f"no mask in {folder} has the name of any photo")
    if len(found) < len(photos) and (spare := [name for name in files if name not in found.values()]):
        log.warning("no photo has the name of these masks: %s", listed(spare))
    masks = read_masks({p: files[found[p.name]] for p in photos if p.name in found and _is_readable(p)}, species)
    return [replace(photo, mask=masks.get(photo)) for photo in photos]


def check_box(photo: Photo) -> None:
    """Refuse a box that cannot belong to the photo, before any long work."""
    if photo.box and _is_readable(photo):
        width, height = upright_size(photo.path)
        if photo.box[0] >= width or photo.box[1] >= height or min(photo.box[2:]) <= 0:
            raise Artic3dError(f"the box of {photo.name} lies outside its {width} x {height} pixels")
        if max(photo.box[2] - photo.box[0], photo.box[3] - photo.box[1]) <= 1:
            raise Artic3dError(f"the box of {photo.name} is in fractions of the photo; give it in pixels")


def _is_readable(photo: Photo) -> bool:
    """Perception names a photo that is not, and skips it."""
    return not isinstance(caught(Artic3dError, upright_size, [photo.path]), Artic3dError)
