"""A run's observations. Each photo's have a file of their own, so that a large run can take one more cheaply."""

import json
from dataclasses import asdict, replace
from typing import Any

import msgspec
import torch

from artic3d.geometry.crops import Crop
from artic3d.perception.learned import Exemplars, Learned, Probe, Projection
from artic3d.perception.observations import Observations
from artic3d.perception.readings import Readings
from artic3d.store import layout
from artic3d.store.snapshot import Snapshot
from artic3d.store.tensors import Tensors, arrays_of, packed, prefixed, read_tensors, tensor_bytes, under

# Each field of `Learned`, with its type and the stored names of its own fields.
LEARNED: dict[str, tuple[type, tuple[str, ...]]] = {
    "coarse": (Probe, ("probe_weight", "probe_bias")),
    "fine": (Probe, ("finer_weight", "finer_bias")),
    "exemplars": (Exemplars, ("witnesses",)),
    "intruder": (Probe, ("foreign_weight", "foreign_bias")),
    "projection": (Projection, ("mean", "basis", "centres")),
    "kinship": (Probe, ("kin_weight", "kin_bias")),
}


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


def photo_files(seen: Observations) -> dict[str, bytes]:
    readings = prefixed("readings", arrays_of(seen.readings)) if seen.readings else {}
    columns = arrays_of(replace(seen, features=seen.features.half())) | readings
    rows = ({name: values[n] for name, values in columns.items()} for n in range(len(seen)))
    return {layout.observed(id): tensor_bytes(packed(row)) for id, row in zip(seen.ids, rows)}


def index_files(crops: dict[str, Crop], learned: Learned) -> dict[str, bytes]:
    """Which photos there are, and what was learned from them."""
    return {
        layout.OBSERVATIONS: tensor_bytes(prefixed("learned", learned_tensors(learned))),
        layout.OBSERVED: json.dumps({"ids": [*crops], "crops": [*map(asdict, crops.values())]}).encode(),
    }


def observation_files(seen: Observations) -> dict[str, bytes]:
    return photo_files(seen) | index_files(dict(zip(seen.ids, seen.crops)), seen.learned)


def read_crops(snapshot: Snapshot) -> dict[str, Crop]:
    """By id, in the order in which the photos were seen, which need not be that of the animals."""
    record = json.loads(snapshot.read(layout.OBSERVED))
    return dict(zip(record["ids"], msgspec.convert(record["crops"], list[Crop])))


def read_observations(snapshot: Snapshot, ids: list[str] | None = None) -> Observations:
    """Of these photos, or else of all."""
    crops, tensors = read_crops(snapshot), read_tensors(snapshot, layout.OBSERVATIONS)
    ids = list(crops) if ids is None else ids
    if "masks" in tensors:  # before format 6, that one file held them all
        order = list(map(list(crops).index, ids))
        columns = {name: values[order] for name, values in tensors.items() if not name.startswith("learned.")}
    else:
        rows = [read_tensors(snapshot, layout.observed(id)) for id in ids]
        if any("invented" in row for row in rows):  # photos that were added to an enhanced run have none
            rows = [{"invented": torch.zeros_like(row["masks"])} | row for row in rows]
        columns = {name: torch.stack([row.pop(name) for row in rows]) for name in list(rows[0])}
    arrays = {name: values for name, values in columns.items() if "." not in name}
    arrays["features"] = arrays["features"].float()
    readings = Readings(**read) if (read := under("readings", columns)) else None
    learned = learned_from(under("learned", tensors), bool(readings))
    return Observations(ids, [crops[id] for id in ids], learned=learned, readings=readings, **arrays)
