"""Reading a run folder, which executes nothing."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from artic3d.data.images import read_image
from artic3d.data.names import folded
from artic3d.geometry.camera import Camera
from artic3d.geometry.crops import Crop
from artic3d.model.rig import Animal, Rig, Texture
from artic3d.model.skeleton import Skeleton, parse_skeleton
from artic3d.model.surface import Surface
from artic3d.perception.observations import Observations
from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.files import code_digest, digest
from artic3d.store.layout import RUN_MARKER

if TYPE_CHECKING:
    from artic3d.fitting.fit import Fit

FORMAT = 1
REPORT = "report.html"


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}."): tensor for name, tensor in tensors.items() if name.startswith(f"{prefix}.")
    }


def read_observations(folder: Path) -> Observations:
    record, tensors = json.loads((folder / "observations.json").read_bytes()), read_tensors(folder / "observations")
    arrays = {name: tensor for name, tensor in tensors.items() if "." not in name}
    crops = [Crop(**crop) for crop in record["crops"]]
    return Observations(record["ids"], crops, learned=under("learned", tensors), **arrays)


def read_fit(path: Path, manifest: dict[str, Any]) -> Fit:
    from artic3d.fitting.features import VertexFeatures  # slow to import, and finished animals do without
    from artic3d.fitting.fit import Fit
    from artic3d.model.animal import Model
    from artic3d.model.pose import Poses
    from artic3d.model.shape import Shape

    state, skeleton = read_tensors(path), parse_skeleton(manifest["skeleton"])
    poses = Poses(**under("poses", state))
    shape = Shape(skeleton, len(poses), int(state["subdivisions"]), torch.Generator())
    shape.requires_grad_(False).load_state_dict(under("shape", state))
    model = Model(shape, Surface(**under("surface", state), bone_count=len(skeleton)))
    return Fit(model, poses, VertexFeatures(**under("features", state)), warps=state.get("warps"))


class Run:
    """A finished fit. Its parts are read when they are first used."""

    def __init__(self, folder: str | Path, refined: bool = True) -> None:
        self.folder, self._refined = Path(folder), refined
        self.manifest = read_manifest(self.folder)
        if "photos" not in self.manifest:
            raise Artic3dError(f"the fit in {folder} has not finished; run the same `artic3d fit` again")

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.folder.resolve(), self._refined)

    @property
    def title(self) -> str:
        return self.manifest["title"]

    @property
    def ids(self) -> list[str]:
        return [photo["id"] for photo in self.manifest["photos"]]

    @property
    def skipped(self) -> dict[str, str]:
        """Why each photo that has no animal was skipped, by its id."""
        return self.manifest["skipped"]

    @cached_property
    def unrefined(self) -> Run:
        """The same run, with every animal as it was before diffusion guidance refined it."""
        return Run(self.folder, refined=False)

    def is_refined(self, n: int) -> bool:
        return self._refined and self.manifest["photos"][n].get("refinement", {}).get("accepted", False)

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def index(self, photo: str) -> int:
        """Where the photo with this id or file name stands in `animals`."""
        for names in (self.ids, [record["file"] for record in self.manifest["photos"]]):
            if photo in names:
                return names.index(photo)
        alike = [n for n, r in enumerate(self.manifest["photos"]) if folded(photo) in map(folded, (r["id"], r["file"]))]
        if len(alike) == 1:
            return alike[0]
        cause = self.skipped.get(photo) or f"its photos are {', '.join(self.ids[:5])}{', ...' * (len(self.ids) > 5)}"
        raise Artic3dError(f"{self.folder} has no animal for {photo!r}: {cause}")

    @cached_property
    def skeleton(self) -> Skeleton:
        return parse_skeleton(self.manifest["skeleton"])

    @cached_property
    def species(self) -> Rig:
        """The shape that all the photos share."""
        surface = Surface(**under("surface", self._meshes), bone_count=len(self.skeleton))
        return Rig(self.skeleton, surface, **under("species", self._meshes))

    @cached_property
    def animals(self) -> list[Animal]:
        def row(prefix: str, n: int) -> dict[str, Tensor]:
            return {name: values[n] for name, values in under(prefix, self._meshes).items()}

        def change(n: int) -> dict[str, Tensor]:
            return self._tensors(f"refined/{self.ids[n]}") if self.is_refined(n) else {}

        return [
            Animal(
                photo["id"],
                Rig(self.skeleton, self.species.surface, **row("rig", n) | change(n)),
                self._meshes["rotations"][n],
                Camera(**row("camera", n)),
                Crop(**photo["crop"]),
                photo["iou"],
                photo["faults"],
            )
            for n, photo in enumerate(self.manifest["photos"])
        ]

    @cached_property
    def showpiece(self) -> int:
        """A good fit of a large, whole animal from the side, in a usual pose: its coat dresses the species."""

        def merit(animal: Animal) -> float:
            strain = float((animal.rotations - torch.eye(3)).square().sum((1, 2)).mean())
            sideways = float(animal.camera.rotation[0, 2].abs().clamp_max(0.92))
            return 2 * animal.iou + sideways + 0.3 * min(animal.crop.side / 700, 1) - strain - len(animal.faults)

        return max(range(len(self.animals)), key=lambda n: merit(self.animals[n]))

    @cached_property
    def observations(self) -> Observations:
        seen = read_observations(self.folder)
        return seen[[seen.ids.index(id) for id in self.ids]]

    def fit(self) -> Fit:
        """The optimiser's state, to go on from."""
        return read_fit(self.folder / "model", self.manifest)

    def photo(self, n: int) -> Tensor:
        """The crop, as sharp as the textures need it."""
        return self._image(f"crops/{self.ids[n]}.jpg")

    def jpeg(self, n: int) -> bytes:
        return (self.folder / self._colours(n)).read_bytes()

    def stored_glb(self, n: int) -> bytes | None:
        """The one that the fit wrote, if this code wrote it and nobody has changed it."""
        name = f"glb/{'' if self._refined else 'unrefined/'}{self.ids[n]}.glb"
        if self.manifest.get("code") != code_digest() or not (self.folder / name).is_file():
            return None
        content = (self.folder / name).read_bytes()
        return content if digest(content) == self.manifest.get("files", {}).get(name) else None

    def texture(self, n: int) -> Texture:
        return Texture(self._image(self._colours(n)), self._image(f"confidence/{self.ids[n]}.png"))

    @cached_property
    def _meshes(self) -> dict[str, Tensor]:
        return self._tensors("animals")

    def _colours(self, n: int) -> str:
        return f"{'refined' if self.is_refined(n) else 'textures'}/{self.ids[n]}.jpg"

    def _image(self, name: str) -> Tensor:
        return torch.tensor(np.asarray(read_image(self.folder / name)))

    def _tensors(self, name: str) -> dict[str, Tensor]:
        return read_tensors(self.folder / name)


def read_manifest(folder: Path, file: str = RUN_MARKER) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / file).read_bytes())
        newer = manifest["format"] > FORMAT
        records = [] if newer else [manifest, *manifest.get("stages", {}).values()]
        names = [name for r in records for name in (*r.get("files", {}), *(p["id"] for p in r.get("photos", [])))]
    except (FileNotFoundError, NotADirectoryError) as error:
        raise Artic3dError(f"{folder} is not a run: it has no {RUN_MARKER}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Artic3dError(f"{folder / file} is damaged, or is not artic3d's: {first_line(error)}") from error
    if newer:
        raise Artic3dError(
            f"{folder} has run format {manifest['format']}, and this artic3d reads up to {FORMAT}; upgrade it"
        )
    # A run may come from someone else, and these names become paths.
    if outside := [name for name in names if Path(name).anchor or ".." in Path(name).parts]:
        raise Artic3dError(f"{folder / file} names {outside[0]}, which is outside the run")
    return manifest


def read_tensors(stem: Path) -> dict[str, Tensor]:
    path = stem.with_name(f"{stem.name}.safetensors")
    try:
        return load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise Artic3dError(f"{path} is missing or damaged: {first_line(error)}") from error
