"""The run folder. No other module knows its layout, and opening one executes nothing."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from artic3d.data.crops import Crop
from artic3d.data.photos import RUN_MARKER, read_image
from artic3d.errors import Artic3dError, first_line
from artic3d.files import encode, write
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.loop import Fit
from artic3d.model.animal import Model
from artic3d.model.camera import Camera
from artic3d.model.pose import Poses
from artic3d.model.rig import Animal, Rig
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Skeleton, parse_skeleton
from artic3d.model.surface import Surface
from artic3d.perception.observations import Observations
from artic3d.texture.paint import Texture

FORMAT = 1
SKELETON, REPORT, DRAFT = "skeleton.json", "report.html", ".unfinished"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}."): tensor for name, tensor in tensors.items() if name.startswith(f"{prefix}.")
    }


def _arrays(record: Any) -> dict[str, Tensor]:
    return {f.name: value for f in fields(record) if isinstance(value := getattr(record, f.name), Tensor)}


class Run:
    """A finished fit. Its parts are read when they are first used."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = _read_manifest(self.folder)
        if "photos" not in self.manifest:
            raise Artic3dError(f"the fit in {folder} has not finished; run the same `artic3d fit` again")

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

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def index(self, photo: str) -> int:
        """Where the photo with this id or file name stands in `animals`."""
        for names in (self.ids, [record["file"] for record in self.manifest["photos"]]):
            if photo in names:
                return names.index(photo)
        cause = self.skipped.get(photo) or f"its photos are {', '.join(self.ids[:5])}{', ...' * (len(self.ids) > 5)}"
        raise Artic3dError(f"{self.folder} has no animal for {photo!r}: {cause}")

    @cached_property
    def skeleton(self) -> Skeleton:
        return parse_skeleton(self.manifest["skeleton"])

    @cached_property
    def species(self) -> Rig:
        """The shape that all the photos share."""
        surface = Surface(**_under("surface", self._meshes), bone_count=len(self.skeleton))
        return Rig(self.skeleton, surface, **_under("species", self._meshes))

    @cached_property
    def animals(self) -> list[Animal]:
        def row(prefix: str, n: int) -> dict[str, Tensor]:
            return {name: values[n] for name, values in _under(prefix, self._meshes).items()}

        return [
            Animal(
                photo["id"],
                Rig(self.skeleton, self.species.surface, **row("rig", n)),
                self._meshes["rotations"][n],
                Camera(**row("camera", n)),
                Crop(**photo["crop"]),
                photo["iou"],
                photo["faults"],
            )
            for n, photo in enumerate(self.manifest["photos"])
        ]

    @cached_property
    def observations(self) -> Observations:
        crops = [Crop(**photo["crop"]) for photo in self.manifest["photos"]]
        return Observations(self.ids, crops, **self._tensors("observations"))

    def fit(self) -> Fit:
        """The optimiser's state, to go on from."""
        state = self._tensors("model")
        shape = Shape(self.skeleton, len(self.ids), int(state["subdivisions"]), torch.Generator())
        shape.requires_grad_(False).load_state_dict(_under("shape", state))
        model = Model(shape, self.species.surface)
        return Fit(model, Poses(**_under("poses", state)), VertexFeatures(**_under("features", state)))

    def photo(self, n: int) -> Tensor:
        """The crop, as sharp as the textures need it."""
        return self._image(f"crops/{self.ids[n]}.jpg")

    def jpeg(self, n: int) -> bytes:
        return (self.folder / f"textures/{self.ids[n]}.jpg").read_bytes()

    def texture(self, n: int) -> Texture:
        return Texture(self._image(f"textures/{self.ids[n]}.jpg"), self._image(f"confidence/{self.ids[n]}.png"))

    @cached_property
    def _meshes(self) -> dict[str, Tensor]:
        return self._tensors("animals")

    def _image(self, name: str) -> Tensor:
        return torch.tensor(np.asarray(read_image(self.folder / name)))

    def _tensors(self, name: str) -> dict[str, Tensor]:
        return _read_tensors(self.folder / f"{name}.safetensors")


