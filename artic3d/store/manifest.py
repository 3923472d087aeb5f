"""run.json: what a run holds, and how it came about."""

import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from torch import Tensor

from artic3d.data.corrections import Correction
from artic3d.geometry.camera import Camera
from artic3d.geometry.crops import Crop
from artic3d.model.rig import Animal, Doubt, Rig
from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.files import code_digest, digest
from artic3d.store import layout

FORMAT = 6
REBUILD = "run the same `artic3d fit` again, which rebuilds it"


class Damaged(Artic3dError):
    """A file of a run is not what the fit wrote."""


class Seconds(Struct):
    wall: float
    cpu: float


class RefinementRecord(Struct):
    accepted: bool
    settings: dict[str, Any]
    reason: str = "it fitted the photo worse"  # why not, if it was not
    iou: tuple[float, float] | None = None  # each before and after
    colour_error: tuple[float, float] | None = None
    other_iou: tuple[float, float] | None = None
    likeness: tuple[list[float], list[float]] | None = None


class PhotoRecord(Struct):
    id: str
    file: str
    sha256: str
    crop: Crop
    iou: float
    faults: list[str]
    quality: float | None = None
    doubts: list[Doubt] = []
    added: bool = False
    refinement: RefinementRecord | None = None

    @staticmethod
    def of(animal: Animal, file: str, sha256: str, added: bool = False) -> PhotoRecord:
        judged = animal.iou, animal.faults, animal.quality, animal.doubts
        return PhotoRecord(animal.id, file, sha256, animal.crop, *judged, added)

    def animal(self, rig: Rig, rotations: Tensor, camera: Camera) -> Animal:
        return Animal(self.id, rig, rotations, camera, self.crop, self.iou, self.faults, self.quality, self.doubts)

    @property
    def is_refined(self) -> bool:
        return bool(self.refinement and self.refinement.accepted)


class SceneRecord(Struct):
    """A photo of which the run keeps a reduced copy."""

    file: str
    sha256: str
    width: int
    height: int
    focal: float | None = None  # in pixels


class CommandRecord(Struct):
    """One use of `correct`, and what was there before it."""

    changes: dict[str, Any]
    wanted: Correction
    exact: bool = False  # whether the rest can be put back, as it can until the next fit
    photo: PhotoRecord | None = None  # its files are in `layout.undo`
    skipped: str | None = None


class CorrectionRecord(Struct):
    sha256: str
    described: Correction = Correction()  # by the ensemble's YAML
    wanted: Correction = Correction()  # after the commands
    commands: list[CommandRecord] = []
    rank: int | None = None  # where its animal stood among the others, while it is left out


class SequenceRecord(Struct):
    """All the frames that have an animal. The run's `photos` are its key frames."""

    frames: list[PhotoRecord]
    times: list[float]  # in seconds
    shots: list[int]  # the same for frames between which there is no cut
    cuts: list[str]  # the ids of the frames that follow one


class CandidateRecord(Struct):
    reference: str  # the photo whose outline gave it, or on which it is shown
    cost: float | None
    plan: str | None = None  # the body plan that gave it instead


class StepRecord(Struct):
    key: str  # a digest of all that it was given
    files: dict[str, str]  # the digest of each that it wrote
    notes: dict[str, Any]  # the manifest's fields that it set


