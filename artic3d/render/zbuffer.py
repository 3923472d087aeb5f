"""The hard z-buffer: a torch form for any device, and its Numba twin for the CPU.

Vertices are (N, V, 3): x right and y down in pixels, with pixel centres at +0.5, and z away from the camera.
Faces are one-sided. Those seen from behind, without area or not finite are not drawn.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

CANDIDATES_AT_ONCE = 2**23  # bounds the torch form's memory


class Fragments(NamedTuple):
    face: Tensor  # (N, H, W) int32, -1 where nothing is drawn
    depth: Tensor  # (N, H, W), infinite where nothing is drawn


def rasterize(vertices: Tensor, faces: Tensor, height: int, width: int) -> Fragments:
    form = rasterize_numba if vertices.device.type == "cpu" else rasterize_torch
    return form(vertices.detach().float(), faces, height, width)


def edge_areas(triangles: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Twice the area between a point and the edge opposite each corner of (P, 3, 3) triangles.

    All three are non-negative inside a triangle that faces the camera. The two faces on an edge get exactly
    opposite values for it, so rounding opens no cracks.
    """
    dx, dy = triangles[..., 0] - x[:, None], triangles[..., 1] - y[:, None]
    return dy.roll(-1, 1) * dx.roll(-2, 1) - dx.roll(-1, 1) * dy.roll(-2, 1)


def rasterize_torch(vertices: Tensor, faces: Tensor, height: int, width: int) -> Fragments:
    images, device = len(vertices), vertices.device
    triangles = vertices[:, faces].flatten(0, 1)
    limit = vertices.new_tensor([width, height])
    low = (triangles[..., :2].amin(1) - 0.5).ceil().clamp_min(0).minimum(limit)
    high = (triangles[..., :2].amax(1) + 0.5).floor().clamp_min(0).minimum(limit)
    front = edge_areas(triangles, triangles[:, 0, 0], triangles[:, 0, 1])[:, 0] > 0
    size = torch.where((front & triangles.isfinite().flatten(1).all(1))[:, None], high - low, 0).long()
    counts = size.prod(1)

    # Depth in the upper half of an integer and the face in the lower, so that one minimum finds both.
    empty = torch.iinfo(torch.int64).max
    nearest = torch.full((images * height * width,), empty, device=device)
    chunks = torch.unique_consecutive(counts.cumsum(0) // CANDIDATES_AT_ONCE, return_counts=True)[1]
    for chunk in torch.arange(len(counts), device=device).split(chunks.tolist()):
        local = torch.repeat_interleave(counts[chunk])
        offset = torch.arange(len(local), device=device) - (counts[chunk].cumsum(0) - counts[chunk])[local]
        face = chunk[local]
        x, y = low[face, 0].long() + offset % size[face, 0], low[face, 1].long() + offset // size[face, 0]
        corners = triangles[face]
        areas = edge_areas(corners, x + 0.5, y + 0.5)
        depth = (areas * corners[..., 2]).sum(1) / areas.sum(1)
        packed = _ordered(depth.view(torch.int32)).long() * 2**32 + face % len(faces)
        packed = torch.where((areas >= 0).all(1) & depth.isfinite(), packed, empty)
        nearest.scatter_reduce_(0, (face // len(faces) * height + y) * width + x, packed, "amin")
    nearest = nearest.view(images, height, width)
    depth = _ordered((nearest >> 32).int()).view(torch.float32)
    return Fragments(nearest.int().masked_fill(nearest == empty, -1), depth.masked_fill(nearest == empty, math.inf))


def _ordered(bits: Tensor) -> Tensor:
    """Make the bits of floats sort as the floats do. It is its own inverse."""
    return torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits)


def rasterize_numba(vertices: Tensor, faces: Tensor, height: int, width: int) -> Fragments:
    face = np.empty((len(vertices), height, width), np.int32)
    depth = np.empty(face.shape, np.float32)
    _draw(vertices.mT.contiguous().numpy(), faces.contiguous().numpy(), face, depth)
    return Fragments(torch.from_numpy(face), torch.from_numpy(depth))


@numba.njit(parallel=True, cache=True, error_model="numpy")
def _draw(vertices: np.ndarray, faces: np.ndarray, face_at: np.ndarray, depth_at: np.ndarray) -> None:
    images, height, width = face_at.shape
    half, zero, columns, rows = np.float32(0.5), np.float32(0), np.float32(width), np.float32(height)
    for n in numba.prange(images):
        xs, ys, zs, face, depth = vertices[n, 0], vertices[n, 1], vertices[n, 2], face_at[n], depth_at[n]
        face[:] = -1
        depth[:] = np.inf
        for f in range(len(faces)):
            a, b, c = np.uint32(faces[f, 0]), np.uint32(faces[f, 1]), np.uint32(faces[f, 2])
            ax, ay, bx, by, cx, cy = xs[a], ys[a], xs[b], ys[b], xs[c], ys[c]
            if not 0 < (by - ay) * (cx - ax) - (bx - ax) * (cy - ay) < np.inf:
                continue
            left = np.uint32(min(max(np.ceil(min(ax, bx, cx) - half), zero), columns))
            right = np.uint32(min(max(np.floor(max(ax, bx, cx) + half), zero), columns))
            top = np.uint32(min(max(np.ceil(min(ay, by, cy) - half), zero), rows))
            bottom = np.uint32(min(max(np.floor(max(ay, by, cy) + half), zero), rows))
            for y in range(top, bottom):
                py = np.float32(y) + half
                for x in range(left, right):
                    px = np.float32(x) + half
                    wa = (by - py) * (cx - px) - (bx - px) * (cy - py)
                    wb = (cy - py) * (ax - px) - (cx - px) * (ay - py)
                    wc = (ay - py) * (bx - px) - (ax - px) * (by - py)
                    if min(wa, wb, wc) >= 0:
                        z = (wa * zs[a] + wb * zs[b] + wc * zs[c]) / (wa + wb + wc)
                        if -np.inf < z < depth[y, x]:
                            depth[y, x], face[y, x] = z, f
