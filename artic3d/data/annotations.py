"""Annotation files as their authors ship them: COCO, Animal-Pose, StanfordExtra, LASSIE and Pascal-Part."""

import ast
import csv
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from artic3d.data.photos import Box, folded, parse_box
from artic3d.errors import Artic3dError, first_line

PASCAL_ANIMALS = ("bird", "cat", "cow", "dog", "horse", "sheep")


@dataclass(frozen=True)
class Annotation:
    """One animal. Points are in pixels of the upright photo, unless `in_percent` says otherwise."""

    name: str  # the photo's file
    keypoints: dict[str, tuple[float, float]] = field(default_factory=dict)  # the visible ones
    box: Box | None = None
    outline: Any = None  # a mask, or COCO's polygons or run lengths
    size: tuple[int, int] | None = None
    in_percent: bool = False

    def in_pixels(self, size: tuple[int, int]) -> Annotation:
        if self.size and self.size != size:
            raise Artic3dError(
                f"{self.name} was annotated at {self.size[0]} x {self.size[1]}, but it is {size[0]} x {size[1]}"
            )
        x, y = (side / 100 if self.in_percent else 1 for side in size)
        return replace(
            self, keypoints={k: (u * x, v * y) for k, (u, v) in self.keypoints.items()}, size=size, in_percent=False
        )

    def keypoint_box(self) -> Box:
        points = np.array(list(self.keypoints.values()))
        left, top, right, bottom = np.append(points.min(0), points.max(0)).tolist()
        return left, top, right, bottom

    def mask(self) -> np.ndarray | None:
        if self.outline is None or isinstance(self.outline, np.ndarray) or self.size is None:
            return self.outline
        encoded = self.outline
        if isinstance(encoded, list):
            encoded = coco_masks.merge(coco_masks.frPyObjects(encoded, *self.size[::-1]))
        elif isinstance(encoded["counts"], list):
            encoded = coco_masks.frPyObjects(encoded, *encoded["size"])
        return coco_masks.decode(encoded) > 0

    @property
    def extent(self) -> Box:
        return self.box or (self.keypoint_box() if self.keypoints else (0, 0, 0, 0))

    @property
    def area(self) -> float:
        left, top, right, bottom = self.extent
        return (right - left) * (bottom - top)