class Manifest(Struct):
    format: int
    artic3d: str
    code: str | None = None  # a digest of the code that wrote the GLBs
    title: str = ""
    name: str | None = None
    settings: dict[str, Any] = {}
    copies: dict[str, str] = {}  # the name of each file that repeats a photo, and that photo's
    passed_over: dict[str, str] = {}  # what each other thing in the folder is, by its name
    skipped: dict[str, str] = {}  # why, by id
    absent: dict[str, str] = {}  # the file of each photo that has no animal, by its id
    skeleton: dict[str, Any] | None = None
    edited_skeleton: bool = False  # whether the run's own skeleton file was passed to the fit
    candidates: list[CandidateRecord] = []
    photos: list[PhotoRecord] = []  # none until the fit has finished
    scenes: dict[str, SceneRecord] = {}  # by id, as the next are
    corrections: dict[str, CorrectionRecord] = {}
    sequence: SequenceRecord | None = None
    species: str | None = None  # the name of the one that the fit started from
    request: str | None = None  # a digest of all that `fit` was given, until another verb changes the animals
    guided: list[str] = []  # the uses of guidance that this request has been through
    seconds: dict[str, Seconds] = {}
    stages: dict[str, StepRecord] = {}
    files: dict[str, str] = {}  # digests
    sizes: dict[str, int] = {}

    @staticmethod
    def new() -> Manifest:
        return Manifest(FORMAT, version("artic3d"), code_digest())

    def fields(self) -> dict[str, Any]:
        """A copy, as JSON has it."""
        return json.loads(self.to_json())

    def content(self) -> dict[str, Any]:
        """The fields that say what the run is, without those that say how it was made and kept."""
        keeping = ("request", "guided", "seconds", "stages", "files", "sizes")
        return {key: value for key, value in self.fields().items() if key not in keeping}

    def updated(self, fields: dict[str, Any]) -> Manifest:
        return msgspec.convert(self.fields() | fields, Manifest)

    def to_json(self) -> str:
        return json.dumps(msgspec.to_builtins(self), indent=1)


def spare_of(fields: dict[str, Any]) -> bytes:
    """From the JSON as it stands, so that it is the same for a release whose manifest has more fields."""
    files = {name: value for name, value in fields["files"].items() if name != layout.SPARE}
    bare = fields | {"seconds": {}, "files": files, "checksum": None}
    checksum = digest(json.dumps(bare, sort_keys=True).encode())
    return json.dumps(bare | {"checksum": checksum}, sort_keys=True).encode()


def restored_from(spare: Path) -> str | None:
    """The manifest that this is the spare of, if it is whole."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        fields = json.loads(content := spare.read_bytes())
        if spare_of(fields) == content:
            return json.dumps(fields | {"files": fields["files"] | {layout.SPARE: digest(content)}}, indent=1)
    return None


def _matches_spare(fields: dict[str, Any]) -> bool:
    return layout.SPARE in fields.get("files", ()) and fields["files"][layout.SPARE] == digest(spare_of(fields))


def read_manifest(path: Path) -> Manifest:
    try:
        return parse_manifest(json.loads(path.read_bytes()), path)
    except (FileNotFoundError, NotADirectoryError) as error:
        if layout.holds_animals(path.parent):
            raise Damaged(f"{path} is missing; {REBUILD}") from error
        raise Artic3dError(f"{path.parent} is not a run: it has no {path.name}") from error
    except (ValueError, KeyError, TypeError) as error:
        if layout.is_run(path.parent):
            raise Damaged(f"{path} is damaged ({first_line(error)}); {REBUILD}") from error
        raise Damaged(f"{path} is damaged, or is not artic3d's: {first_line(error)}") from error


def parse_manifest(fields: Any, path: Path) -> Manifest:
    if fields["format"] > FORMAT and not _matches_spare(fields | {"format": FORMAT}):
        raise Artic3dError(
            f"{path.parent} has run format {fields['format']}, and this artic3d reads up to {FORMAT}; upgrade it"
        )
    manifest = msgspec.convert(fields, Manifest)
    has_spare = manifest.sizes or layout.SPARE in manifest.files  # format 1 has neither
    if (has_spare and not _matches_spare(fields)) or (manifest.photos and not manifest.files):
        raise ValueError("it is not what the fit wrote")
    names = [*manifest.files, *(photo.id for photo in manifest.photos), *manifest.scenes]
    names += [frame.id for frame in manifest.sequence.frames] if manifest.sequence else []
    names += [name for record in manifest.stages.values() for name in record.files]
    if outside := [name for name in names if not layout.is_inside(name)]:
        raise Artic3dError(f"{path} names {outside[0]}, which is outside the run")
    return manifest
