"""Keypoint transfer between all ordered pairs of photos, its baselines, and BITE's reprojection error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from artic3d.evaluation.surface import PhotoMesh
from artic3d.geometry.boxes import Box
from artic3d.inputs.annotation import Annotation
from artic3d.perception.observations import Observations
from artic3d.render.shading import sample

LIMITS = {"pck10": 0.10, "pck05": 0.05}
REPROJECTION_LIMIT = 0.15  # BITE's, in roots of the mask's area
REPROJECTION_CAP = 0.3  # in the same: the most that one photo counts against the choice of a vertex


def longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1], 1.0)


@dataclass(frozen=True)
class Protocol:
    base: str  # in words, for the output
    length: Callable[[Annotation], float]
    as_the_papers: bool  # from the nearest visible vertex, and a mean over pairs rather than over keypoints


PROTOCOLS = {
    "box": Protocol("the longer side of the target's box", lambda note: longer_side(note.extent), False),
    "lassie": Protocol(
        "1.5 times the longer side of the keypoints' box", lambda note: 1.5 * longer_side(note.keypoint_box()), True
    ),
    "artic3d": Protocol(
        "2 times the longer side of the keypoints' box", lambda note: 2 * longer_side(note.keypoint_box()), True
    ),
    "pascal": Protocol(
        "1.5 times the longer side of the part masks' box", lambda note: 1.5 * longer_side(note.extent), True
    ),
}


def _percentages(total: float, *hits: float) -> dict[str, Any]:
    return {name: round(100 * float(part / total), 1) if total else None for name, part in zip(LIMITS, hits)}


class Keypoints:
    """The true keypoints of N photos. A transfer is (source, target, K, 2), and infinite where it failed."""

    def __init__(self, notes: list[Annotation], protocol: Protocol) -> None:
        self.notes, self.protocol = notes, protocol
        self.names = list(dict.fromkeys(name for note in notes for name in note.keypoints))
        self.points = np.array([[note.keypoints.get(name, (np.nan, np.nan)) for name in self.names] for note in notes])
        self.shown = np.isfinite(self.points[..., 0])
        self.counted = self.shown[:, None] & self.shown & ~np.eye(len(notes), dtype=bool)[..., None]

    def _missed(self) -> np.ndarray:
        return np.full((*self.counted.shape, 2), np.inf)

    def over_surface(self, meshes: list[PhotoMesh | None]) -> np.ndarray:
        result = self._missed()
        present = {n: mesh for n, mesh in enumerate(meshes) if mesh and mesh.mask.any()}
        vertices = torch.stack([mesh.vertices for mesh in present.values()]) if present else torch.empty(0)
        for n, mesh in present.items():
            if self.shown[n].any():
                attach = mesh.nearest_vertices if self.protocol.as_the_papers else mesh.under
                riders = attach(self.points[n, self.shown[n]])
                result[n][np.ix_(list(present), self.shown[n])] = riders.on(vertices)[..., :2]
        return result

    def same_place(self) -> np.ndarray:
        boxes = np.array([note.extent if note.keypoints else (0, 0, 1, 1) for note in self.notes])[:, None]
        corner, size = boxes[..., :2], (boxes[..., 2:] - boxes[..., :2]).clip(1)
        return ((self.points - corner) / size)[:, None] * size + corner

    def dino_baseline(self, seen: Observations, rows: list[int | None]) -> dict[str, Any]:
        """The PCK of the most similar patch of the target's crop. Photos that we left out do not count against it."""
        result, grid = self._missed(), seen.features.shape[1]
        present = {n: row for n, row in enumerate(rows) if row is not None}
        corners = np.array([(seen.crops[row].left, seen.crops[row].top) for row in present.values()])[:, None]
        sides = np.array([seen.crops[row].side for row in present.values()])[:, None, None]
        features = seen.features[list(present.values())]
        places = torch.tensor((np.nan_to_num(self.points[list(present)]) - corners) / sides).float()
        wanted = torch.stack([sample(*pair) for pair in zip(features, places)])
        for n, patches, corner, side in zip(present, features.flatten(1, 2), corners, sides):
            cells = (wanted @ patches.T).numpy().argmax(2)
            result[list(present), n] = corner + side * (np.stack([cells % grid, cells // grid], 2) + 0.5) / grid
        return self.pck(result, np.isfinite(result[..., 0]))

    def errors(self, transfer: np.ndarray) -> np.ndarray:
        lengths = np.array([self.protocol.length(note) if note.keypoints else 1 for note in self.notes])
        return np.linalg.norm(transfer - self.points, axis=3) / lengths[:, None]

    def pck(self, transfer: np.ndarray, within: np.ndarray | bool = True) -> dict[str, Any]:
        """In percent, over the part of (source, target, K) that is `within`."""
        return _percentages(*(values.sum() for values in self._tallies(transfer, within)))

    def pck_by_photo(self, transfer: np.ndarray) -> list[dict[str, Any]]:
        """Over the pairs in which each photo is the source or the target."""
        sums = [values.sum(0) + values.sum(1) for values in self._tallies(transfer, True)]
        return [_percentages(*row) for row in zip(*sums)]

    def _tallies(self, transfer: np.ndarray, within: np.ndarray | bool) -> list[np.ndarray]:
        """(source, target) each: the weight of the keypoints that count, and of those within each limit."""
        counted, errors = self.counted & within, self.errors(transfer)
        weights = counted / (counted.sum(2, keepdims=True).clip(1) if self.protocol.as_the_papers else 1)
        return [weights.sum(2), *((weights * (errors <= limit)).sum(2) for limit in LIMITS.values())]

    def reprojection(self, meshes: list[PhotoMesh | None], areas: np.ndarray) -> float:
        """BITE's PCK@0.15: a keypoint's vertex lands within 0.15 of the root of the mask's area.

        BITE's template names those vertices. Without a template, each is the vertex that fits the other photos best.
        """
        present = [n for n, mesh in enumerate(meshes) if mesh]
        vertices, hits = np.array([mesh.vertices[:, :2].numpy() for mesh in meshes if mesh]), 0
        for k in range(len(self.names)):
            rows = self.shown[present, k]
            if rows.sum() > 1:
                distances = np.linalg.norm(vertices[rows] - self.points[present, k][rows, None], axis=2)
                errors = distances / np.sqrt(areas[present][rows, None])
                capped = errors.clip(max=REPROJECTION_CAP)
                chosen = (capped.sum(0) - capped).argmin(1)
                hits += int((errors[np.arange(len(errors)), chosen] <= REPROJECTION_LIMIT).sum())
        return round(100 * hits / self.shown.sum(), 1)
