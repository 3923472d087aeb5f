"""The unit sphere that every part starts from."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from artic3d.geometry.symmetry import MIRROR


@dataclass(frozen=True)
class Sphere:
    points: np.ndarray  # (L, 3); y runs along the bone
    faces: np.ndarray  # (F, 3)
    mirror: np.ndarray  # (L,) the point with the opposite x


@cache
def sphere(subdivisions: int) -> Sphere:
    """42, 162, 642 or 2,562 points for 1 to 4 subdivisions. Each level starts with the points of the last."""
    from trimesh.creation import icosphere  # slow to import, and a finished run needs no sphere

    mesh = icosphere(subdivisions)
    points = np.array(mesh.vertices, np.float32)
    return Sphere(points, np.array(mesh.faces, np.int64), ((points * MIRROR) @ points.T).argmax(1))
