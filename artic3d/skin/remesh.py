"""Even triangles on one half of a mirror-symmetric surface.

The half is open along x = 0. One extra vertex closes it, so that the usual rules for a closed mesh keep it a
manifold. No step joins two vertices of the rim across the inside, which mirroring would turn into a pinch.
Each round changes many edges at once, chosen so that no two touch the same face.
"""

import numpy as np
from scipy.spatial import KDTree

from artic3d.geometry.mesh import adjacency, edges, face_normals, far_corners, unit, vertex_normals_numpy


def mirrored(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The whole mesh from its left half, and each vertex's twin. The second half of the faces mirrors the first."""
    inner = np.flatnonzero(vertices[:, 0] > 0)
    twin = np.arange(len(vertices))
    twin[inner] = len(vertices) + np.arange(len(inner))
    whole = np.concatenate([vertices, vertices[inner] * (-1, 1, 1)])
    return whole, np.concatenate([faces, twin[faces][:, ::-1]]), np.concatenate([twin, inner])


def lidded(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A half, closed by one more vertex."""
    starts, ends = edges(faces)
    rim = ~np.isin(starts * len(vertices) + ends, ends * len(vertices) + starts)
    lid = np.column_stack([ends[rim], starts[rim], np.full(rim.sum(), len(vertices))])
    return np.concatenate([vertices, [[-1.0, 0, 0]]]), np.concatenate([faces, lid])


ROUNDS = 48
COARSENING_ROUNDS, SETTLING_ROUNDS = 6, 6  # the first of them only collapse edges, and the last collapse none


def remesh(
    vertices: np.ndarray, faces: np.ndarray, sizes: np.ndarray, tips: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coarsen a fine half mesh until the edges near each vertex have about its size.

    Sliding vertices make it even, but wear thin limbs down, so one is held at each of the (T, 3) `tips`.
    """
    normals = vertex_normals_numpy(*mirrored(vertices, faces)[:2])[: len(vertices)]
    fine, tree = vertices, KDTree(vertices)
    vertices, faces = lidded(vertices, faces)
    size, random = np.append(sizes, 0), np.random.default_rng(0)
    for step in range(ROUNDS):
        if step < ROUNDS - SETTLING_ROUNDS:
            vertices, faces, size = _collapse(vertices, faces, size, random)
        if step >= COARSENING_ROUNDS:
            faces = _flip(vertices, faces, random)
        if step >= COARSENING_ROUNDS and step % 2:
            nearest = tree.query(vertices[:-1])[1]
            size = np.append(sizes[nearest], 0)
            vertices = _relax(vertices, faces, size, fine[nearest], normals[nearest])
            pins = fine[tree.query(tips)[1]]
            held = KDTree(vertices[:-1]).query(pins)[1]
            vertices[held, 1:] = pins[:, 1:]
    return vertices[:-1], faces[(faces < len(vertices) - 1).all(1)]


def wings(faces: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """For each edge: its ends a and b, the far corners c and d of its two faces, and those faces."""
    (starts, ends), far = edges(faces), far_corners(faces)
    order = np.argsort(np.minimum(starts, ends) * count + np.maximum(starts, ends))
    first, second = order[::2], order[1::2]
    return starts[first], ends[first], far[first], far[second], first // 3, second // 3


def winners(priority: np.ndarray, claims: np.ndarray, count: int, faces: np.ndarray | None = None) -> np.ndarray:
    """The edges that come first at all the vertices they claim; with `faces`, at those vertices' neighbours too."""
    first = np.full(count, np.inf)
    np.minimum.at(first, claims.ravel(), np.tile(priority, len(claims)))
    if faces is not None:
        np.minimum.at(first, faces.ravel(), first[faces].min(1).repeat(3))
    return (first[claims] == priority).all(0)


SHORT_EDGE = 0.72  # of the wanted size: a shorter edge is collapsed
JITTER = 0.2  # of the wanted size, at most: added at random to the lengths by which edges take their turns


def _collapse(
    vertices: np.ndarray, faces: np.ndarray, size: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = len(vertices)
    a, b, c, d, _, _ = wings(faces, count)
    side, links = np.sign(vertices[:, 0]), adjacency(faces, count)
    valence = np.diff(links.indptr)
    shortness = np.linalg.norm(vertices[a] - vertices[b], axis=1) / ((size[a] + size[b]) / 2)
    wanted = (shortness < SHORT_EDGE) & (side[a] == side[b]) & (valence[c] > 3) & (valence[d] > 3)
    a, b, shortness = a[wanted], b[wanted], shortness[wanted]
    safe = (links[a] * links[b]).sum(1) == 2  # with a third common neighbour, the collapse would pinch the surface
    a, b, shortness = a[safe], b[safe], shortness[safe]
    open_faces = faces[(faces < count - 1).all(1)]
    won = winners(shortness + JITTER * random.random(len(a)), np.stack([a, b]), count, open_faces)
    a, b = a[won], b[won]
    vertices, target = vertices.copy(), np.arange(count)
    vertices[a], target[b] = (vertices[a] + vertices[b]) / 2, a
    faces = target[faces]
    kept, faces = np.unique(faces[(faces != np.roll(faces, 1, 1)).all(1)], return_inverse=True)
    return vertices[kept], faces.reshape(-1, 3), size[kept]


OBTUSE_MARGIN = 0.02  # on the sum of the far corners' cosines, so that a near tie is not flipped to and fro
FLAT = 0.2  # the least cosine between the two new faces' normals


def _flip(vertices: np.ndarray, faces: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Flip edges towards a Delaunay mesh, where that folds nothing."""
    count = len(vertices)
    quads = np.stack(wings(faces, count))
    quads = quads[:, (quads[:4] < count - 1).all(0)]
    a, b, c, d = vertices[quads[:4]]
    obtuse = (unit(a - c) * unit(b - c)).sum(1) + (unit(a - d) * unit(b - d)).sum(1) < -OBTUSE_MARGIN
    quads = quads[:, obtuse & (c[:, 0] + d[:, 0] > 0)]
    if not quads.size:
        return faces
    links = adjacency(faces, count)
    a, b, c, d = quads[:4]
    left, right = np.stack([a, d, c], 1), np.stack([b, c, d], 1)
    flat = (unit(face_normals(vertices, left)) * unit(face_normals(vertices, right))).sum(1) > FLAT
    valence = np.diff(links.indptr)
    allowed = np.flatnonzero(flat & (links[c, d] == 0) & (valence[a] > 4) & (valence[b] > 4))
    won = allowed[winners(random.random(len(allowed)), quads[:4, allowed], count)]
    faces = faces.copy()
    faces[quads[4, won]], faces[quads[5, won]] = left[won], right[won]
    return faces


SLIDE_RATE, RETURN_RATE = 0.7, 0.8  # shares of the way: to the neighbours' middle, and back to the tangent plane
RIM_CLEARANCE = 0.1  # the least x of a vertex off the rim, in its size


def _relax(
    vertices: np.ndarray, faces: np.ndarray, size: np.ndarray, anchors: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """Slide each vertex towards the middle of its neighbours, on the fine surface's tangent plane."""
    points, links = vertices[:-1], adjacency(faces, len(vertices))[:-1, :-1]
    rim = points[:, 0] == 0
    pull = 1 / size[:-1] ** 0.5
    # Neighbours off the rim count twice for a vertex on it: once for their mirror images.
    both = [(links @ (weight[:, None] * points)) / (links @ weight)[:, None] for weight in (pull, pull * (2 - rim))]
    moved = points + SLIDE_RATE * (np.where(rim[:, None], both[1], both[0]) - points)
    moved -= RETURN_RATE * normals * ((moved - anchors) * normals).sum(1, keepdims=True)
    moved[:, 0] = np.where(rim, 0, np.maximum(moved[:, 0], RIM_CLEARANCE * size[:-1]))
    return np.concatenate([moved, vertices[-1:]])