def read_annotations(
    paths: Sequence[Path], stems: set[str] | None = None, species: str | None = None
) -> dict[str, Annotation]:
    """By photo name. Of several animals in a photo, the largest is taken: of the species, where the file names it.

    A folder holds Pascal-Part files, of which only those with one of the `stems` are opened.
    """
    readers = {".json": _json, ".csv": _lassie, ".mat": _pascal}
    found: list[tuple[bool, Annotation]] = []
    for path in paths:
        files = (
            [file for file in sorted(path.glob("*.mat")) if stems is None or file.stem in stems]
            if path.is_dir()
            else [path]
        )
        for file in files:
            if not (reader := readers.get(file.suffix.lower())):
                raise Artic3dError(f"{file}: annotations are {', '.join(readers)} files, or a folder of .mat files")
            try:
                with _reading(""):
                    found += [(folded(kind) == folded(species or "?"), note) for kind, note in reader(file)]
            except OSError as error:
                raise Artic3dError(f"{file}: {error.strerror or first_line(error)}") from error
            except (ValueError, csv.Error, MatReadError) as error:
                raise Artic3dError(f"{file} is not an annotation file that can be read: {first_line(error)}") from error
    if not found:
        raise Artic3dError(f"{', '.join(map(str, paths))}: no animals are annotated")
    notes = {note.name: note for _, note in sorted(found, key=lambda item: (item[0], item[1].area))}
    spelling = {folded(name.strip()): name.strip() for _, note in reversed(found) for name in note.keypoints}
    return {
        photo: replace(note, keypoints={spelling[folded(name.strip())]: xy for name, xy in note.keypoints.items()})
        for photo, note in notes.items()
    }


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """Turns whatever a wrong value raises into a ValueError that starts with its place."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(
            place + (f"{error} is missing" if isinstance(error, KeyError) else first_line(error))
        ) from error


def _size(width: Any, height: Any) -> tuple[int, int]:
    return int(float(width)), int(float(height))


def _visible(values: Any, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    rows = np.reshape(np.array(values or [], float), (-1, 3))
    names = names if len(names) == len(rows) else [str(n) for n in range(len(rows))]
    return {
        str(name): (x, y) for name, (x, y, shown) in zip(names, rows.tolist()) if shown > 0 and math.isfinite(x + y)
    }


def _json(path: Path) -> Iterator[tuple[str, Annotation]]:
    data = json.loads(path.read_bytes())
    return _stanford_extra(data, path) if isinstance(data, list) else _coco(data, path)


def _stanford_extra(entries: list[Any], path: Path) -> Iterator[tuple[str, Annotation]]:
    for number, entry in enumerate(entries, 1):
        with _reading(f"entry {number}: "):
            size = _size(entry["img_width"], entry["img_height"])
            outline = {"size": list(size[::-1]), "counts": entry["seg"]} if entry.get("seg") else None
            box = parse_box(entry["img_bbox"], f"{path}, {entry['img_path']}")
            yield "dog", Annotation(entry["img_path"], _visible(entry.get("joints"), ()), box, outline, size)


def _coco(data: Any, path: Path) -> Iterator[tuple[str, Annotation]]:
    # Animal-Pose maps ids to file names, and gives a box by its corners.
    cornered = isinstance(data["images"], dict)
    images = (
        {str(id): {"file_name": name} for id, name in data["images"].items()}
        if cornered
        else {str(i["id"]): i for i in data["images"]}
    )
    categories = {category["id"]: category for category in data.get("categories", [])}
    for number, note in enumerate(data["annotations"], 1):
        with _reading(f"annotation {number}: "):
            if note.get("iscrowd"):
                continue
            if (image := images.get(str(note["image_id"]))) is None:
                raise ValueError(f"no image has the id {note['image_id']}")
            name, values = PureWindowsPath(image["file_name"]).as_posix(), note["bbox"]
            values = [*values[:2], values[2] - values[0], values[3] - values[1]] if cornered else values
            box, category = parse_box(values, f"{path}, {name}"), categories.get(note.get("category_id"), {})
            size = _size(image["width"], image["height"]) if "width" in image else None
            keypoints = _visible(note.get("keypoints"), category.get("keypoints", ()))
            yield category.get("name") or "", Annotation(name, keypoints, box, note.get("segmentation") or None, size)


def _lassie(path: Path) -> Iterator[tuple[str, Annotation]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = file.readline()
        rows = csv.DictReader(chain([header], file), delimiter=max(",;\t", key=header.count), skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
        if not {"id", "kps"} <= set(rows.fieldnames):
            raise ValueError("its first line must name the columns id and kps")
        for row in rows:
            if not (row["id"] or row["kps"] or "").strip():
                continue
            try:
                text = row["kps"].strip() or "[]"
                items = [
                    item.get("value", item) for item in (ast.literal_eval(text) if "{'" in text else json.loads(text))
                ]
                keypoints = {str(item["keypointlabels"][0]): (float(item["x"]), float(item["y"])) for item in items}
            except (ValueError, SyntaxError, KeyError, TypeError, AttributeError, IndexError) as error:
                raise ValueError(f"line {rows.line_num}: kps is not a list of x, y and keypointlabels") from error
            yield (
                "",
                Annotation(f"{path.stem}/input_{row['id'].strip().removesuffix('.0')}.png", keypoints, in_percent=True),
            )


def _pascal(path: Path) -> Iterator[tuple[str, Annotation]]:
    """Keypoints come from the part masks, as in LASSIE."""
    record = loadmat(path, squeeze_me=True, struct_as_record=False)["anno"]
    for thing in np.atleast_1d(record.objects):
        parts = {
            part.part_name: np.argwhere(part.mask)[:, ::-1] + 0.5
            for part in np.atleast_1d(thing.parts)
            if part.mask.any()
        }
        if getattr(thing, "class") not in PASCAL_ANIMALS or not parts:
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
        yield (
            getattr(thing, "class"),
            Annotation(
                f"{record.imname}.jpg",
                keypoints,
                (left, top_edge, right, bottom_edge),
                thing.mask > 0,
                thing.mask.shape[::-1],
            ),
        )
