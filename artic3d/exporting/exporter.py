"""A run's animals as files, as large, as coarse and with such motions as are wanted."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import torch

from artic3d.animation.motions import SHOWINGS
from artic3d.animation.performer import Performer
from artic3d.data.photos import file_stem
from artic3d.exporting.clips import clips_of
from artic3d.exporting.formats import animal_glb, npz_files, obj_files
from artic3d.exporting.gltf import Maps, glb
from artic3d.exporting.tables import csv_files
from artic3d.model.rig import Animal, Rig, well_fitted
from artic3d.model.space import principal_directions
from artic3d.render.shading import as_bytes
from artic3d.runtime.files import check_ours, encode, write_export
from artic3d.runtime.workers import shared_map
from artic3d.store import layout
from artic3d.store.run import Run
from artic3d.store.sequence import Sequence

# Each gives the n-th animal's files by their names, the main one first.
FORMATS: dict[str, Callable[[Exporter, int], dict[str, bytes]]] = {
    "glb": lambda exporter, n: {f"{exporter.run.ids[n]}.glb": exporter.glb(n)},
    "obj": lambda exporter, n: obj_files(exporter.animal(n), exporter.jpeg(n)),
    "npz": lambda exporter, n: npz_files(exporter.animal(n), bool(exporter.height)),
}


class Exporter:
    def __init__(
        self, run: Run, triangles: int | None = None, height: float | None = None, motions: tuple[str, ...] = ()
    ) -> None:
        self.run: Run = run
        self.height: float | None = height
        self.motions = motions
        self.reduction = None
        if triangles is not None and triangles < len(run.species.surface.faces):
            from artic3d.exporting.budget import Reduction  # slow to import

            self.reduction = Reduction(run.species, triangles, len(run.texture(0).colours))

    def animal(self, n: int) -> Animal:
        animal = self.run.animals[n]
        animal = replace(animal, rig=self.reduction.rig(animal.rig)) if self.reduction else animal
        return animal.as_high_as(self.height)

    def jpeg(self, n: int) -> bytes:
        return encode(self.reduction.texture(self.run.texture(n).colours)) if self.reduction else self.run.jpeg(n)

    def maps(self, n: int, rig: Rig) -> Maps:
        """The n-th animal's coat; and for a coarser skin, the normals of this full one."""
        return Maps(self.jpeg(n), encode(as_bytes(self.reduction.normal_map(rig))) if self.reduction else None)

    def glb(self, n: int) -> bytes:
        stored = None if self.reduction or self.height or self.motions else self.run.stored_glb(n)
        return stored or self.built_glb(n)

    def built_glb(self, n: int) -> bytes:
        animal = self.animal(n)
        actor = Performer.of(animal.rig, animal.rotations, self.run.animals)
        clips = clips_of(actor, {name: showing(actor) for name, showing in SHOWINGS.items()}, self.motions, self.run)
        return animal_glb(animal, self.maps(n, self.run.animals[n].rig), clips)

    def species_glb(self) -> bytes:
        """The shared model; or a sequence's one animal, with its motion."""
        run, animals = self.run, self.run.animals
        full, morphs = animals[0].rig if run.individual else run.species, None
        rig = self.reduction.rig(full) if self.reduction else full
        if not run.individual:
            shapes = torch.stack([animals[n].rig.vertices for n in well_fitted(animals)])
            morphs = principal_directions(shapes, shapes)
            morphs = self.reduction.morphs(morphs) if self.reduction and len(morphs) else morphs
        scale = rig.scale_for(self.height)
        rig, morphs = rig.scaled(scale), None if morphs is None else scale * morphs
        actor = Performer.of(rig, rig.at_rest()[0], animals)
        if isinstance(run, Sequence):
            clips = clips_of(actor, {"motion": run.motion(rig)}, self.motions, run)
        else:
            clips = clips_of(actor, {}, ("tour", "turntable", *self.motions), run)
        return glb(run.title, rig, self.maps(run.showpiece, full), clips, {}, morphs)

    def files(self, format: str, n: int) -> dict[str, bytes]:
        return FORMATS[format](self, n)

    def write(self, format: str, folder: Path, photos: list[int]) -> list[Path]:
        """Returns each animal's main file; or those that stand for the whole run."""
        if format == "csv":
            return _written(folder, csv_files(self.run, photos, self.height))
        stem = file_stem(self.run.title)
        if format == "species":
            from artic3d.store.species import Species  # slow to import

            return _written(folder, {f"{stem}.species": Species.of(Run(self.run.snapshot), dressed=True).to_bytes()})
        if format == "glb" and isinstance(self.run, Sequence):
            video = self.run.snapshot.read(layout.FOOTAGE)
            return _written(folder, {f"{stem}.glb": self.species_glb(), f"{stem}-fit.mp4": video})
        groups = shared_map(partial(self.files, format), photos, "Export")
        if format == "glb":
            groups = chain(groups, [{f"species/{stem}.glb": self.species_glb()}])
        return [_written(folder, group)[0] for group in groups]


def _written(folder: Path, files: dict[str, bytes]) -> list[Path]:
    """All of them, or none."""
    for name in files:
        check_ours(folder / name)
    return [write_export(folder / name, content) for name, content in files.items()]
