"""A run's animals and their joints as CSV."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from artic3d.geometry.rotations import as_vectors
from artic3d.model.rig import Animal
from artic3d.render.raster import Raster
from artic3d.render.shading import sample
from artic3d.runtime.files import SIGNATURE
from artic3d.store.run import Run
from artic3d.store.sequence import Sequence

SIZE = 256  # of the render that says which joints are hidden
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")

type Row = dict[str, Any]


def csv_files(run: Run, photos: list[int], height: float | None = None) -> dict[str, bytes]:
    doubts = " ".join(f"{doubt.reason}. {doubt.advice}" for doubt in run.verdict.doubts)
    known = dict(zip(run.observations.ids, run.observations.known))
    times = [{"time": time} for time in run.times.tolist()] if isinstance(run, Sequence) else [{}] * len(run.ids)
    sized = {n: run.animals[n].as_high_as(height) for n in photos}
    animals = [_animal(sized[n], run.records[n].file) | times[n] | {"run_doubts": doubts} for n in photos]
    joints = [row | times[n] for n in photos for row in _joints(sized[n], known.get(run.ids[n]))]
    return {"animals.csv": _table(animals), "joints.csv": _table(joints)}


def _animal(animal: Animal, file: str) -> Row:
    camera = animal.camera
    return {
        "id": animal.id,
        "quality": animal.quality,
        "poor": int(bool(animal.faults)),
        **dict(zip(("azimuth", "elevation", "roll"), camera.angles().rad2deg().tolist())),
        "distance": 1 / float(camera.perspective),
        "focal": float(camera.scale / camera.perspective),
        **dict(zip(("centre_u", "centre_v"), camera.centre.tolist())),
        "file": file,
        "reasons": "; ".join(doubt.reason for doubt in animal.doubts),
        "advice": animal.doubts[0].advice if animal.doubts else "",
    }


def _joints(animal: Animal, known: Tensor | None) -> Iterator[Row]:
    known = torch.tensor(animal.crop.known(SIZE)) if known is None else known
    ends = animal.joints()
    values = torch.cat([ends, animal.camera.pixels(ends)[:, :2], as_vectors(animal.rotations).rad2deg()], 1)
    for bone, (x, y, z, u, v, *turn), covered in zip(animal.rig.skeleton.bones, values.tolist(), hidden(animal, known)):
        place = {"id": animal.id, "bone": bone.name, "x": x, "y": y, "z": z, "u": u, "v": v, "hidden": int(covered)}
        yield place | dict(zip(("turn_x", "turn_y", "turn_z"), turn))


def hidden(animal: Animal, known: Tensor) -> Tensor:
    """(B,) which bones end outside the photo, behind a cover, or behind another part than their own and the next."""
    surface, parents = animal.rig.surface, torch.tensor(animal.rig.skeleton.parents)
    points = animal.camera.into(animal.crop, SIZE).pixels(animal.joints())
    shown = Raster.of(animal.in_crop(SIZE)[None], surface.faces, SIZE).fragments
    x, y = points[:, :2].long().clamp(0, SIZE - 1).T
    part, own = surface.part[surface.faces[shown.face[0, y, x].long(), 0]], torch.arange(len(parents))
    behind = (shown.depth[0, y, x] < points[:, 2]) & (part != own) & (parents[part] != own) & (part != parents)
    places = points[:, :2] / SIZE
    return behind | (sample(known[..., None].float(), places)[:, 0] < 0.5) | ((places - 0.5).abs() > 0.5).any(1)


def _table(rows: list[Row]) -> bytes:
    """The first row's last cell tells a later export that it may replace the file."""
    writer = csv.DictWriter(text := io.StringIO(), [*rows[0], "generator"])
    writer.writeheader()
    rows[0]["generator"] = SIGNATURE
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts as a formula does."""
    if isinstance(value, str):
        return "'" * value.lstrip(" ").startswith(FORMULA_STARTS) + value
    return round(value, 4 if abs(value) > 0.1 else 7)
