"""Scores for people: a table in text, and a section of the report with a picture of transfers."""

import json
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from artic3d.evaluation.keypoints import LIMITS, Keypoints
from artic3d.render.shading import as_bytes
from artic3d.report import pictures
from artic3d.runtime.files import encode
from artic3d.store import layout
from artic3d.store.run import Run

SOURCES, TARGETS = 4, 4
DOT, GOLDEN_ANGLE = 3, 137  # pixels; degrees of hue from one keypoint to the next


def as_text(scores: dict[str, Any]) -> str:
    def block(title: str, rows: dict[str, dict[str, Any]]) -> str:
        columns, width = list(dict.fromkeys(key for row in rows.values() for key in row)), max(map(len, [title, *rows]))
        lines = [
            (title, columns),
            *((name, ["-" if row.get(key) is None else row[key] for key in columns]) for name, row in rows.items()),
        ]
        return "\n".join(
            name.ljust(width) + "".join(f"{value:>{max(len(key), 6) + 2}}" for key, value in zip(columns, values))
            for name, values in lines
        )

    blocks = [block("Photo", scores["per_photo"])]
    if "baselines" in scores:
        dino = scores["baselines"]["dino_nearest_neighbour"]
        methods = {
            "over the surface": {key: scores[key] for key in LIMITS},
            "same place in the box": scores["baselines"]["same_place"],
            "DINO nearest neighbour" + ("" if dino else " (needs --photos)"): dino or {},
        }
        blocks += [block("Keypoint", scores["per_keypoint"]), block("Keypoint transfer", methods)]
    totals = (f"{key}: {value}" for key, value in scores.items() if key not in LIMITS and not isinstance(value, dict))
    return "\n\n".join([*blocks, "\n".join(totals)])


def transfers(run: Run, ids: list[str], truth: Keypoints, carried: np.ndarray) -> Tensor | None:
    """A source a row, then its targets: a dot where each keypoint landed, and a line to where it belongs."""
    rows = [n for n, id in enumerate(ids) if id in run.ids and truth.shown[n].any()]
    right, tiles = truth.errors(carried) <= LIMITS["pck10"], []
    for first in range(0, len(rows), max(1, len(rows) // SOURCES))[:SOURCES]:
        source = rows[first]
        for target in (
            rows[(first + step * max(1, len(rows) // (TARGETS + 1))) % len(rows)] for step in range(TARGETS + 1)
        ):
            n = run.index(ids[target])
            crop, image = (
                run.observations.crops[n],
                Image.fromarray(as_bytes(pictures.photo(run.observations, n)).numpy()),
            )
            pen = ImageDraw.Draw(image)
            for k in np.flatnonzero(
                truth.shown[source] & truth.shown[target] & np.isfinite(carried[source, target, :, 0])
            ):
                true, ours = (
                    ((p - (crop.left, crop.top)) * pictures.TILE / crop.side).tolist()
                    for p in (truth.points[target, k], carried[source, target, k])
                )
                pen.line([*true, *ours], "white" if right[source, target, k] else "red")
                pen.circle(ours, DOT, f"hsl({k * GOLDEN_ANGLE % 360}, 100%, 55%)", "black")
            tiles.append(torch.tensor(np.asarray(image)) / 255)
    return pictures.sheet(tiles, TARGETS + 1) if tiles else None


def section_files(scores: dict[str, Any], picture: Tensor | None) -> dict[str, bytes]:
    script = f"evaluated({json.dumps(as_text(scores))}, {json.dumps(picture is not None and layout.TRANSFERS)});\n"
    return {layout.SCORES: script.encode()} | ({} if picture is None else {layout.TRANSFERS: encode(picture)})
