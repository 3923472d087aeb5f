"""All the scores of a run, or of another method's meshes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from artic3d.config import load_settings
from artic3d.data.photos import Photo
from artic3d.evaluation.keypoints import PROTOCOLS, Keypoints
from artic3d.evaluation.scans import errors_3d, read_scan
from artic3d.evaluation.surface import PhotoMesh
from artic3d.geometry.crops import box_of
from artic3d.inputs.annotation import Annotation
from artic3d.inputs.annotations import annotations_of, on_photos, read_annotations
from artic3d.inputs.folders import find_photos
from artic3d.perception.observations import Observations
from artic3d.runtime.devices import one_thread
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import listed, log, track
from artic3d.store.run import Run


@dataclass(frozen=True)
class Entry:
    """An annotated photo, and its mesh if it has one."""

    id: str
    note: Annotation
    mesh: PhotoMesh | None


@one_thread()
def entries_of_run(run: Run, files: Sequence[Path], species: str | None, protocol: str) -> list[Entry]:
    """Every annotated photo of the run's ensemble, those that it skipped or left out too."""
    names = {photo.id: photo.file for photo in run.records} | run.manifest.absent
    meshes = {animal.id: PhotoMesh.of(animal) for animal in run.animals}
    notes = _matched([Photo(id, Path(name), name) for id, name in names.items()], files, species, protocol)
    return [
        Entry(p.id, note.in_pixels(meshes[p.id].size if p.id in meshes else note.size or (100, 100)), meshes.get(p.id))
        for p, note in notes.items()
    ]


def entries_of_meshes(
    folder: Path, files: Sequence[Path], photos: Path | None, species: str | None, protocol: str
) -> tuple[list[Entry], Observations | None]:
    """With the photos, those are the ensemble, and DINO can be run on them. Without, all that is annotated is."""
    if not any(folder.glob("*.npz")):
        raise Artic3dError(f"{folder} is neither a run nor a folder of .npz meshes")
    seen = None
    if photos:
        from artic3d.perception.observe import observe

        found = _matched(find_photos(photos), files, species, protocol)
        notes = {photo.id: note for photo, note in on_photos(found).items()}
        if any(note.keypoints for note in notes.values()):
            seen, _ = observe(list(found), load_settings().perception)
    else:
        notes = {Path(name).stem: note for name, note in read_annotations(files, species, protocol).items()}
    entries = []
    for id, note in notes.items():
        if note.size is None:
            raise Artic3dError("these annotations do not give the photos' sizes; pass --photos")
        entries.append(
            Entry(
                id, note, PhotoMesh.read(folder / f"{id}.npz", note.size) if (folder / f"{id}.npz").exists() else None
            )
        )
    if len({(len(entry.mesh.vertices), entry.mesh.faces.numpy().tobytes()) for entry in entries if entry.mesh}) > 1:
        raise Artic3dError(f"the meshes in {folder} must all have the same vertex order and faces")
    return entries, seen


def _matched(photos: list[Photo], files: Sequence[Path], species: str | None, protocol: str) -> dict[Photo, Annotation]:
    notes = annotations_of(photos, files, species, protocol, "annotation")
    if missing := [photo.name for photo in photos if photo not in notes]:
        log.warning("no annotation for %s", listed(missing))
    return notes


@one_thread()
def score(
    entries: list[Entry], seen: Observations | None, protocol: str, scans: Path | None
) -> tuple[dict[str, Any], Keypoints | None, np.ndarray]:
    """The scores; and, for a picture, the true keypoints and where they were carried."""
    meshes = [entry.mesh for entry in entries]
    rows = {entry.id: _of_one_photo(entry, scans) for entry in track(entries, "Scoring")}
    areas = np.array([row.pop("area", np.nan) for row in rows.values()])
    if scans and not any("error3d" in row or "scan_to_mesh" in row for row in rows.values()):
        raise Artic3dError(f"{scans} holds no scan that has a photo's id, and three of its keypoints or a `length`")
    result: dict[str, Any] = {"photos": len(entries), "reconstructed": sum(mesh is not None for mesh in meshes)}
    truth = (
        Keypoints([entry.note for entry in entries], PROTOCOLS[protocol])
        if any(e.note.keypoints for e in entries)
        else None
    )
    carried, details = np.empty(0), {}
    if truth:
        carried = truth.over_surface(meshes)
        result |= {"protocol": protocol, "threshold_base": truth.protocol.base, **truth.pck(carried)}
        if np.isfinite(areas).all() and any(meshes):
            result["reprojection_pck15"] = truth.reprojection(meshes, areas.clip(1))
        dino = seen and truth.dino_baseline(seen, [seen.ids.index(id) if id in seen.ids else None for id in rows])
        details["baselines"] = {"same_place": truth.pck(truth.same_place()), "dino_nearest_neighbour": dino}
        details["per_keypoint"] = {name: truth.pck(carried, np.array(truth.names) == name) for name in truth.names}
    for key in dict.fromkeys(key for row in rows.values() for key in row):
        result[key] = round(float(np.mean([row[key] for row in rows.values() if key in row])), 3)
    per_photo = {id: {key: round(value, 3) for key, value in row.items()} for id, row in rows.items()}
    if truth:
        for row, own in zip(per_photo.values(), truth.pck_by_photo(carried)):
            row |= own
    return result | details | {"per_photo": per_photo}, truth, carried


def _of_one_photo(entry: Entry, scans: Path | None) -> dict[str, float]:
    note, mesh = entry.note, entry.mesh if entry.mesh and entry.mesh.mask.any() else None
    row: dict[str, float] = {}
    if (true := note.mask()) is not None:
        row |= {"iou": 0.0, "area": float(true.sum())}
        if mesh:
            true = np.asarray(Image.fromarray(true).resize(mesh.mask.shape[::-1]))
            row["iou"] = float((true & mesh.mask).sum() / (true | mesh.mask).sum())
    if note.box:
        ours, theirs = np.array(box_of(mesh.mask, mesh.size) if mesh else [0] * 4), np.array(note.box)
        overlap = (np.minimum(ours, theirs)[2:] - np.maximum(ours, theirs)[:2]).clip(0).prod()
        row["box_iou"] = float(overlap / ((ours[2:] - ours[:2]).prod() + note.area - overlap))
    scan = read_scan(scans, entry.id, note) if scans else None
    return row | (errors_3d(mesh, scan, note) if scan else {})
