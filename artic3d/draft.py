"""Writing a run folder, so that nothing is lost when that fails."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors.torch import save
from torch import Tensor

from artic3d.data.crops import Crop
from artic3d.data.photos import RUN_MARKER
from artic3d.errors import Artic3dError
from artic3d.files import encode, write
from artic3d.fitting.loop import Fit
from artic3d.model.rig import Animal, Rig
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.progress import log
from artic3d.run import FORMAT, Run, observations_from, read_manifest, read_tensors
from artic3d.texture.paint import Texture

SKELETON, DRAFT = "skeleton.json", ".unfinished"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def arrays_of(record: Any) -> dict[str, Tensor]:
    return {f.name: value for f in fields(record) if isinstance(value := getattr(record, f.name), Tensor)}


class Draft:
    """A run in the making. It is kept apart until it is whole, so that a failure leaves the last one as it was."""

    def __init__(self, home: Path) -> None:
        self.home, self.folder = home, home / DRAFT
        self.manifest: dict[str, Any] = {"format": FORMAT, "artic3d": version("artic3d")}
        self.previous = read_manifest(home) if (home / RUN_MARKER).exists() else {}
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
        if added := {p["sha256"] for p in self.previous.get("photos", []) if p.get("added")} - set(photos.values()):
            raise Artic3dError(
                f"{self.home} holds {len(added)} added photos; choose another --out, or pass --overwrite"
            )
        if any(name.startswith("refined/") for name in self.previous.get("files", {})):
            raise Artic3dError(f"{self.home} holds refined animals; choose another --out, or pass --overwrite")
        self._check_unchanged(skeleton_file)

    def inherit(self) -> None:
        """Start from the finished run, to add to it. An edited skeleton file stays as it is."""
        self._check_unchanged(self.home / SKELETON)
        self.manifest = {key: value for key, value in self.previous.items() if key != "files"} | self.manifest
        for name, written in self.previous["files"].items():
            if (self.home / name).is_file():
                write(self.folder / name, (self.home / name).read_bytes())
                self.written[name] = written

    def amend(self, files: dict[str, bytes | str]) -> None:
        """Change a few files of the finished run that nothing else depends on."""
        written = {name: digest(write(self.home / name, content).read_bytes()) for name, content in files.items()}
        write(self.home / RUN_MARKER, json.dumps(self.previous | {"files": self.previous["files"] | written}, indent=1))

    def _check_unchanged(self, skeleton_file: Path | None) -> None:
        for name, written in self.previous.get("files", {}).items():
            path = self.home / name
            if not path.is_file() or (skeleton_file and path.resolve() == skeleton_file.resolve()):
                continue
            if digest(path.read_bytes()) != written:
                use = f"pass it with --skeleton {path}, " if name == SKELETON else ""
                raise Artic3dError(
                    f"{path} was changed after the fit wrote it; {use}move it away, or fit with --overwrite"
                )

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        seconds = {"wall": round(time.perf_counter() - wall, 2), "cpu": round(time.process_time() - cpu, 2)}
        self.manifest.setdefault("seconds", {})[stage] = seconds
        log.info("%s: %.0f s", stage, seconds["wall"])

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
                    return observations_from(record["ids"], crops, read_tensors(arrays)), record["skipped"]
        return None

    def put_observations(self, seen: Observations, skipped: dict[str, str], fingerprint: str) -> None:
        self.put_tensors("observations", arrays_of(seen) | prefixed("learned", seen.learned))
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
        state = prefixed("shape", fit.model.shape.state_dict()) | {
            "subdivisions": torch.tensor(fit.model.shape.subdivisions)
        }
        self.put_tensors(
            "model", state | prefixed("poses", arrays_of(fit.poses)) | prefixed("features", arrays_of(fit.features))
        )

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

    def put_photo(self, id: str, crop: Tensor) -> None:
        self.put(f"crops/{id}.jpg", encode(crop, quality=95))

    def put_texture(self, id: str, texture: Texture) -> None:
        self.put(f"textures/{id}.jpg", encode(texture.colours))
        self.put(f"confidence/{id}.png", encode(texture.confidence, "PNG"))

    def put_refinement(self, n: int, record: dict[str, Any], result: tuple[Tensor, Tensor] | None) -> None:
        """`result` is the vertices and the colours. With none, an earlier refinement stays."""
        photo = self.manifest["photos"][n]
        if result:
            self.put_tensors(f"refined/{photo['id']}", {"vertices": result[0]})
            self.put(f"refined/{photo['id']}.jpg", encode(result[1]))
        if result or not photo.get("refinement", {}).get("accepted"):
            photo["refinement"] = record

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
