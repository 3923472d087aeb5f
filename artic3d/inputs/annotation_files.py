"""Annotation files as their tools write them.

These are COCO, Label Studio, DeepLabCut, Animal-Pose, StanfordExtra, LASSIE and Pascal-Part.
"""

import ast
import csv
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from artic3d.data.names import SUFFIXES, folded
from artic3d.geometry.boxes import Box
from artic3d.inputs.annotation import Annotation, box_around
from artic3d.inputs.deeplabcut import LEVELS, read_deeplabcut
from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.progress import listed

PASCAL_ANIMALS = ("bird", "cat", "cow", "dog", "horse", "sheep")
CLICK = 4  # pixels. A box with a shorter side is a slip of the mouse


def read_files(paths: Sequence[Path], stems: set[str] | None = None) -> list[Annotation]:
    """In their order. A folder holds Pascal-Part files, of which only those with one of the `stems` are opened."""
    readers = {".json": _json, ".csv": _csv, ".mat": _pascal}
    notes: list[Annotation] = []
    for path in paths:
        files = [f for f in sorted(path.glob("*.mat")) if stems is None or f.stem in stems] if path.is_dir() else [path]
        for file in files:
            if not (reader := readers.get(file.suffix.lower())):
                raise Artic3dError(f"{file}: annotations are {', '.join(readers)} files, or a folder of .mat files")
            try:
                with _reading(""), np.errstate(all="ignore"):
                    notes += _checked(list(reader(file)))
            except OSError as error:
                raise Artic3dError(f"{file}: {error.strerror or first_line(error)}") from error
            except (ValueError, csv.Error, MatReadError) as error:
                raise Artic3dError(f"{file} is not an annotation file that can be read: {first_line(error)}") from error
    if not any(note.box or note.keypoints for note in notes):
        raise Artic3dError(f"{listed(list(map(str, paths)))}: no animals are annotated")
    spelling = {folded(name.strip()): name.strip() for note in reversed(notes) for name in note.keypoints}
    return [
        replace(note, keypoints={spelling[folded(name.strip())]: xy for name, xy in note.keypoints.items()})
        for note in notes
    ]


