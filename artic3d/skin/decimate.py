"""Fewer triangles on one half of a mirror-symmetric surface, by quadric errors.

As in `remesh`, a lid closes the half, and each round collapses many edges that lie apart.
"""

from collections import Counter

import numpy as np

from artic3d.geometry.mesh import adjacency, face_normals, unit
from artic3d.skin.remesh import lidded, wings, winners

AREA_POWER = 0.5  # below 1, so that a thin leg or an ear counts for more than its area
SPREAD, BLEND = 2e-3, 6e-4  # against the error from the planes: of sliding along them; of merging unlike skin weights
ELIGIBLE = 0.2  # the share of the edges that may collapse in a round
TURNED, REFUSAL, MOST_REFUSALS = (
    0.3,
    3.0,
    8,
)  # the least cosine by which a face may turn; the cost of each time it would
LEAST_X = 1e-3  # of a vertex off the rim


def decimate(vertices: np.ndarray, faces: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """To at most so many faces, if its shape allows. Edges stay where the (V, B) skin weights change, at the joints."""
    size = np.ptp(vertices, axis=0).max()
    points, closed = lidded(vertices / size, faces)
    quadrics, masses = _quadrics(points, faces)
    weights, side, lid = np.pad(weights, ((0, 1), (0, 0))), np.sign(points[:, 0]), len(vertices)
    refusals: Counter[int] = Counter()
    while (excess := len(faces) - count) > 0:
        a, b, c, d, _, _ = wings(closed, lid + 1)
        links = adjacency(closed, lid + 1)
        valence = np.diff(links.indptr)
        # With a third common neighbour, the collapse would pinch the surface.
        safe = (side[a] == side[b]) & (valence[c] > 3) & (valence[d] > 3) & ((links[a] * links[b]).sum(1) == 2)
        if not safe.any():
            break
        a, b = np.minimum(a, b)[safe], np.maximum(a, b)[safe]
        keys, merged = a * lid + b, quadrics[a] + quadrics[b]
        places, costs = _best_places(merged, side[a] == 0)
        costs += BLEND * masses[a] * masses[b] / (masses[a] + masses[b]) * ((weights[a] - weights[b]) ** 2).sum(1)
        refused = np.array([refusals.get(key, 0) for key in keys.tolist()])
        order = np.argsort(costs * REFUSAL**refused, kind="stable")[: 1 + int(ELIGIBLE * len(a))]
        won = order[winners(np.arange(len(order)), np.stack([a[order], b[order]]), lid + 1, faces)][: (excess + 1) // 2]

        moved = points.copy()
        moved[a[won]] = moved[b[won]] = places[won]
        before, after = face_normals(points, faces), face_normals(moved, faces)
        turned = faces[((unit(before) * unit(after)).sum(1) < TURNED) & (np.abs(after).sum(1) > 1e-14)]
        bad = (np.isin(a[won], turned) | np.isin(b[won], turned)) & (refused[won] < MOST_REFUSALS)
        refusals.update(keys[won[bad]].tolist())
        won = won[~bad]
        a, b, target = a[won], b[won], np.arange(lid + 1)
        weights[a] += (weights[b] - weights[a]) * (masses[b] / (masses[a] + masses[b]))[:, None]
        points[a], quadrics[a], masses[a], target[b] = places[won], merged[won], masses[a] + masses[b], a
        closed = target[closed]
        closed = closed[(closed != np.roll(closed, 1, 1)).all(1)]
        faces = closed[(closed < lid).all(1)]
    kept, faces = np.unique(faces, return_inverse=True)
    return size * points[kept], faces.reshape(-1, 3)


def _quadrics(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(V, 4, 4) for the squared distances from each vertex's faces, and a little from itself; and (V,) weights."""
    normals = face_normals(points, faces)
    shares, normals = np.linalg.norm(normals, axis=1) ** AREA_POWER + 1e-12, unit(normals)
    planes = np.column_stack([normals, -(normals * points[faces[:, 0]]).sum(1)])
    quadrics, masses = np.zeros((len(points), 4, 4)), np.bincount(faces.ravel(), shares.repeat(3), len(points))
    np.add.at(quadrics, faces, (shares[:, None, None] * planes[:, :, None] * planes[:, None])[:, None])
    axes = np.concatenate([np.broadcast_to(np.eye(3), (len(points), 3, 3)), -points[..., None]], 2)
    return quadrics + SPREAD * masses[:, None, None] * axes.mT @ axes, masses


def _best_places(quadrics: np.ndarray, on_the_rim: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(E, 3) of the least error, and that."""
    held = quadrics.copy()
    held[on_the_rim, 0], held[on_the_rim, 1:, 0] = (1, 0, 0, 0), 0
    places = np.pad(np.linalg.solve(held[:, :3, :3], -held[:, :3, 3:])[..., 0], ((0, 0), (0, 1)), constant_values=1)
    places[:, 0] = np.where(on_the_rim, 0, places[:, 0].clip(LEAST_X))
    return places[:, :3], np.einsum("ei,eij,ej->e", places, quadrics, places)
