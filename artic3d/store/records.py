"""Observations, fits and animals as bytes, and back. Reading them executes nothing."""

import json
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any

import msgspec
import safetensors.torch
import torch
from torch import Tensor

from artic3d.geometry.crops import Crop
from artic3d.model.rig import Animal, Rig
from artic3d.model.skeleton import Skeleton, parse_skeleton
from artic3d.model.surface import Surface
from artic3d.perception.learned import Exemplars, Learned, Probe, Projection
from artic3d.perception.observations import Observations
from artic3d.perception.readings import Readings
from artic3d.store import layout
from artic3d.store.snapshot import Snapshot

if TYPE_CHECKING:
    from artic3d.detail.sculpt import Template
    from artic3d.fitting.fit import Fit

type Tensors = dict[str, Tensor]

# Each field of `Learned`, with its type and the stored names of its own fields.
LEARNED: dict[str, tuple[type, tuple[str, ...]]] = {
    "coarse": (Probe, ("probe_weight", "probe_bias")),
    "fine": (Probe, ("finer_weight", "finer_bias")),
    "exemplars": (Exemplars, ("witnesses",)),
    "intruder": (Probe, ("foreign_weight", "foreign_bias")),
    "projection": (Projection, ("mean", "basis", "centres")),
    "kinship": (Probe, ("kin_weight", "kin_bias")),
}


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(f"{prefix}."): t for name, t in tensors.items() if name.startswith(f"{prefix}.")}


def arrays_of(record: Any) -> Tensors:
    return {f.name: value for f in fields(record) if isinstance(value := getattr(record, f.name), Tensor)}


def tensor_bytes(tensors: Tensors) -> bytes:
    return safetensors.torch.save({key: t.detach().cpu().contiguous().clone() for key, t in tensors.items()})


def read_tensors(snapshot: Snapshot, name: str) -> Tensors:
    return safetensors.torch.load(snapshot.read(name))


def learned_tensors(learned: Learned) -> Tensors:
    return {
        name: tensor
        for field, (_, names) in LEARNED.items()
        if (part := getattr(learned, field))
        for name, tensor in zip(names, arrays_of(part).values())
    }


def learned_from(stored: Tensors, anatomy: bool) -> Learned:
    parts: dict[str, Any] = {
        field: kind(*(stored[name] for name in names)) if names[0] in stored else None
        for field, (kind, names) in LEARNED.items()
    }
    return Learned(**parts, anatomy=anatomy)


def observation_files(seen: Observations) -> dict[str, bytes]:
    learned = prefixed("learned", learned_tensors(seen.learned))
    readings = prefixed("readings", arrays_of(seen.readings)) if seen.readings else {}
    return {
        layout.OBSERVATIONS: tensor_bytes(arrays_of(seen) | learned | readings),
        layout.OBSERVED: json.dumps({"ids": seen.ids, "crops": [asdict(crop) for crop in seen.crops]}).encode(),
    }


def read_observations(snapshot: Snapshot) -> Observations:
    """In the order in which they were seen, which need not be that of the animals."""
    record, tensors = json.loads(snapshot.read(layout.OBSERVED)), read_tensors(snapshot, layout.OBSERVATIONS)
    arrays = {name: tensor for name, tensor in tensors.items() if "." not in name}
    crops = msgspec.convert(record["crops"], list[Crop])
    readings = Readings(**read) if (read := under("readings", tensors)) else None
    learned = learned_from(under("learned", tensors), bool(readings))
    return Observations(record["ids"], crops, learned=learned, readings=readings, **arrays)


def skeleton_record(skeleton: Skeleton) -> dict[str, Any]:
    return json.loads(skeleton.to_json())


def fit_tensors(fit: Fit) -> Tensors:
    state = prefixed("shape", fit.model.shape.state_dict()) | arrays_of(fit)
    for prefix, record in (("surface", fit.model.surface), ("poses", fit.poses), ("features", fit.features)):
        state |= prefixed(prefix, arrays_of(record))
    numbers = {"subdivisions": fit.model.shape.subdivisions, "individual": fit.individual}
    return state | {key: torch.tensor(value) for key, value in numbers.items()}


def fit_files(fit: Fit, name: str, stage: str | None = None) -> dict[str, bytes]:
    """Its state under this name, and the curves of the stage that led to it."""
    return {name: tensor_bytes(fit_tensors(fit))} | ({layout.losses(stage): _curves(fit)} if stage else {})


def _curves(fit: Fit) -> bytes:
    """One entry a phase, to four digits."""
    phases = [
        {"free": c.free, "terms": {name: [float(f"{v:.4g}") for v in term.tolist()] for name, term in c.terms.items()}}
        for c in fit.curves
    ]
    return json.dumps(phases).encode()


def read_fit(snapshot: Snapshot, name: str) -> Fit:
    fit = fit_from(read_tensors(snapshot, name), parse_skeleton(snapshot.manifest.skeleton))
    return replace(fit, individual=True) if name == layout.MODEL else fit


def fit_from(state: Tensors, skeleton: Skeleton) -> Fit:
    from artic3d.fitting.features import VertexFeatures  # slow to import, and finished animals do without
    from artic3d.fitting.fit import Fit
    from artic3d.model.animal import Model
    from artic3d.model.pose import Poses
    from artic3d.model.shape import Shape

    poses = Poses(**{"sizes": torch.ones(state["poses.joints"].shape[:2])} | under("poses", state))  # before format 3
    shape = Shape(skeleton, len(poses), int(state["subdivisions"]), torch.Generator())
    shape.requires_grad_(False).load_state_dict(under("shape", state))
    model = Model(shape, Surface(**under("surface", state), bone_count=len(skeleton)))
    individual = bool(state.get("individual"))
    return Fit(model, poses, VertexFeatures(**under("features", state)), None, state.get("warps"), individual)


def template_tensors(templates: list[Template]) -> Tensors:
    return {f"{k}.{name}": values for k, row in enumerate(templates) for name, values in arrays_of(row).items()}


def templates_from(tensors: Tensors) -> list[Template]:
    from artic3d.detail.sculpt import Template

    return [Template(**under(str(k), tensors)) for k in range(len(tensors) // len(fields(Template)))]


def template_files(templates: list[Template]) -> dict[str, bytes]:
    return {layout.DETAIL: tensor_bytes(template_tensors(templates))} if templates else {}


def read_templates(snapshot: Snapshot) -> list[Template]:
    """One a region; or none, if the run had no detail stage."""
    return templates_from(read_tensors(snapshot, layout.DETAIL) if layout.DETAIL in snapshot.manifest.files else {})


def animal_files(species: Rig, animals: list[Animal]) -> dict[str, bytes]:
    rows = [prefixed("rig", arrays_of(a.rig)) | prefixed("camera", arrays_of(a.camera)) | arrays_of(a) for a in animals]
    shared = prefixed("surface", arrays_of(species.surface)) | prefixed("species", arrays_of(species))
    return {layout.ANIMALS: tensor_bytes({name: torch.stack([row[name] for row in rows]) for name in rows[0]} | shared)}
