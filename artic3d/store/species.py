"""A species: all that is needed to fit a new photo, as a value and as one file. Reading that executes nothing."""

import io
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import msgspec
import safetensors.torch
import torch
from msgspec import Struct
from safetensors import SafetensorError
from torch import Tensor

from artic3d.detail.sculpt import Template
from artic3d.fitting.fit import Fit
from artic3d.fitting.review import usual_feet
from artic3d.model.body_plans import PLANS
from artic3d.model.rig import Animal, well_fitted
from artic3d.model.skeleton import parse_skeleton
from artic3d.perception.learned import Learned
from artic3d.perception.observations import Observations
from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.files import SIGNATURE
from artic3d.store import layout, records
from artic3d.store.observed import learned_from, learned_tensors
from artic3d.store.run import Run, decoded
from artic3d.store.tensors import Tensors, prefixed, tensor_bytes, under

FORMAT = 1
DESCRIPTION, TENSORS, COAT = "species.json", "species.safetensors", "coat.jpg"
MOST_ANIMALS = 24  # whose shapes and poses it keeps
MOST_BYTES = 200 * 2**20  # unpacked
OTHER_PLAN = 0.1  # the photos' probability of the species' body plan, below which they are refused
SEEING = "features", "masks"  # the settings that must be those that it was learned with


class Description(Struct):
    format: int
    name: str
    plan: str | None
    skeleton: dict[str, Any]
    anatomy: bool
    settings: dict[str, dict[str, Any]]
    feet: float | None


@dataclass(frozen=True)
class Species:
    name: str
    plan: str | None
    fit: Fit  # of some well-fitted animals, with one row of features for all that were seen
    learned: Learned
    templates: list[Template]
    coat: bytes  # a JPEG
    settings: dict[str, dict[str, Any]]
    feet: Tensor | None  # as `usual_feet` gives it, where there is no anatomy probe

    @staticmethod
    def of(run: Run, without: Collection[int] = (), dressed: bool = False) -> Species:
        """The one that the run started from, or else what it learned from its animals, less these.

        Only a `dressed` one is sure to have its coat, as the run may not be painted yet.
        """
        if layout.SPECIES in run.manifest.files:
            return parse_species(run.snapshot.read(layout.SPECIES), run.folder / layout.SPECIES)
        plain, settings = run.unrefined, {section: run.manifest.settings[section] for section in SEEING}
        learned = Species.taught(run.fit(), plain.animals, plain.sample, records.read_templates(run.snapshot), without)
        coat = plain.jpeg(plain.showpiece) if dressed else b""
        return replace(learned, name=run.title, plan=run.plan, coat=coat, settings=settings)

    @staticmethod
    def taught(
        fit: Fit, animals: list[Animal], seen: Observations, templates: list[Template], without: Collection[int] = ()
    ) -> Species:
        """What more photos are fitted to, with nothing that only its file needs."""
        others = [n for n in range(len(animals)) if n not in without] or list(without)
        rows = [others[k] for k in well_fitted([animals[n] for n in others])]
        rows = sorted(sorted(rows, key=lambda n: -animals[n].standing)[:MOST_ANIMALS])
        features = replace(fit.features, sums=fit.features.sums[others].sum(0, keepdim=True))
        best = replace(fit.of_photos(rows), features=features, warps=None)
        feet = None if seen.readings else usual_feet(seen, fit)
        return Species("", None, best, seen.learned, templates, b"", {}, feet)

    def check_plan(self, seen: Observations) -> None:
        if self.plan and seen.readings:
            shares = dict(zip(PLANS, seen.readings.plans.mean(0).tolist()))
            if shares[self.plan] < OTHER_PLAN and shares[shown := max(shares, key=shares.__getitem__)] > 0.5:
                raise Artic3dError(
                    f"the species {self.name} has another body plan ({self.plan}) than the photos show ({shown}); "
                    "give one of theirs, or none"
                )

    def to_bytes(self) -> bytes:
        skeleton, feet = (
            records.skeleton_record(self.fit.model.skeleton),
            None if self.feet is None else float(self.feet),
        )
        skeleton["reference"] = None  # it names a photo
        description = Description(FORMAT, self.name, self.plan, skeleton, self.learned.anatomy, self.settings, feet)
        tensors = prefixed("fit", records.fit_tensors(self.fit))
        tensors |= prefixed("learned", learned_tensors(self.learned))
        tensors |= prefixed("detail", records.template_tensors(self.templates))
        files = {DESCRIPTION: msgspec.json.encode(description), TENSORS: tensor_bytes(tensors), COAT: self.coat}
        with ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(
                    ZipInfo(name), content.replace(SIGNATURE.encode(), SIGNATURE.lower().encode()), ZIP_DEFLATED, 1
                )
            archive.comment = SIGNATURE.encode()
        return buffer.getvalue()


def read_species(path: Path) -> Species:
    if not path.is_file():
        advice = "; `artic3d export RUN --format species` writes one" * path.is_dir()
        raise Artic3dError(f"the species file {path} {'is a folder' if path.is_dir() else 'does not exist'}{advice}")
    return parse_species(path.read_bytes(), path)


def parse_species(content: bytes, path: Path) -> Species:
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError("it is far too large")
            if (format := msgspec.json.decode(archive.read(DESCRIPTION))["format"]) > FORMAT:
                raise Artic3dError(
                    f"{path} has species format {format}, and this artic3d reads up to {FORMAT}; upgrade it"
                )
            description = msgspec.json.decode(archive.read(DESCRIPTION), type=Description)
            return _checked(description, safetensors.torch.load(archive.read(TENSORS)), archive.read(COAT))
    except Artic3dError:
        raise
    except (
        BadZipFile,
        zlib.error,
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        RuntimeError,
        OSError,
        EOFError,
    ) as error:
        raise Artic3dError(f"{path} is damaged, or is no species file ({first_line(error)[:120]})") from error


def _checked(description: Description, tensors: Tensors, coat: bytes) -> Species:
    """The kernels trust every index that they are given."""
    fit = records.fit_from(under("fit", tensors), parse_skeleton(description.skeleton))
    surface, skeleton = fit.model.surface, fit.model.skeleton
    limits = [(rows, len(surface)) for rows in (surface.faces, surface.mirror, fit.features.vertices)]
    limits += [(surface.bones, len(skeleton)), (surface.taps, fit.model.shape().points[0, :, 0].numel())]
    shapes = {surface.weights.shape, surface.bones.shape}, {surface.uvs.shape, (*surface.faces.shape[:1], 3, 2)}
    if any(rows.dtype != torch.long or rows.min() < 0 or rows.max() >= count for rows, count in limits):
        raise ValueError("an index is out of range")
    if any(len(same) > 1 for same in shapes) or not all(values.isfinite().all() for values in tensors.values()):
        raise ValueError("its numbers do not make a model")
    if description.plan not in (*PLANS, None) or set(description.settings) != set(SEEING):
        raise ValueError("its description is not ours")
    fit.finished(), decoded(coat)
    learned = learned_from(under("learned", tensors), description.anatomy)
    templates, feet = records.templates_from(under("detail", tensors)), description.feet
    feet_likeness = None if feet is None else torch.tensor(feet)
    return Species(
        description.name, description.plan, fit, learned, templates, coat, description.settings, feet_likeness
    )