def _checked(notes: list[Annotation]) -> list[Annotation]:
    """Without stray clicks. Boxes that cannot be x, y, width and height in pixels are refused."""
    for note in notes:
        if not np.isfinite([*(note.box or ()), *chain(*note.keypoints.values())]).all():
            raise ValueError(f"a box or a keypoint of {note.name} has a value that is not a number")
    boxed = [note for note in notes if note.box and note.area]
    if boxed and all(max(note.extent) <= 2 for note in boxed):
        raise ValueError(
            "its boxes are fractions of the photos, which tools count from a corner or from the centre; "
            "export them as x, y, width and height in pixels"
        )
    if sized := [(*note.extent, *note.size) for note in boxed if note.size]:
        start, end, size = np.split(np.array(sized), 3, 1)
        as_corners = ((start >= 0) & (start < end - start) & (end - start <= size + 1)).all()
        if as_corners and len(sized) > 2 and (end > 1.05 * size).any(1).mean() >= 0.5:
            raise ValueError("its boxes reach past the photos, and look like corners; a box is x, y, width and height")
    return [
        replace(note, box=None) if note.box and np.ptp(np.reshape(note.box, (2, 2)), axis=0).min() < CLICK else note
        for note in notes
    ]


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """Turns whatever a wrong value raises into a ValueError that starts with its place."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(
            place + (f"{error} is missing" if isinstance(error, KeyError) else first_line(error))
        ) from error


def _size(width: Any, height: Any) -> tuple[int, int] | None:
    size = int(float(width or 0)), int(float(height or 0))
    return size if min(size) > 0 else None


def _file_name(name: Any) -> str:
    if not isinstance(name, str):
        raise ValueError(f"a photo's name is text, not {json.dumps(name)}")
    return PureWindowsPath(name.strip()).as_posix()


def _id(value: Any) -> str:
    """Equal for 1, 1.0 and "1"."""
    return str(value).strip().removesuffix(".0")


def _is_set(flag: Any) -> bool:
    return folded(_id(flag)) not in ("0", "false", "no", "none", "")


def _box(values: Any, degrees: Any = 0, pivot: float = 0.5) -> Box:
    """Around [x, y, width, height], turned clockwise about its centre or, with a pivot of 0, its first corner."""
    if not isinstance(values, list) or len(values) != 4 or not np.isfinite(np.array(values, float)).all():
        raise ValueError(f"a box is [x, y, width, height], not {values}")
    corner, sides = np.array(values, float).reshape(2, 2)
    if not (angle := math.radians(float(degrees or 0))):
        return box_around(np.stack([corner, corner + sides]))
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    return box_around(corner + pivot * sides + (np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) - pivot) * sides @ turn)


def _visible(values: Any, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    rows = np.reshape(np.array(values or [], float), (-1, 3))
    names = names if len(names) == len(rows) else [str(n) for n in range(len(rows))]
    return {
        str(name): (x, y) for name, (x, y, shown) in zip(names, rows.tolist()) if shown > 0 and math.isfinite(x + y)
    }


def _json(path: Path) -> Iterator[Annotation]:
    data = json.loads(path.read_bytes())
    if isinstance(data, dict) and "images" in data:
        return _coco(data)
    entries = data if isinstance(data, list) else [data]
    return _stanford_extra(entries) if any("img_path" in entry for entry in entries) else _label_studio(entries)


def _stanford_extra(entries: list[Any]) -> Iterator[Annotation]:
    for number, entry in enumerate(entries, 1):
        with _reading(f"entry {number}: "):
            size = _size(entry["img_width"], entry["img_height"])
            outline = {"size": list(size[::-1]), "counts": entry["seg"]} if size and entry.get("seg") else None
            name, keypoints = _file_name(entry["img_path"]), _visible(entry.get("joints"), ())
            yield Annotation(name, keypoints, _box(entry["img_bbox"]), outline, size, kind="dog")


def _coco(data: Any) -> Iterator[Annotation]:
    # Animal-Pose maps ids to file names, and gives a box by its corners.
    cornered = isinstance(data["images"], dict)
    rows = [{"id": id, "file_name": name} for id, name in data["images"].items()] if cornered else data["images"]
    images = {_id(image["id"]): image for image in rows}
    if len({(_id(image["id"]), image["file_name"]) for image in rows}) > len(images):
        raise ValueError("two of its images have the same id")
    categories = {_id(category["id"]): category for category in data.get("categories") or []}
    for number, note in enumerate(data["annotations"], 1):
        with _reading(f"annotation {number}: "):
            if (image := images.get(_id(note["image_id"]))) is None:
                raise ValueError(f"no image has the id {note['image_id']}")
            category, outline = categories.get(_id(note.get("category_id")), {}), note.get("segmentation") or None
            box = None
            if cornered:
                box = box_around(np.array(note["bbox"], float).reshape(2, 2))
            elif note.get("bbox"):
                box = _box(note["bbox"], (note.get("attributes") or {}).get("rotation"))  # as CVAT notes it
            elif isinstance(outline, list):
                box = box_around(np.array([*chain(*outline)], float).reshape(-1, 2))
            yield Annotation(
                _file_name(image["file_name"]),
                _visible(note.get("keypoints"), category.get("keypoints", ())),
                box,
                outline,
                _size(image.get("width"), image.get("height")),
                kind=str(category.get("name") or _id(note.get("category_id") or "")),
                crowd=_is_set(note.get("iscrowd")),
            )


def _label_studio(tasks: list[Any]) -> Iterator[Annotation]:
    """Its JSON and JSON-MIN exports. Of a task's annotations, the last that was not cancelled counts."""
    for number, task in enumerate(tasks, 1):
        with _reading(f"task {number}: "):
            data = task.get("data", task)
            pictures = [v for v in data.values() if isinstance(v, str) and any(s in v.lower() for s in SUFFIXES)]
            if not (name := data.get("image") or next(iter(pictures), task.get("file_upload"))):
                raise ValueError("it names no image, as COCO, Label Studio and StanfordExtra do")
            if "data" in task:
                done = [a for a in task.get("annotations") or task.get("completions") or [] if not _skipped(a)]
                rows = [row | row["value"] for row in (done[-1]["result"] if done else []) if "value" in row]
            else:
                rows = [row for v in task.values() if isinstance(v, list) for row in v if isinstance(row, dict)]
            regions: dict[Any, dict[str, Any]] = {}  # a shape and its label may be two rows with one id
            for n, row in enumerate(rows):
                regions.setdefault(row.get("id", n), {}).update(row)
            yield from _label_studio_regions(name.strip(), [r for r in regions.values() if "original_width" in r])