class Draft:
    """A run in the making. It is kept apart until it is whole, so that a failure leaves the last one as it was."""

    def __init__(self, home: Path) -> None:
        self.home, self.folder = home, home / DRAFT
        self.manifest: dict[str, Any] = {"format": FORMAT, "artic3d": version("artic3d")}
        self.previous = _read_manifest(home) if (home / RUN_MARKER).exists() else {}
        self.written: dict[str, str] = {}

    @staticmethod
    @contextmanager
    def of(home: Path) -> Iterator["Draft"]:
        """Claim the folder, which must be new, empty or a run's."""
        if home.exists() and not (home / RUN_MARKER).is_file() and (home.is_file() or any(home.glob("[!.]*"))):
            raise Artic3dError(f"{home} holds other files; choose a new or empty folder for the run")
        home.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(home / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise Artic3dError(f"another process is writing to {home}") from error
        with lock:
            draft = Draft(home)
            if not draft.previous:
                write(home / RUN_MARKER, json.dumps(draft.manifest))
            yield draft

    def check_replaceable(self, photos: dict[str, str], skeleton_file: Path | None) -> None:
        """Refuse to lose a run of other photos, or the user's changes to the files that a fit wrote."""
        before = {photo["sha256"] for photo in self.previous.get("photos", [])}
        if 2 * len(before & set(photos.values())) < len(before):
            raise Artic3dError(f"{self.home} holds a run of other photos; choose another --out, or pass --overwrite")
        for name, written in self.previous.get("files", {}).items():
            path = self.home / name
            if not path.is_file() or (skeleton_file and path.samefile(skeleton_file)):
                continue
            if digest(path.read_bytes()) != written:
                use = f"pass it with --skeleton {path}, " if name == SKELETON else ""
                raise Artic3dError(f"{path} was changed after the fit wrote it; {use}move it away, or pass --overwrite")

    def put(self, name: str, content: bytes | str) -> None:
        self.written[name] = digest(write(self.folder / name, content).read_bytes())

    def put_tensors(self, name: str, tensors: dict[str, Tensor]) -> None:
        self.put(
            f"{name}.safetensors", save({key: t.detach().cpu().contiguous().clone() for key, t in tensors.items()})
        )

    def recall_observations(self, fingerprint: str) -> tuple[Observations, dict[str, str]] | None:
        """From an interrupted or a finished fit, if the same photos, hints and settings made them."""
        for folder in (self.folder, self.home):
            note, arrays = folder / "observations.json", folder / "observations.safetensors"
            if note.exists() and arrays.exists():
                record = json.loads(note.read_bytes())
                if (record["fingerprint"], record["sha256"]) == (fingerprint, digest(arrays.read_bytes())):
                    crops = [Crop(**crop) for crop in record["crops"]]
                    return Observations(record["ids"], crops, **_read_tensors(arrays)), record["skipped"]
        return None

    def put_observations(self, seen: Observations, skipped: dict[str, str], fingerprint: str) -> None:
        self.put_tensors("observations", _arrays(seen))
        record = {"ids": seen.ids, "crops": [asdict(crop) for crop in seen.crops], "skipped": skipped}
        self.put(
            "observations.json",
            json.dumps({"fingerprint": fingerprint, "sha256": self.written["observations.safetensors"], **record}),
        )
        self.manifest["skipped"] = skipped

    def put_skeleton(self, skeleton: Skeleton, given: Path | None) -> None:
        self.manifest["skeleton"] = json.loads(skeleton.to_json())
        self.put(SKELETON, given.read_bytes() if given else skeleton.to_json())

    def put_fit(self, fit: Fit) -> None:
        state = _prefixed("shape", fit.model.shape.state_dict()) | {
            "subdivisions": torch.tensor(fit.model.shape.subdivisions)
        }
        self.put_tensors(
            "model", state | _prefixed("poses", _arrays(fit.poses)) | _prefixed("features", _arrays(fit.features))
        )

    def put_animals(self, species: Rig, animals: list[Animal], sources: dict[str, dict[str, Any]]) -> None:
        """`sources` holds each photo's file name and digest."""
        rows = [_prefixed("rig", _arrays(a.rig)) | _prefixed("camera", _arrays(a.camera)) | _arrays(a) for a in animals]
        stacked = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
        self.put_tensors(
            "animals", stacked | _prefixed("surface", _arrays(species.surface)) | _prefixed("species", _arrays(species))
        )
        self.manifest["photos"] = [
            {**sources[a.id], "id": a.id, "crop": asdict(a.crop), "iou": a.iou, "faults": a.faults} for a in animals
        ]

    def put_photo(self, id: str, crop: Tensor) -> None:
        self.put(f"crops/{id}.jpg", encode(crop, quality=95))

    def put_texture(self, id: str, texture: Texture) -> None:
        self.put(f"textures/{id}.jpg", encode(texture.colours))
        self.put(f"confidence/{id}.png", encode(texture.confidence, "PNG"))

    def preview(self) -> Run:
        """The run so far, read as a finished one would be."""
        write(self.folder / RUN_MARKER, json.dumps(self.manifest))
        return Run(self.folder)

    def finish(self) -> Run:
        """Take the place of the last run, whose files go. Files that no fit wrote stay."""
        stale = set(self.previous.get("files", {})) - set(self.written)
        write(self.home / RUN_MARKER, json.dumps({"format": FORMAT}))  # until the end, it is neither run
        for name in self.written:
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).replace(self.home / name)
        for name in stale:
            (self.home / name).unlink(missing_ok=True)
        write(self.home / RUN_MARKER, json.dumps(self.manifest | {"files": self.written}, indent=1))
        shutil.rmtree(self.folder)
        return Run(self.home)


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / RUN_MARKER).read_bytes())
        newer = manifest["format"] > FORMAT
        names = [*manifest.get("files", {}), *(photo["id"] for photo in manifest.get("photos", []))]
    except (FileNotFoundError, NotADirectoryError) as error:
        raise Artic3dError(f"{folder} is not a run: it has no {RUN_MARKER}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise Artic3dError(f"{folder / RUN_MARKER} is damaged, or is not artic3d's: {first_line(error)}") from error
    if newer:
        raise Artic3dError(
            f"{folder} has run format {manifest['format']}, and this artic3d reads up to {FORMAT}; upgrade it"
        )
    # A run may come from someone else, and these names become paths.
    if outside := [name for name in names if Path(name).anchor or ".." in Path(name).parts]:
        raise Artic3dError(f"{folder / RUN_MARKER} names {outside[0]}, which is outside the run")
    return manifest


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise Artic3dError(f"{path} is missing or damaged: {first_line(error)}") from error
