"""One animal as GLB, OBJ or npz."""

import io
import json
import re
from typing import Any
from zipfile import ZipFile

import numpy as np
import torch
from torch import Tensor

from artic3d.animation.clip import Clip
from artic3d.data.photos import shortened
from artic3d.exporting.gltf import Maps, glb, ground_offset
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.rig import Animal
from artic3d.runtime.files import SIGNATURE


def camera_record(animal: Animal, offset: Tensor) -> dict[str, Any]:
    """The photo's camera as OpenCV has it, for the posed mesh moved by this offset."""
    camera = animal.camera
    focal, (x, y) = float(camera.scale / camera.perspective), camera.centre.tolist()
    return {
        "width": animal.crop.width,
        "height": animal.crop.height,
        "K": [[focal, 0, x], [0, focal, y], [0, 0, 1]],
        "R": camera.rotation.tolist(),
        "t": (torch.tensor([0, 0, 1 / float(camera.perspective)]) - camera.rotation @ offset).tolist(),
    }


def animal_glb(animal: Animal, maps: Maps, clips: dict[str, Clip]) -> bytes:
    camera = camera_record(animal, ground_offset(animal.rig) + clips["photo"].shifts[0])
    return glb(animal.id, animal.rig, maps, clips, {"camera": camera})


def _standing(animal: Animal) -> tuple[Tensor, Tensor]:
    """The photo's pose, and the offset that sets it on y = 0."""
    posed = animal.posed()
    return posed, torch.tensor([0, -float(posed[:, 1].min()), 0])


def npz_files(animal: Animal, in_metres: bool = False) -> dict[str, bytes]:
    arrays = {"vertices": animal.in_photo(), "faces": animal.rig.surface.faces}
    arrays |= {"metres": torch.add(*_standing(animal))} if in_metres else {}
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **{name: array.numpy() for name, array in arrays.items()})
    with ZipFile(buffer, "a") as archive:
        archive.comment = SIGNATURE.encode()
    return {f"{animal.id}.npz": buffer.getvalue()}


def obj_files(animal: Animal, jpeg: bytes) -> dict[str, bytes]:
    """The photo's pose, standing on y = 0, with its material, texture and camera beside it."""
    surface, (posed, offset) = animal.rig.surface, _standing(animal)
    _, uvs, corners = surface.split
    # OBJ splits names at spaces. The texture's own suffix keeps it from replacing a photo in the same folder.
    stem = shortened(re.sub(r"[\s#]", lambda match: f"%{ord(match[0]):02X}", animal.id))
    text = (
        f"# {SIGNATURE}\nmtllib {stem}.mtl\nusemtl coat\n"
        + _lines("v %.7g %.7g %.7g", posed + offset)
        + _lines("vt %.6f %.6f", uvs * torch.tensor([1, -1]) + torch.tensor([0, 1]))
        + _lines("vn %.4f %.4f %.4f", vertex_normals(posed, surface.faces))
        + _lines("f" + " %d/%d/%d" * 3, torch.stack([surface.faces, corners, surface.faces], 2) + 1)
    )
    material = f"# {SIGNATURE}\nnewmtl coat\nKa 1 1 1\nKd 1 1 1\nKs 0 0 0\nmap_Kd {stem}.texture.jpg\n"
    return {
        f"{animal.id}.obj": text.encode(),
        f"{stem}.mtl": material.encode(),
        f"{stem}.texture.jpg": jpeg,
        f"{animal.id}.camera.json": json.dumps(camera_record(animal, offset) | {"generator": SIGNATURE}).encode(),
    }


def _lines(form: str, rows: Tensor) -> str:
    return f"{form}\n" * len(rows) % tuple(rows.flatten().tolist())
