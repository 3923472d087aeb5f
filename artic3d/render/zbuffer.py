"""The hard z-buffer: a torch form for any device, and its Numba twin for the CPU.

Vertices are (N, V, 3): x right and y down in pixels, with pixel centres at +0.5, and z away from the camera.
Faces are one-sided. Those seen from behind, without area or not finite are not drawn.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from artic3d.runtime.compiled import arrays, exact, inlined
from artic3d.runtime.devices import at_once, constant

DEPTH_TOLERANCE = 1.5  # pixels by which a point may lie behind the drawn surface, and still count as seen
BYTES_A_CANDIDATE = 200


class Fragments(NamedTuple):
    face: Tensor  # (N, H, W) int32, -1 where nothing is drawn
    depth: Tensor  # (N, H, W), infinite where nothing is drawn


def rasterize(vertices: Tensor, faces: Tensor, height: int, width: int, capacity: int | None = None) -> Fragments:
    if vertices.is_cpu:
        return rasterize_numba(vertices.detach().float(), faces, height, width)
    return rasterize_torch(vertices.detach().float(), faces, height, width, capacity)


def edge_areas(triangles: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Twice the area between a point and the edge opposite each corner of (..., 3, 3) triangles.

    All three are non-negative inside a triangle that faces the camera. The two faces on an edge get exactly
    opposite values for it, so rounding opens no cracks.
    """
    dx, dy = triangles[..., 0] - x[..., None], triangles[..., 1] - y[..., None]
    return dy.roll(-1, -1) * dx.roll(-2, -1) - dx.roll(-1, -1) * dy.roll(-2, -1)


def rasterize_torch(vertices: Tensor, faces: Tensor, height: int, width: int, capacity: int | None = None) -> Fragments:
    """Every pixel of a face's box is a candidate. Counting them makes the CPU wait for the device.

    With a `capacity` of candidates an image, nothing waits, and the faces past it are left out.
    """
    images, device = len(vertices), vertices.device
    triangles = vertices[:, faces]
    limit = constant((width, height), vertices)
    low = (triangles[..., :2].amin(2) - 0.5).ceil().clamp_min(0).minimum(limit)
    high = (triangles[..., :2].amax(2) + 0.5).floor().clamp_min(0).minimum(limit)
    front = edge_areas(triangles, triangles[..., 0, 0], triangles[..., 0, 1])[..., 0] > 0
    size = torch.where((front & triangles.isfinite().flatten(2).all(2))[..., None], high - low, 0).long()
    ends = size.prod(2).cumsum(1)
    boxes = torch.cat([low.long(), size[..., :1].clamp_min(1), (ends - size.prod(2))[..., None]], 2)

    # Depth in the upper half of an integer and the face in the lower, so that one minimum finds both.
    empty, image = torch.iinfo(torch.int64).max, torch.arange(images, device=device)[:, None]
    nearest = torch.full((images, height * width), empty, device=device)
    slots = torch.arange(int(ends.max()) if capacity is None else capacity, device=device)
    for slot in slots.split(max(1, at_once(device, BYTES_A_CANDIDATE) // images)):
        face = torch.searchsorted(ends, slot.repeat(images, 1), right=True).clamp_max(len(faces) - 1)
        left, top, across, first = boxes[image, face].unbind(2)
        x, y, corners = left + (slot - first) % across, top + (slot - first) // across, triangles[image, face]
        areas = edge_areas(corners, x + 0.5, y + 0.5)
        depth = (areas * corners[..., 2]).sum(2) / areas.sum(2)
        hit = (slot < ends[:, -1:]) & (areas >= 0).all(2) & depth.isfinite()
        packed = torch.where(hit, _ordered(depth.view(torch.int32)).long() * 2**32 + face, empty)
        nearest.scatter_reduce_(1, torch.where(hit, y * width + x, slot % (height * width)), packed, "amin")
    nearest = nearest.view(images, height, width)
    depth = _ordered((nearest >> 32).int()).view(torch.float32)
    return Fragments(nearest.int().masked_fill(nearest == empty, -1), depth.masked_fill(nearest == empty, math.inf))


def _ordered(bits: Tensor) -> Tensor:
    """Make the bits of floats sort as the floats do. It is its own inverse."""
    return torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits)


def rasterize_numba(vertices: Tensor, faces: Tensor, height: int, width: int) -> Fragments:
    face = np.empty((len(vertices), height, width), np.int32)
    depth = np.empty(face.shape, np.float32)
    points, corners = arrays(vertices.mT, faces)
    for n in range(len(points)):
        draw(points[n], corners, face[n], depth[n])
    return Fragments(torch.from_numpy(face), torch.from_numpy(depth))


@inlined
def corner_weights(vertices: np.ndarray, a: int, b: int, c: int, x: float, y: float) -> tuple[float, float, float]:
    """Of a point in the triangle between three of (3, V) vertices."""
    ax, bx, cx = vertices[0, a] - x, vertices[0, b] - x, vertices[0, c] - x
    ay, by, cy = vertices[1, a] - y, vertices[1, b] - y, vertices[1, c] - y
    wa, wb, wc = by * cx - bx * cy, cy * ax - cx * ay, ay * bx - ax * by
    scale = np.float32(1) / max(wa + wb + wc, np.float32(1e-12))
    return wa * scale, wb * scale, wc * scale


@exact
def draw(vertices: np.ndarray, faces: np.ndarray, face: np.ndarray, depth: np.ndarray) -> None:
    """One image, from (3, V) vertices."""
    xs, ys, zs = vertices[0], vertices[1], vertices[2]
    half, zero, columns, rows = np.float32(0.5), np.float32(0), np.float32(face.shape[1]), np.float32(len(face))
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
