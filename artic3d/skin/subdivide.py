"""A fused skin with more triangles where they are wanted."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from artic3d.geometry.mesh import edges, vertex_normals_numpy
from artic3d.model.surface import Surface
from artic3d.skin.remesh import mirrored
from artic3d.skin.weights import strongest


def subdivided(surface: Surface, vertices: Tensor, need: Tensor, triangles: int) -> tuple[Surface, sparse.csr_array]:
    """With up to so many more triangles, and the matrix that carries values from the old vertices to the new.

    An edge is halved the sooner, the longer it is for the (V,) `need` at its ends.
    """
    half, twins, points = len(surface.faces) // 2, surface.mirror.numpy(), vertices.double().numpy()
    faces = surface.faces[:half].numpy()
    count = faces.max() + 1  # a fused skin lists its left half first
    starts, ends = edges(faces)
    keys = np.unique(np.minimum(starts, ends) * count + np.maximum(starts, ends))
    a, b = np.divmod(keys, count)
    urgency = np.linalg.norm(points[a] - points[b], axis=1) * (need.numpy()[a] + need.numpy()[b])
    chosen = np.sort(np.argsort(-urgency, kind="stable")[: min(triangles // 4, np.count_nonzero(urgency))])
    uvs = torch.cat([surface.uvs[:half], surface.uvs[half:].flip(1)], 2).numpy()
    faces, uvs = _split(faces, uvs, points, keys[chosen], count)

    parents = np.concatenate([np.arange(count).repeat(2).reshape(-1, 2), np.stack([a, b], 1)[chosen]])
    inner = (twins[parents] != parents).any(1)
    _, faces, mirror = mirrored(np.outer(inner, (1, 0, 0)), faces)
    parents = np.concatenate([parents, twins[parents[inner]]])
    rows = np.arange(parents.size) // 2
    carry = sparse.csr_array((np.full(parents.size, 0.5, np.float32), (rows, parents.ravel())))

    bones, weights = strongest(carry @ surface.weight_table.T.numpy(), surface.bones.shape[1])
    taps, tap_weights = (values[parents].flatten(1) for values in (surface.taps, surface.tap_weights / 2))
    arrays = {
        "faces": faces,
        "uvs": np.concatenate([uvs[..., :2], uvs[:, ::-1, 2:]]),
        "bones": bones,
        "weights": weights,
        "lift": (carry @ surface.lift.numpy() + _bulges(points, surface.faces.numpy(), parents)).astype(np.float32),
        "mirror": mirror,
    }
    finer: dict[str, Any] = {name: torch.tensor(values) for name, values in arrays.items()}
    finer |= _merged(taps, tap_weights)
    return replace(surface, **finer), carry


def _split(
    faces: np.ndarray, uvs: np.ndarray, points: np.ndarray, keys: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each face is cut at the longest of its chosen edges, until it has none. The n-th key's middle is count + n."""
    for _ in range(3):
        low, high = np.sort(np.stack(edges(faces)), 0)
        wanted = np.isin(low * count + high, keys) & (high < count)
        lengths = np.zeros(len(low))
        lengths[wanted] = np.linalg.norm(points[low[wanted]] - points[high[wanted]], axis=1)
        cut = wanted.reshape(-1, 3).any(1)
        rows, first = np.flatnonzero(cut)[:, None], lengths.reshape(-1, 3)[cut].argmax(1)[:, None]
        middle = count + np.searchsorted(keys, (low * count + high)[3 * rows + first])
        corners, places = (values[rows, (first + np.arange(3)) % 3] for values in (faces, uvs))
        corners = np.concatenate([corners, middle], 1)
        places = np.concatenate([places, places[:, :2].mean(1, keepdims=True)], 1)
        faces, uvs = (
            np.concatenate([old[~cut], new[:, [0, 3, 2]], new[:, [3, 1, 2]]])
            for old, new in ((faces, corners), (uvs, places))
        )
    return faces, uvs


def _bulges(points: np.ndarray, faces: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """From the middle of each edge to that of the cubic which leaves its ends along the surface."""
    normals = vertex_normals_numpy(points, faces)[parents]
    spans = points[parents] - points[parents[:, ::-1]]
    return (normals * (spans * normals).sum(2, keepdims=True)).sum(1) / 8


def _merged(taps: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """The same blends, with each tap once."""
    rows = np.arange(taps.numel()) // taps.shape[1]
    table = sparse.csr_array((weights.flatten().numpy(), (rows, taps.flatten().numpy())))
    table.eliminate_zeros()
    counts = np.diff(table.indptr)
    used = torch.tensor(np.arange(counts.max()) < counts[:, None])
    columns = {"taps": torch.tensor(table.indices).long(), "tap_weights": torch.tensor(table.data)}
    return {name: values.new_zeros(used.shape).masked_scatter(used, values) for name, values in columns.items()}
