"""Triangle meshes: their adjacency and their normals."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor


def adjacency(faces: np.ndarray, count: int) -> sparse.csr_array:
    starts, ends = faces.ravel(), np.roll(faces, -1, 1).ravel()
    one_way = sparse.csr_array((np.ones(faces.size), (starts, ends)), shape=(count, count))
    return ((one_way + one_way.T) > 0).astype(float)


def averaging(faces: np.ndarray, count: int) -> sparse.csr_array:
    """The matrix that replaces each vertex by the mean of its neighbours."""
    links = adjacency(faces, count)
    return sparse.diags_array(1 / links.sum(1).clip(1)) @ links


def vertex_normals(vertices: Tensor, faces: Tensor) -> Tensor:
    """(..., V, 3) outward unit normals, from the faces around each vertex by their area."""
    a, b, c = (vertices.index_select(-2, corner) for corner in faces.T)
    normals = torch.linalg.cross(b - a, c - a)
    total = torch.zeros_like(vertices, memory_format=torch.contiguous_format)
    for corner in faces.T:
        total = total.index_add(-2, corner, normals)
    return F.normalize(total, dim=-1)
