"""A reduced copy of each whole photo, from which its animal can be corrected without the original."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from artic3d.data.images import focal_length, read_rgb, upright_size
from artic3d.data.photos import Photo
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import encode
from artic3d.runtime.workers import shared_map
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.manifest import SceneRecord
from artic3d.store.run import Run, decoded
from artic3d.workflows.step import step

LONGEST_SIDE, QUALITY, STAND_IN_QUALITY = 1600, 88, 96


@step("copies of the photos", Run)
def keep_scenes(draft: Draft, photos: list[Photo], earlier: Run | None = None) -> None:
    """They hold pixels alone: no place, time or camera."""
    scenes = dict(earlier.manifest.scenes) if earlier else {}
    for photo, copy in zip(photos, shared_map(_reduced, photos, "Copies"), strict=True):
        if copy:
            size, focal = upright_size(photo.path), focal_length(photo.path)
            scenes[photo.id] = SceneRecord(photo.name, draft.digests[photo.path], *size, focal)
            draft.put({layout.scene(photo.id): copy})
    draft.manifest.scenes = scenes


def _reduced(photo: Photo) -> bytes | None:
    try:
        image = read_rgb(photo.path, max(max(upright_size(photo.path)) / LONGEST_SIDE, 1))
    except Artic3dError:  # perception has named it
        return None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return encode(torch.tensor(np.asarray(image)), quality=QUALITY)


def scene_of(run: Run, id: str) -> SceneRecord:
    if id in run.manifest.scenes:
        return run.manifest.scenes[id]
    if id not in run.ids:
        cause = run.skipped.get(id, "the ensemble's YAML leaves it out")
        raise Artic3dError(f"{run.folder} keeps no copy of {run.manifest.absent[id]}: {cause}")
    photo = run.manifest.photos[run.index(id)]  # before format 5, a run kept only the crop
    return SceneRecord(photo.file, photo.sha256, photo.crop.width, photo.crop.height)


def stand_in(run: Run, id: str, folder: Path) -> Photo:
    """A file of the photo's own size, written into the folder: the copy, with the sharper crop laid over it."""
    scene, window = scene_of(run, id), None
    image = Image.new("RGB", (scene.width, scene.height), "grey")
    if has_copy := layout.scene(id) in run.manifest.files:
        image = Image.fromarray(decoded(run.snapshot.read(layout.scene(id))).numpy()).resize(image.size)
    if id in run.ids:
        crop, sharp = run.animals[run.index(id)].crop, Image.fromarray(run.photo(run.index(id)).numpy())
        zoom, window = sharp.width / crop.side, crop.window
        if not has_copy or min(zoom, 1) > LONGEST_SIDE / max(image.size):
            corner = np.ceil([crop.left, crop.top])
            side, (x, y) = int(crop.side) - 1, (corner - (crop.left, crop.top)) * zoom
            inside = sharp.resize((side, side), box=(x, y, x + side * zoom, y + side * zoom))
            image.paste(inside, tuple(corner.astype(int).tolist()))
    image.save(path := folder / "photo.jpg", quality=STAND_IN_QUALITY, subsampling=0)
    return Photo(id, path, scene.file, window=window, focal=scene.focal)
