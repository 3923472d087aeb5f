"""Writing a run's results into its folder, and what may be replaced there."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors.torch import save
from torch import Tensor

from artic3d.model.rig import Animal, Rig
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import encode, file_digest
from artic3d.store.transaction import Transaction

if TYPE_CHECKING:
    from artic3d.fitting.fit import Fit

SKELETON = "skeleton.json"


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def arrays_of(record: Any) -> dict[str, Tensor]:
    return {f.name: value for f in fields(record) if isinstance(value := getattr(record, f.name), Tensor)}


class Draft(Transaction):
    def check_replaceable(self, photos: dict[str, str], skeleton_file: Path | None, refining: bool) -> None:
        """Refuse to lose a run of other photos, what was added to it, or the user's changes to its files."""
        before = {photo["sha256"] for photo in self.previous.get("photos", [])}
        if 2 * len(before & set(photos.values())) < len(before):
            raise Artic3dError(f"{self.home} holds a run of other photos; choose another --out, or pass --overwrite")
        if added := {p["sha256"] for p in self.previous.get("photos", []) if p.get("added")} - set(photos.values()):
            raise Artic3dError(
                f"{self.home} holds {len(added)} added photos; choose another --out, or pass --overwrite"
            )
        refined = {name: value for name, value in self.previous.get("files", {}).items() if name.startswith("refined/")}
        by_the_fit = self.previous.get("stages", {}).get("refinement", {}).get("files", {})
        if refined and not (refining and refined == by_the_fit):
            raise Artic3dError(f"{self.home} holds refined animals; choose another --out, or pass --overwrite")
        self._check_unchanged(skeleton_file)

    def is_own_skeleton(self, file: Path | None) -> bool:
        return bool(file and file.resolve() == (self.home / SKELETON).resolve())

    def inherit(self) -> None:
        """Start from the finished run, to add to it. An edited skeleton file stays as it is."""
        self._check_unchanged(self.home / SKELETON)
        self.manifest = {key: value for key, value in self.previous.items() if key != "files"} | self.manifest
        self.manifest["code"] = self.previous.get("code")  # it made the GLBs that are kept
        for name, written in self.previous["files"].items():
            if (self.home / name).is_file():
                self.put(name, (self.home / name).read_bytes())
                self.written[name] = written

    def _check_unchanged(self, skeleton_file: Path | None) -> None:
        for name, written in self.previous.get("files", {}).items():
            path = self.home / name
            if not path.is_file() or (name == SKELETON and self.is_own_skeleton(skeleton_file)):
                continue
            if file_digest(path) != written or (name == SKELETON and self.previous.get("edited_skeleton")):
                use = f"pass it with --skeleton {path}, " if name == SKELETON else ""
                raise Artic3dError(
                    f"{path} was changed after the fit wrote it; {use}move it away, or fit with --overwrite"
                )

    def put_tensors(self, name: str, tensors: dict[str, Tensor]) -> None:
        self.put(
            f"{name}.safetensors", save({key: t.detach().cpu().contiguous().clone() for key, t in tensors.items()})
        )

    def put_observations(self, seen: Observations, skipped: dict[str, str]) -> None:
        self.put_tensors("observations", arrays_of(seen) | prefixed("learned", seen.learned))
        self.put("observations.json", json.dumps({"ids": seen.ids, "crops": [asdict(crop) for crop in seen.crops]}))
        self.manifest["skipped"] = skipped

    def put_skeleton(self, skeleton: Skeleton, given: Path | None) -> None:
        self.manifest["skeleton"] = json.loads(skeleton.to_json())
        self.put(SKELETON, given.read_bytes() if given else skeleton.to_json())

    def put_fit(self, fit: Fit, name: str = "model") -> None:
        state = prefixed("shape", fit.model.shape.state_dict()) | arrays_of(fit)
        for prefix, record in (("surface", fit.model.surface), ("poses", fit.poses), ("features", fit.features)):
            state |= prefixed(prefix, arrays_of(record))
        self.put_tensors(name, state | {"subdivisions": torch.tensor(fit.model.shape.subdivisions)})

    def put_animals(self, species: Rig, animals: list[Animal], sources: dict[str, dict[str, Any]]) -> None:
        """`sources` holds each photo's file name and digest."""
        rows = [
            prefixed("rig", arrays_of(a.rig)) | prefixed("camera", arrays_of(a.camera)) | arrays_of(a) for a in animals
        ]
        stacked = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
        self.put_tensors(
            "animals",
            stacked | prefixed("surface", arrays_of(species.surface)) | prefixed("species", arrays_of(species)),
        )
        self.manifest["photos"] = [
            {**sources[a.id], "id": a.id, "crop": asdict(a.crop), "iou": a.iou, "faults": a.faults} for a in animals
        ]

    def put_photo(self, id: str, jpeg: bytes) -> None:
        self.put(f"crops/{id}.jpg", jpeg)

    def put_texture(self, id: str, colours: bytes, confidence: bytes) -> None:
        self.put(f"textures/{id}.jpg", colours)
        self.put(f"confidence/{id}.png", confidence)

    def put_refinement(self, n: int, record: dict[str, Any], result: tuple[Tensor, Tensor] | None) -> None:
        """`result` is the vertices and the colours. With none, an earlier refinement stays."""
        photo = self.manifest["photos"][n]
        if result:
            self.put_tensors(f"refined/{photo['id']}", {"vertices": result[0]})
            self.put(f"refined/{photo['id']}.jpg", encode(result[1]))
        if result or not photo.get("refinement", {}).get("accepted"):
            photo["refinement"] = record