def _skipped(annotation: dict[str, Any]) -> bool:
    return _is_set(annotation.get("was_cancelled"))


def _label_studio_regions(name: str, regions: list[dict[str, Any]]) -> Iterator[Annotation]:
    """Its numbers are percentages of the picture's sides. A keypoint belongs to each box that it lies in."""
    keypoints, boxes, size = [], [], None
    for region in regions:
        if not (size := _size(region["original_width"], region["original_height"])):
            raise ValueError("a region's original_width or original_height is empty")
        label = next((str(words[0]) for key, words in region.items() if key.endswith("labels") and words), "")
        scale = np.divide(size, 100)
        if "points" in region:
            boxes.append((label, box_around(np.array(region["points"], float) * scale)))
        elif "height" in region:
            values = np.array([region[key] for key in ("x", "y", "width", "height")], float) * np.tile(scale, 2)
            boxes.append((label, _box(values.tolist(), region.get("rotation"), pivot=0)))
        elif "width" in region:
            keypoints.append((label, (float(region["x"]) * scale[0], float(region["y"]) * scale[1])))
    for kind, box in boxes:
        inside = {label: (x, y) for label, (x, y) in keypoints if box[0] <= x <= box[2] and box[1] <= y <= box[3]}
        yield Annotation(name, inside, box, size=size, kind=kind)
    if not boxes:
        yield Annotation(name, dict(keypoints), size=size)


def _csv(path: Path) -> Iterator[Annotation]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = file.readline()
        table = csv.reader(chain([header], file), delimiter=max(",;\t", key=header.count), skipinitialspace=True)
        rows = {line: [cell.strip() for cell in row] for line, row in enumerate(table, 1) if "".join(row).strip()}
    columns = [name.lower() for name in next(iter(rows.values()), [])]
    if {"id", "kps"} <= set(columns):
        return _lassie(path.stem, {line: dict(zip(columns, row)) for line, row in list(rows.items())[1:]})
    if not columns or columns[0] not in LEVELS:
        raise ValueError("its first line must name the columns id and kps, or start with DeepLabCut's scorer")
    return read_deeplabcut(list(rows.values()))


def _lassie(species: str, rows: dict[int, dict[str, str]]) -> Iterator[Annotation]:
    for line, row in rows.items():
        try:
            text = row["kps"] or "[]"
            items = [item.get("value", item) for item in (ast.literal_eval(text) if "{'" in text else json.loads(text))]
            keypoints = {str(item["keypointlabels"][0]): (float(item["x"]), float(item["y"])) for item in items}
        except (ValueError, SyntaxError, KeyError, TypeError, AttributeError, IndexError) as error:
            raise ValueError(f"line {line}: kps is not a list of x, y and keypointlabels") from error
        yield Annotation(f"{species}/input_{_id(row['id'])}.png", keypoints, in_percent=True)


def _pascal(path: Path) -> Iterator[Annotation]:
    """Keypoints come from the part masks, as in LASSIE."""
    record = loadmat(path, squeeze_me=True, struct_as_record=False)["anno"]
    for thing in np.atleast_1d(record.objects):
        parts = {
            part.part_name: np.argwhere(part.mask)[:, ::-1] + 0.5
            for part in np.atleast_1d(thing.parts)
            if part.mask.any()
        }
        name_of_photo, kind = f"{record.imname}.jpg", getattr(thing, "class")
        if kind not in PASCAL_ANIMALS or not parts:
            yield Annotation(name_of_photo, kind=kind)  # it still counts as the file's first object
            continue
        keypoints = {}
        for name, pixels in parts.items():
            centre, top, bottom = (
                pixels.mean(0),
                *(pixels[pixels[:, 1] == y].mean(0) for y in (pixels[:, 1].min(), pixels[:, 1].max())),
            )
            for ending, point in {
                "eye": centre,
                "ear": centre,
                "tail": top,
                "leg": bottom,
                "muzzle": (centre + bottom) / 2,
            }.items():
                if name.endswith(ending):
                    keypoints[name] = (float(point[0]), float(point[1]))
        pixels = np.concatenate(list(parts.values()))
        left, top_edge, right, bottom_edge = np.append(pixels.min(0) - 0.5, pixels.max(0) + 0.5).tolist()
        box = left, top_edge, right, bottom_edge
        yield Annotation(name_of_photo, keypoints, box, thing.mask > 0, thing.mask.shape[::-1], kind=kind)
