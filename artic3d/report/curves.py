"""The loss curves, as lines for the page to draw."""

import json
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from artic3d.store import layout
from artic3d.store.manifest import Damaged
from artic3d.store.run import Run

STAGES = {"skeleton": "Skeleton", "shared": "Shared parts", "skin": "Skin", "animals": "Each animal"}
GROUPS = {"Likeness of parts": ("semantic", "keypoints"), "Outline": ("silhouette", "zoom", "outline")}
REST = "Plausible pose and shape"
WIDTH, HEIGHT = 300, 120


class Chart(NamedTuple):
    title: str
    steps: int
    top: float  # the loss at the upper edge
    lines: dict[str, str]  # SVG points, by what each group of losses asks for


def charts(run: Run) -> list[Chart]:
    """One a stage, for those whose curves the run still has."""
    found = []
    for stage, title in STAGES.items():
        with suppress(Damaged):
            phases = [phase["terms"] for phase in json.loads(run.snapshot.read(layout.losses(stage)))]
            if rows := [_grouped(terms) for terms in phases if terms]:
                found.append(_chart(title, np.hstack(rows)))
    return found


def _grouped(terms: dict[str, list[float]]) -> np.ndarray:
    values = np.array(list(terms.values()))
    named = [np.isin(list(terms), names) for names in GROUPS.values()]
    return np.stack([*named, ~np.any(named, 0)]) @ values


def _chart(title: str, groups: np.ndarray) -> Chart:
    top, xs = float(groups.max()) or 1, np.linspace(0, WIDTH, groups.shape[1])
    lines = [" ".join(f"{x:.1f},{HEIGHT * (1 - y / top):.1f}" for x, y in zip(xs, row)) for row in groups]
    return Chart(title, len(xs), top, dict(zip([*GROUPS, REST], lines)))
