"""The report's page, which opens from disk with no network and no server."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import torch
from jinja2 import Environment, PackageLoader, StrictUndefined

from artic3d.data.corrections import FACINGS
from artic3d.model.skeleton import Skeleton
from artic3d.report import cards, curves, preview
from artic3d.report.views import photo_view, whole_view
from artic3d.runtime.progress import counted
from artic3d.store import layout
from artic3d.store.manifest import Damaged
from artic3d.store.run import Run
from artic3d.store.sequence import Sequence

STAGES = {
    layout.MASKS_PICTURE: "What was taken for the animal, and its parts. Red is what may hide it",
    layout.SKELETON_PICTURE: "The skeletons that were tried, best first; then the chosen one",
    layout.SHARED_PICTURE: "The shape that all photos share, on each of them",
    layout.SKIN_PICTURE: "That shape with its skin, at rest",
    layout.ANIMALS_PICTURE: "Each animal with its coat, turned to a new side",
}


def page_files(run: Run) -> dict[str, bytes]:
    """The page, once all that it shows is in the run."""
    environment = Environment(loader=PackageLoader("artic3d.report", "."), autoescape=True, undefined=StrictUndefined)
    environment.globals["counted"] = counted
    species: dict[str, Any] = {
        "key": "species",
        "name": "The species' shared model",
        "download": layout.species_glb(run.title),
    }
    species_view = {"script": layout.card_script("species"), "whole": whole_view(run.species, run.species.vertices)}
    models = [] if isinstance(run, Sequence) else [*_models(run), *_absent(run)]
    species |= _filmed(run) if isinstance(run, Sequence) else {}
    data = {
        "models": [*models, species_view | species],
        "skin": layout.SKIN_SCRIPT,
        "first": run.ids[run.showpiece],
        "bones": [{"name": bone.name, "side": bone.side} for bone in run.skeleton.bones],
        "starts": _starts(run.skeleton),
    }
    page = environment.get_template("report.html.j2").render(
        run=run, layout=layout, models=models, data=data, facings=FACINGS, sheets=_sheets(run), curves=curves
    )
    return {
        layout.REPORT: page.encode(),
        layout.SCORES: b"",  # `eval` fills it, and any change to the animals empties it
        layout.SKIN_SCRIPT: preview.skin_script(run.species.surface),
        layout.VIEWER: (files("artic3d.report") / "model-viewer.min.js").read_bytes(),
    }


def _models(run: Run) -> Iterator[dict[str, Any]]:
    for n, record in enumerate(run.manifest.photos):
        for version in (run, run.unrefined)[: 1 + record.is_refined]:
            animal, key = version.animals[n], cards.key(version, n)
            refused = None if record.is_refined else record.refinement
            yield (
                _photo(run, record.id, record.file)
                | json.loads(run.snapshot.read(layout.card_views(key)))
                | {
                    "key": key,
                    "name": record.file + ", unrefined" * (version is not run),
                    "unrefined": version is not run,
                    "quality": animal.quality,
                    "poor": bool(animal.faults),
                    "doubts": [asdict(doubt) for doubt in animal.doubts],
                    "note": f"Its refinement was rejected: {refused.reason}." if refused else "",
                    "size": [record.crop.width, record.crop.height],
                    "square": [record.crop.left, record.crop.top, record.crop.side, record.crop.side],
                    "crop": layout.crop(record.id),
                    "picture": layout.card_picture(key),
                    "overlay": layout.card_overlay(key),
                    "script": layout.card_script(key),
                    "download": version.glb_name(n),
                }
            )


def _filmed(run: Sequence) -> dict[str, Any]:
    """A sequence has one model. The viewer follows its path, since it may walk far."""
    clip, rig = run.motion(), run.animals[0].rig
    theta = photo_view(run.animals[0]).orbit[0]
    path = torch.column_stack([clip.times, clip.shifts * torch.tensor([1, 0, 1])]).double().round(decimals=3).tolist()
    view = whole_view(rig, rig.vertices, theta)
    return {"name": "The motion", "video": layout.FOOTAGE, "start": run.times[0], "path": path, "whole": view}


def _absent(run: Run) -> Iterator[dict[str, Any]]:
    """The photos without an animal that a correction could give one."""
    for id, scene in run.manifest.scenes.items():
        if id not in run.ids:
            note = f"Skipped: {run.skipped[id]}. A box may help." if id in run.skipped else "It is left out."
            yield _photo(run, id, scene.file) | {"note": note, "size": [scene.width, scene.height]}


def _photo(run: Run, id: str, file: str) -> dict[str, Any]:
    record = run.manifest.corrections.get(id)
    return {
        "id": id,
        "key": layout.card_key(id),
        "name": file,
        "scene": layout.scene(id) if layout.scene(id) in run.manifest.files else None,
        "corrections": record.wanted.words() if record else [],
        "undoable": bool(record and record.commands),
    }


def _starts(skeleton: Skeleton) -> list[int]:
    """For each bone, the one whose end it is drawn from; or -1 for the root's start, where tails and hind legs hang."""
    starts = []
    for bone, parent in zip(skeleton.bones, skeleton.parents):
        above = skeleton.bones[parent]
        at_its_start = parent >= 0 and math.dist(bone.start, above.start) < math.dist(bone.start, above.end)
        starts.append(skeleton.parents[parent] if at_its_start else parent)
    return starts


def _sheets(run: Run) -> list[dict[str, Any]]:
    """One from before format 5 has no names."""
    sheets = []
    for file, caption in ((file, caption) for file, caption in STAGES.items() if file in run.manifest.files):
        sheets.append({"file": file, "caption": caption, "names": []})
        with suppress(Damaged):
            sheets[-1] |= json.loads(run.snapshot.read(layout.tile_names(file)))
    return sheets
