"""A run's animals as files, within a triangle budget."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch

from artic3d.exporting.budget import Reduction
from artic3d.exporting.formats import animal_glb, species_glb, write_npz, write_obj
from artic3d.files import encode, write
from artic3d.model.rig import Animal
from artic3d.model.space import principal_directions
from artic3d.progress import track
from artic3d.run import Run

FORMATS = ("glb", "obj", "npz")


def file_stem(title: str) -> str:
    return re.sub(r"[^\w-]+", "-", title).strip("-")[:80] or "animal"


class Exporter:
    def __init__(self, run: Run, triangles: int | None = None) -> None:
        self.run, self.reduction = run, None
        if triangles is not None and triangles < len(run.species.surface.faces):
            self.reduction = Reduction(run.species, triangles, len(run.texture(0).colours))

    def animal(self, n: int) -> Animal:
        animal = self.run.animals[n]
        return replace(animal, rig=self.reduction.rig(animal.rig)) if self.reduction else animal

    def jpeg(self, n: int) -> bytes:
        return encode(self.reduction.texture(self.run.texture(n).colours)) if self.reduction else self.run.jpeg(n)

    def glb(self, n: int) -> bytes:
        return animal_glb(self.animal(n), self.jpeg(n), self.run.animals)

    @cached_property
    def showpiece(self) -> int:
        """A good fit of a large, whole animal from the side, in a usual pose: its coat dresses the species."""

        def merit(animal: Animal) -> float:
            strain = float((animal.rotations - torch.eye(3)).square().sum((1, 2)).mean())
            sideways = float(animal.camera.rotation[0, 2].abs().clamp_max(0.92))
            return 2 * animal.iou + sideways + 0.3 * min(animal.crop.side / 700, 1) - strain - len(animal.faults)

        return max(range(len(self.run.animals)), key=lambda n: merit(self.run.animals[n]))

    def species_glb(self) -> bytes:
        rig, animals = self.run.species, self.run.animals
        shapes = torch.stack([animal.rig.vertices for animal in [a for a in animals if not a.faults] or animals])
        morphs = principal_directions(shapes, shapes)
        if self.reduction:
            rig, morphs = self.reduction.rig(rig), self.reduction.morphs(morphs)
        return species_glb(self.run.title, rig, self.jpeg(self.showpiece), animals, morphs)

    def write(self, format: str, folder: Path, photos: list[int]) -> Iterator[Path]:
        for n in track(photos, "Export"):
            if format == "glb":
                yield write(folder / f"{self.run.ids[n]}.glb", self.glb(n))
            else:
                yield (
                    write_obj(self.animal(n), self.jpeg(n), folder)
                    if format == "obj"
                    else write_npz(self.animal(n), folder)
                )
        if format == "glb":
            yield write(folder / "species" / f"{file_stem(self.run.title)}.glb", self.species_glb())
