"""The demo's ensemble: photos, with their true masks, keypoints and meshes."""

import io
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from artic3d.geometry.camera import Camera
from artic3d.geometry.crops import box_of
from artic3d.geometry.sampling import farthest_first
from artic3d.model.rig import Rig
from artic3d.perception.anatomy_probe import ANIMAL
from artic3d.render.raster import Raster
from artic3d.render.shading import as_bytes
from artic3d.runtime.files import check_ours, encode, write, write_export
from artic3d.runtime.progress import track
from artic3d.synthetic.creature import Breed, build, coat
from artic3d.synthetic.scene import Shot, photograph
from artic3d.synthetic.zoo.coats import tensor
from artic3d.synthetic.zoo.figure import Mesh
from artic3d.synthetic.zoo.specimens import BUILDERS, photograph_creature
from artic3d.synthetic.zoo.traits import draw_traits
from artic3d.texture.atlas import Atlas

SIZE = (560, 560)
KEYPOINTS, KEYPOINT_DEPTH = 24, 4.0  # pixels behind the surface, at which one still counts as visible
TEXTURE_SIZE = 768
TOWARDS_THE_FRONT, USUAL_SWING, RARE_SWING = 0.15, 0.5, 0.7  # radians from a side view
ANIMALS = {"giraffe": None, "bird": "wading", "fish": "cruising", "insect": "waisted"}  # each one's kind in the zoo
ALL_ROUND = [(k * math.pi / 3 + tilt, tilt) for k in range(6) for tilt in (-1.0, 0.0, 1.0)]  # azimuths and elevations
DESCRIPTION = "name: {}\nphotos: photos\nannotations: truth.json\n"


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


class Known(NamedTuple):
    """One photo, and the truth about it."""

    image: Tensor  # (H, W, 3) uint8
    mask: Tensor  # (H, W) bool
    keypoints: Tensor  # (KEYPOINTS, 3) in pixels, and whether each is visible
    mesh: dict[str, Any]  # as an npz export has it


def _visible(vertices: Tensor, faces: Tensor, camera: Camera) -> Tensor:
    """(V, 3): every vertex as a keypoint."""
    pixels = camera.pixels(vertices)[None]
    return torch.column_stack(
        [pixels[0, :, :2], Raster.of(pixels, faces, *SIZE[::-1]).visible(pixels, KEYPOINT_DEPTH)[0]]
    )


def _giraffes(count: int, seed: int) -> Iterator[Known]:
    rig = build(Breed())
    marked, faces = farthest_first(rig.vertices.numpy(), KEYPOINTS), rig.surface.faces
    for shot in shots(rig, Breed(), count, seed):
        mesh = _as_npz(shot.vertices, faces, shot.camera, rig.vertices.numpy())
        yield Known(as_bytes(shot.image), shot.mask, _visible(shot.vertices, faces, shot.camera)[marked], mesh)


def creatures(kind: str, count: int, seed: int) -> Iterator[Known]:
    """One creature of the zoo, in many scenes."""
    random = np.random.default_rng(seed)
    traits = draw_traits(random, kind, typical=True)
    figure = BUILDERS[traits.family](traits, random)
    rest = Mesh.join(figure.pieces).points
    marked = farthest_first(rest, KEYPOINTS)
    for n in range(count):
        made, mesh, camera = photograph_creature(figure, traits, SIZE[0], np.random.default_rng([seed, n]))
        points, faces = tensor(mesh.points), torch.tensor(mesh.faces)
        mask, keypoints = made.scene == ANIMAL, _visible(points, faces, camera)[marked]
        x, y = keypoints[:, :2].long().clamp(0, SIZE[0] - 1).T
        keypoints[:, 2] *= mask[y, x] | ~made.whole[y, x]
        yield Known(made.image, mask, keypoints, _as_npz(points, _outer_faces(points, faces), camera, rest))


def _outer_faces(points: Tensor, faces: Tensor) -> Tensor:
    """A creature's pieces overlap. What no camera can see is no part of its surface."""
    cameras = [Camera.framing(points, *view, SIZE) for view in ALL_ROUND]
    shown = Raster.of(torch.stack([camera.pixels(points) for camera in cameras]), faces, *SIZE).fragments.face
    return faces[shown[shown >= 0].unique()]


def _as_npz(points: Tensor, faces: Tensor, camera: Camera, rest: np.ndarray) -> dict[str, Any]:
    length = float(np.ptp(rest, axis=0).max()) * float(camera.scale)
    return {"vertices": camera.with_depth(points).numpy(), "faces": faces.numpy(), "length": length}


def write_demo(folder: Path, count: int, seed: int, animal: str = "giraffe") -> Path:
    kind = ANIMALS[animal]
    return write_known(folder, animal, creatures(kind, count, seed) if kind else _giraffes(count, seed), count)


def write_known(folder: Path, animal: str, photos: Iterator[Known], count: int) -> Path:
    """Returns the ensemble's YAML. `truth.json` is COCO; `meshes/` are in the frame of the npz export."""
    images, notes = [], []
    for n, shot in enumerate(track(photos, "Demo photos", count)):
        write_export(photo_path(folder, n), encode(shot.image, as_photo=True))
        np.savez(buffer := io.BytesIO(), **shot.mesh)
        write(folder / "meshes" / f"{n:02d}.npz", buffer.getvalue())
        left, top, right, bottom = box_of(shot.mask.numpy(), SIZE)
        changes = np.flatnonzero(np.diff(shot.mask.T.flatten().numpy(), prepend=False))
        images.append({"id": n, "file_name": f"{n:02d}.jpg", "width": SIZE[0], "height": SIZE[1]})
        notes.append(
            {
                "id": n,
                "image_id": n,
                "category_id": 1,
                "bbox": [left, top, right - left, bottom - top],
                "keypoints": (shot.keypoints * torch.tensor([1, 1, 2])).flatten().tolist(),
                "segmentation": {"size": SIZE[::-1], "counts": np.diff([0, *changes, shot.mask.numel()]).tolist()},
            }
        )
    category = {"id": 1, "name": animal, "keypoints": [f"point_{n + 1}" for n in range(KEYPOINTS)]}
    truth = folder / "truth.json"
    for n in range(count, len(json.loads(truth.read_bytes())["images"]) if truth.exists() else 0):  # of a larger demo
        check_ours(photo_path(folder, n))
        (photo_path(folder, n)).unlink(missing_ok=True)
        (folder / "meshes" / f"{n:02d}.npz").unlink(missing_ok=True)
    write(truth, json.dumps({"images": images, "annotations": notes, "categories": [category]}))
    described = folder / f"{animal}.yaml"  # it may hold the user's corrections
    return described if described.exists() else write(described, DESCRIPTION.format(animal))
