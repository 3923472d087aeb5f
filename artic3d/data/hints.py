"""What users may tell the fit about single photos: boxes and masks."""

import json
import math
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from artic3d.data.photos import Box, Photo, find_photos, read_image, upright_size
from artic3d.errors import Artic3dError, first_line
from artic3d.progress import log


def parse_box(values: Any, place: str) -> Box:
    """From COCO's [x, y, width, height]."""
    try:
        x, y, width, height = map(float, values if isinstance(values, list) else [])
    except (TypeError, ValueError) as error:
        raise Artic3dError(f"{place}: a box is [x, y, width, height], not {values}") from error
    if min(width, height) <= 0 or not math.isfinite(x + y + width + height):
        raise Artic3dError(f"{place}: the box {values} has no area")
    return x, y, x + width, y + height


def with_boxes(photos: list[Photo], path: Path) -> list[Photo]:
    """Give photos their boxes from a COCO file. Of several animals in a photo, the largest is taken."""
    try:
        coco = json.loads(path.read_bytes())
        names = {image["id"]: PureWindowsPath(image["file_name"]).as_posix() for image in coco["images"]}
        notes = [(names[note["image_id"]], note["bbox"]) for note in coco["annotations"] if not note.get("iscrowd")]
    except OSError as error:
        raise Artic3dError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
        raise Artic3dError(f"{path} is not a COCO file: {cause}") from error
    boxes = [(name, parse_box(values, f"{path}, {name}")) for name, values in notes]
    largest = dict(sorted(boxes, key=lambda item: (item[1][2] - item[1][0]) * (item[1][3] - item[1][1])))
    found = match_names(photos, list(largest), f"box in {path}")
    return [replace(photo, box=largest[found[photo]]) if photo in found else photo for photo in photos]


def with_masks(photos: list[Photo], folder: Path) -> list[Photo]:
    """Give photos the masks of the same name, in any image format."""
    found = match_names(photos, [mask.name for mask in find_photos(folder)], f"mask in {folder}")
    return [replace(photo, mask=folder / found[photo]) if photo in found else photo for photo in photos]


def match_names(photos: list[Photo], names: list[str], what: str) -> dict[Photo, str]:
    """Pair photos with file names from elsewhere: by path, else by a file name or stem that leaves no doubt."""
    found: dict[Photo, str] = {}
    keys = (str, lambda name: name.rpartition(".")[0], lambda name: Path(name).name, lambda name: Path(name).stem)
    for key in keys:
        groups: dict[str, tuple[list[Photo], list[str]]] = {}
        for photo in photos:
            groups.setdefault(key(photo.name).casefold(), ([], []))[0].append(photo)
        for name in names:
            groups.setdefault(key(name).casefold(), ([], []))[1].append(name)
        found = {ours[0]: theirs[0] for ours, theirs in groups.values() if len(ours) == len(theirs) == 1} | found
    if not found:
        raise Artic3dError(f"no {what} has the name of any photo")
    if missing := [photo.name for photo in photos if photo not in found]:
        log.warning("no %s for %s", what, ", ".join(missing))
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
    if photo.mask is None and photo.path.suffix.lower() in (".jpg", ".jpeg"):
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
