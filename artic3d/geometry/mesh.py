"""Triangle meshes: their edges, their adjacency and their normals."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor


def edges[Faces: (np.ndarray, Tensor)](faces: Faces) -> tuple[Faces, Faces]:
    """The (3 F,) starts and ends, in the faces' winding. Edge e is in face e // 3; a closed mesh has each both ways."""
    return faces.ravel(), _rolled(faces, 1)


def far_corners[Faces: (np.ndarray, Tensor)](faces: Faces) -> Faces:
    """(3 F,) the corner of its face that each of the `edges` does not touch."""
    return _rolled(faces, 2)


def _rolled[Faces: (np.ndarray, Tensor)](faces: Faces, steps: int) -> Faces:
    """Not by a list of columns, which a GPU would have to wait for."""
    rolled = faces.roll(-steps, 1) if isinstance(faces, Tensor) else np.roll(faces, -steps, 1)
    return rolled.ravel()


def adjacency(faces: np.ndarray, count: int) -> sparse.csr_array:
    one_way = sparse.csr_array((np.ones(faces.size), edges(faces)), shape=(count, count))
    return ((one_way + one_way.T) > 0).astype(float)


def averaging(faces: np.ndarray, count: int) -> sparse.csr_array:
    """The matrix that replaces each vertex by the mean of its neighbours."""
    links = adjacency(faces, count)
    return sparse.diags_array(1 / links.sum(1).clip(1)) @ links


def mean_square_edges(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V,) the mean squared length of the edges at each vertex, by |a - b|^2 = |b|^2 - 2 a . b + |a|^2."""
    smooth, squares = averaging(faces, len(vertices)), (vertices**2).sum(1)
    return smooth @ squares - 2 * (vertices * (smooth @ vertices)).sum(1) + squares


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """As long as twice the face's area."""
    a, b, c = vertices[faces.T]
    return np.cross(b - a, c - a)


def vertex_normals_numpy(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The NumPy twin of `vertex_normals`, for one mesh."""
    corners = faces.ravel(), np.arange(faces.size) // 3
    around = sparse.csr_array((np.ones(faces.size), corners), (len(vertices), len(faces)))
    return unit(around @ face_normals(vertices, faces))


def vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    """(..., V, 3) outward unit normals, from the faces around each vertex by their area."""
    a, b, c = (vertices.index_select(-2, corner) for corner in faces.T)
    normals = torch.linalg.cross(b - a, c - a)
    total = torch.zeros_like(vertices, memory_format=torch.contiguous_format)
    for corner in faces.T:
        total = total.index_add(-2, corner, normals)
    return F.normalize(total, dim=-1)
