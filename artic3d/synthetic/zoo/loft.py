"""Closed tubes along curves. Every piece of a creature, and of the things around it, is one."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from artic3d.geometry.mesh import unit

CAP = np.radians([90, 62, 30])  # the latitudes of the rings that close each end
ROUNDING = 0.7  # how far the curve goes from straight segments towards their spline
OBLIQUE = np.array([0.92, 0.31, 0.24])  # a direction along which no curve runs, for the rings to start from

type Numbers = float | Sequence[float] | np.ndarray


class Tubes(NamedTuple):
    points: np.ndarray  # (K, S, R, 3): K tubes of S rings
    outwards: np.ndarray  # (K, S, R, 3) unit vectors from the axis
    tangents: np.ndarray  # (K, S, 1, 3)
    radii: np.ndarray  # (K, S, 1)
    distances: np.ndarray  # (K, S, 1) along the curve
    shares: np.ndarray  # (S, 1) of the way from the first control point to the last
    faces: np.ndarray  # (F, 3) over the flattened points, wound outwards


def loft(curves: np.ndarray, flat: Numbers = (0, 0, 0), sides: int = 12, steps: int = 4) -> Tubes:
    """Round (K, J, 4) control points and radii. Each tube loses, along its `flat`, that vector's length of itself."""
    basis, shares = _basis(curves.shape[1], steps)
    rows = basis @ curves
    centres, radii = rows[..., :3], rows[..., 3].clip(1e-4)
    tangents = unit(np.gradient(centres, axis=1))
    distances = np.linalg.norm(np.diff(centres, axis=1, prepend=centres[:, :1]), axis=2).cumsum(1)
    chord = unit(centres[:, -1] - centres[:, 0])[:, None]
    start = unit(np.cross(chord, np.cross(np.where(abs(chord[..., :1]) < 0.75, OBLIQUE, OBLIQUE[::-1]), chord)))
    first = unit(start - tangents * (start * tangents).sum(2, keepdims=True))
    around = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None]
    radial = first[:, :, None] * np.cos(around) + np.cross(tangents, first)[:, :, None] * np.sin(around)

    ring = np.pad(np.arange(len(shares)), len(CAP), mode="edge")
    latitude = np.concatenate([-CAP, 0 * shares, CAP[::-1]])[:, None, None]
    tangents, radii = tangents[:, ring, None], radii[:, ring, None]
    outwards = radial[:, ring] * np.cos(latitude) + tangents * np.sin(latitude)
    thin = np.reshape(flat, (-1, 1, 1, 3)).astype(float)
    offsets = radii[..., None] * (outwards - thin * (outwards * unit(thin)).sum(3, keepdims=True))
    faces = _faces(len(ring), sides) + len(ring) * sides * np.arange(len(curves))[:, None, None]
    along = distances[:, ring, None] + radii * latitude[..., 0]
    points = centres[:, ring, None] + offsets
    return Tubes(points, outwards, tangents, radii, along, shares[ring, None], faces.reshape(-1, 3))


@cache
def _basis(controls: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    knots, shares = np.linspace(0, 1, controls), np.linspace(0, 1, steps * (controls - 1) + 1)
    straight = np.stack([np.interp(shares, knots, row) for row in np.eye(controls)], 1)
    return straight + ROUNDING * (CubicSpline(knots, np.eye(controls), bc_type="natural")(shares) - straight), shares


@cache
def _faces(rings: int, sides: int) -> np.ndarray:
    here = np.arange((rings - 1) * sides).reshape(-1, sides)
    beside = np.roll(here, -1, 1)
    return np.stack([here, beside, beside + sides, here, beside + sides, here + sides], 2).reshape(-1, 3)


def ray(pitch: Numbers, yaw: Numbers = 0) -> np.ndarray:
    """(..., 3) unit vectors: forwards, raised by the pitch, and swung out of the plane of symmetry to the left."""
    up, out = np.broadcast_arrays(np.radians(pitch), np.radians(yaw))
    return np.stack([np.sin(out), np.cos(out) * np.sin(up), np.cos(out) * np.cos(up)], -1)


def curve(start: Numbers, lengths: Numbers, pitches: Numbers, radii: Numbers, yaws: Numbers = 0) -> np.ndarray:
    """(J, 4) from one segment fewer than there are radii."""
    steps = np.broadcast_to(ray(pitches, yaws) * np.reshape(lengths, (-1, 1)), (np.size(radii) - 1, 3))
    return np.column_stack([np.asarray(start)[:3] + np.vstack([np.zeros(3), steps.cumsum(0)]), radii])


def spikes(starts: np.ndarray, vectors: np.ndarray, radii: Numbers, bend: Numbers = 0) -> np.ndarray:
    """(K, J, 4) from (K, 3) starts and vectors, and (J,) or (K, J) radii. The tips are bent aside by `bend`."""
    shares = np.linspace(0, 1, np.shape(radii)[-1])[:, None]
    points = np.reshape(starts, (-1, 1, 3)) + np.reshape(vectors, (-1, 1, 3)) * shares
    points = points + (np.reshape(bend, (-1, 1, 3)) * shares**2 if np.ndim(bend) else 0)
    return np.concatenate([points, np.broadcast_to(radii, points.shape[:2])[..., None]], 2)


def along(line: np.ndarray, shares: Numbers) -> np.ndarray:
    """(..., 4) the points and radii at these shares of a (J, 4) line's segments."""
    return np.stack([np.interp(shares, np.linspace(0, 1, len(line)), column) for column in line.T], -1)
