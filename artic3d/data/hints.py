"""What users may tell the fit about single photos: boxes and masks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from artic3d.data.images import opened, read_image, upright_size
from artic3d.data.photos import Photo, find_images, folded
from artic3d.errors import Artic3dError


def with_boxes(photos: list[Photo], paths: list[Path], species: str | None) -> list[Photo]:
    """Give photos their boxes from annotation files. Where those hold only keypoints, the box is the papers' crop."""
    from artic3d.data.annotations import read_annotations  # these import torch and SciPy, and the limits come first
    from artic3d.data.crops import Crop

    notes = read_annotations(paths, {photo.path.stem for photo in photos}, species)
    found = match_names(photos, list(notes), f"box in {', '.join(map(str, paths))}")

    def boxed(photo: Photo) -> Photo:
        try:
            size = upright_size(photo.path)
        except Artic3dError:
            return photo  # perception names it and skips it
        note = notes[found[photo]].in_pixels(size)
        if note.box or len(note.keypoints) < 2:
            return replace(photo, box=note.box)
        crop = Crop.around(note.keypoint_box(), size, 1.5)
        return replace(photo, box=(crop.left, crop.top, crop.left + crop.side, crop.top + crop.side))

    return [boxed(photo) if photo in found else photo for photo in photos]


def with_masks(photos: list[Photo], folder: Path) -> list[Photo]:
    """Give photos the masks of the same name, in any image format."""
    found = match_names(photos, [path.as_posix() for path in find_images(folder)], f"mask in {folder}")
    return [replace(photo, mask=folder / found[photo]) if photo in found else photo for photo in photos]


def match_names(photos: list[Photo], names: list[str], what: str) -> dict[Photo, str]:
    """Pair photos with file names from elsewhere: by path, else by a file name or stem that leaves no doubt."""
    found: dict[Photo, str] = {}
    keys = (str, lambda name: name.rpartition(".")[0], lambda name: Path(name).name, lambda name: Path(name).stem)
    for key in keys:
        groups: dict[str, tuple[list[Photo], list[str]]] = {}
        for photo in photos:
            groups.setdefault(folded(key(photo.name)), ([], []))[0].append(photo)
        for name in names:
            groups.setdefault(folded(key(name)), ([], []))[1].append(name)
        found = {ours[0]: theirs[0] for ours, theirs in groups.values() if len(ours) == len(theirs) == 1} | found
    if not found:
        raise Artic3dError(f"no {what} has the name of any photo")
    return found


def check_hints(photo: Photo) -> None:
    """Refuse hints that cannot belong to the photo, before any long work."""
    try:
        width, height = upright_size(photo.path)
    except Artic3dError:
        return  # perception names it and skips it
    if photo.box and (photo.box[0] >= width or photo.box[1] >= height or min(photo.box[2:]) <= 0):
        raise Artic3dError(f"the box of {photo.name} lies outside its {width} x {height} pixels")
    if photo.mask:
        across, down = upright_size(photo.mask)
        if abs(across / down * height / width - 1) > 0.02:
            raise Artic3dError(f"mask {photo.mask} is {across} x {down}, but its photo is {width} x {height}")
        given_mask(photo)


def given_mask(photo: Photo) -> Image.Image | None:
    """The user's mask, or the alpha of a cut-out: 255 on the animal, 0 elsewhere."""
    with opened(photo.mask or photo.path) as header:
        if photo.mask is None and not header.has_transparency_data:
            return None
    image = read_image(photo.mask or photo.path)
    alpha = np.asarray(image.convert("RGBA").getchannel("A")) > 127 if image.has_transparency_data else None
    if alpha is not None and 0 < alpha.mean() < 0.9:
        return Image.fromarray(alpha).convert("L")
    if photo.mask is None:
        return None
    values = np.atleast_3d(np.asarray(image if image.mode in ("I", "I;16", "F") else image.convert("RGB"))).max(2)
    if not values.any():
        raise Artic3dError(f"mask {photo.mask} is empty")
    return Image.fromarray(values > values.max() / 2).convert("L")
