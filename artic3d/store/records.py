"""Fits and animals as bytes, and back. Reading them executes nothing."""

import json
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import torch

from artic3d.model.rig import Animal, Rig
from artic3d.model.skeleton import Skeleton, parse_skeleton
from artic3d.model.surface import Surface
from artic3d.store import layout
from artic3d.store.snapshot import Snapshot
from artic3d.store.tensors import Tensors, arrays_of, packed, prefixed, read_tensors, tensor_bytes, under

if TYPE_CHECKING:
    from artic3d.detail.sculpt import Template
    from artic3d.fitting.fit import Fit


def skeleton_record(skeleton: Skeleton) -> dict[str, Any]:
    return json.loads(skeleton.to_json())


def fit_tensors(fit: Fit) -> Tensors:
    state = prefixed("shape", fit.model.shape.state_dict()) | arrays_of(fit)
    for prefix, record in (("surface", fit.model.surface), ("poses", fit.poses), ("features", fit.features)):
        state |= prefixed(prefix, arrays_of(record))
    numbers = {"subdivisions": fit.model.shape.subdivisions, "individual": fit.individual}
    return state | {key: torch.tensor(value) for key, value in numbers.items()}


HALVED = "shape.mlps.own", "features.sums", "warps"  # they have a long row a photo, and three digits are enough


def fit_files(fit: Fit, name: str, stage: str | None = None) -> dict[str, bytes]:
    """Its state under this name, and the curves of the stage that led to it."""
    state = {key: values.half() if key in HALVED else values for key, values in fit_tensors(fit).items()}
    return {name: tensor_bytes(packed(state))} | ({layout.losses(stage): _curves(fit)} if stage else {})


def _curves(fit: Fit) -> bytes:
    """One entry a phase, to four digits."""
    phases = [
        {"free": c.free, "terms": {name: [float(f"{v:.4g}") for v in term.tolist()] for name, term in c.terms.items()}}
        for c in fit.curves
    ]
    return json.dumps(phases).encode()


def read_fit(snapshot: Snapshot, name: str) -> Fit:
    state = {key: values.float() if key in HALVED else values for key, values in read_tensors(snapshot, name).items()}
    fit = fit_from(state, parse_skeleton(snapshot.manifest.skeleton))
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
    surface = prefixed("surface", arrays_of(species.surface))
    taps = {name: surface.pop(name) for name in ("surface.taps", "surface.tap_weights")}
    shared = surface | packed(taps) | prefixed("species", arrays_of(species))
    return {layout.ANIMALS: tensor_bytes({name: torch.stack([row[name] for row in rows]) for name in rows[0]} | shared)}
