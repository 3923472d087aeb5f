"""The demo's ensemble: photos, with their true masks, keypoints and meshes."""

import io
import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from artic3d.geometry.crops import box_of
from artic3d.geometry.sampling import farthest_first
from artic3d.model.rig import Rig
from artic3d.render.raster import Raster
from artic3d.render.shading import as_bytes
from artic3d.runtime.files import check_ours, encode, write, write_export
from artic3d.runtime.progress import track
from artic3d.synthetic.creature import Breed, build, coat
from artic3d.synthetic.scene import Shot, photograph
from artic3d.texture.atlas import Atlas

SIZE = (560, 560)
KEYPOINTS, KEYPOINT_DEPTH = 24, 4.0  # pixels behind the surface, at which one still counts as visible
TEXTURE_SIZE = 768
TOWARDS_THE_FRONT, USUAL_SWING, RARE_SWING = 0.15, 0.5, 0.7  # radians from a side view
DESCRIPTION = "name: giraffe\nphotos: photos\nannotations: truth.json\n"


def shots(rig: Rig, breed: Breed, count: int, seed: int, size: tuple[int, int] = SIZE) -> Iterator[Shot]:
    """From both sides in turn, and mostly side-on, as people photograph animals."""
    atlas = Atlas(rig.surface, TEXTURE_SIZE)
    for n in range(count):
        # The coat draws a number a vertex, and their count depends on the CPU's rounding. The scene must not.
        random, pattern = np.random.default_rng([seed, n]), np.random.default_rng([seed, n, 1])
        swing = 2 * ((0.5 + 0.618 * n) % 1) - 1
        azimuth = (-1) ** n * (math.pi / 2 - TOWARDS_THE_FRONT + USUAL_SWING * swing + RARE_SWING * swing**3)
        yield photograph(rig, coat(rig, atlas, breed, pattern), azimuth, size, random)


def photo_path(folder: Path, n: int) -> Path:
    return folder / "photos" / f"{n:02d}.jpg"


def write_demo(folder: Path, count: int, seed: int) -> Path:
    """Returns the ensemble's YAML. `truth.json` is COCO; `meshes/` are in the frame of the npz export."""
    rig = build(Breed())
    marked = farthest_first(rig.vertices.numpy(), KEYPOINTS)
    faces, length = rig.surface.faces, float(np.ptp(rig.vertices.numpy(), axis=0).max())
    images, notes = [], []
    for n, shot in enumerate(track(shots(rig, Breed(), count, seed), "Demo photos", count)):
        write_export(photo_path(folder, n), encode(as_bytes(shot.image), as_photo=True))
        true = shot.camera.with_depth(shot.vertices).numpy()
        np.savez(buffer := io.BytesIO(), vertices=true, faces=faces.numpy(), length=length * float(shot.camera.scale))
        write(folder / "meshes" / f"{n:02d}.npz", buffer.getvalue())

        pixels = shot.camera.pixels(shot.vertices)[None]
        visible = Raster.of(pixels, faces, *SIZE[::-1]).visible(pixels[:, marked], KEYPOINT_DEPTH)[0]
        left, top, right, bottom = box_of(shot.mask.numpy(), SIZE)
        changes = np.flatnonzero(np.diff(shot.mask.T.flatten().numpy(), prepend=False))
        images.append({"id": n, "file_name": f"{n:02d}.jpg", "width": SIZE[0], "height": SIZE[1]})
        notes.append(
            {
                "id": n,
                "image_id": n,
                "category_id": 1,
                "bbox": [left, top, right - left, bottom - top],
                "keypoints": torch.cat([pixels[0, marked, :2], 2.0 * visible[:, None]], 1).flatten().tolist(),
                "segmentation": {"size": SIZE[::-1], "counts": np.diff([0, *changes, shot.mask.numel()]).tolist()},
            }
        )
    category = {"id": 1, "name": "giraffe", "keypoints": [f"vertex_{vertex}" for vertex in marked]}
    truth = folder / "truth.json"
    for n in range(count, len(json.loads(truth.read_bytes())["images"]) if truth.exists() else 0):  # of a larger demo
        check_ours(photo_path(folder, n))
        (photo_path(folder, n)).unlink(missing_ok=True)
        (folder / "meshes" / f"{n:02d}.npz").unlink(missing_ok=True)
    write(truth, json.dumps({"images": images, "annotations": notes, "categories": [category]}))
    described = folder / "giraffe.yaml"  # it may hold the user's corrections
    return described if described.exists() else write(described, DESCRIPTION)
