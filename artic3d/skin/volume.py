"""The union of the parts, as a fine mesh of its left half."""

import numpy as np
import torch
from scipy import ndimage
from skimage.measure import marching_cubes

from artic3d.render.zbuffer import rasterize

THINNEST = 1.9  # radius in voxels of the core that keeps every bone, however thin, joined to its parent
CORE_REACH = 3  # voxels, from the middle of the cube in which a point of a core is drawn
MARGIN = 6  # voxels of air around the animal
BLURS = 0.9, 2.0  # in voxels
LEAST_FIELD = 0.01  # it keeps the mesh's vertices off the grid's points, where its faces would have no area


def union_half(parts: np.ndarray, faces: np.ndarray, cores: np.ndarray, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """From (B, L, 3) parts with the same faces, and (C, 2, 3) line segments that must lie inside."""
    low = np.minimum(parts.min((0, 1)), cores.min((0, 1))) - MARGIN * voxel
    low[0] = 0
    shape = ((np.maximum(parts.max((0, 1)), cores.max((0, 1))) - low) / voxel).astype(int) + MARGIN + 1
    parts, cores = (parts - low) / voxel, (cores - low) / voxel

    # Seen along x, a part fills the voxels between its near and its far surface.
    screen = torch.tensor(parts[..., [1, 2, 0]] + (0.5, 0.5, 0), dtype=torch.float32)
    outer, height, width = torch.tensor(faces), shape[2], shape[1]
    near = rasterize(screen, outer, height, width).depth.mT.numpy()
    far = -rasterize(screen * torch.tensor([1, 1, -1]), outer.flip(1), height, width).depth.mT.numpy()
    filled, x = np.zeros(shape, np.float32), np.arange(shape[0], dtype=np.float32)[:, None]
    for start, end in zip(near, far):
        hit = start < end
        filled[:, hit] = np.maximum(filled[:, hit], np.minimum(x - start[hit], end[hit] - x).clip(-0.5, 0.5) + 0.5)

    ball = np.argwhere(np.ones((2 * CORE_REACH + 1,) * 3)) - CORE_REACH
    points = np.concatenate([np.linspace(a, b, int(np.linalg.norm(b - a)) + 2) for a, b in cores])[:, None]
    cells = points.round().astype(int) + ball
    depth = (THINNEST + 0.5 - np.linalg.norm(cells - points, axis=2)).clip(0, 1)
    np.maximum.at(filled, tuple(np.abs(cells).T), depth.T)

    # A wider blur only ever adds: it rounds the creases between parts without wearing down an ear.
    field = np.maximum(*(ndimage.gaussian_filter(filled, sigma, mode="mirror") for sigma in BLURS)) - 0.5
    solids, _ = ndimage.label(field > 0)
    solid = solids == np.bincount(solids.ravel())[1:].argmax() + 1
    air, _ = ndimage.label(~solid)
    field = np.where(air == air[-1, -1, -1], -1, 1) * np.abs(field).clip(LEAST_FIELD)
    vertices, triangles, _, _ = marching_cubes(field, 0, gradient_direction="ascent")
    return vertices.astype(float) * voxel + low, triangles.astype(np.int64)
