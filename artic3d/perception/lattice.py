"""Gaussian filtering on the permutohedral lattice (Adams, Baek and Davis, 2010): in torch, and its Numba twin."""

import math
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from numpy import float32 as f32
from numpy import ndarray
from torch import Tensor

from artic3d.runtime.compiled import arrays, exact, inlined, serial

BITS = 10  # of a corner's key, for each coordinate


def lattice(features: Tensor) -> Callable[[Tensor], Tensor]:
    """For (N, P, D) features in standard deviations. It filters (N, H, W) values, up to a constant factor."""
    return (NumbaLattice if features.is_cpu else TorchLattice)(features)


def _basis(d: int) -> Tensor:
    """It maps features isometrically into the plane x . 1 = 0, scaled so that the blur has sigma 1."""
    i, row = torch.arange(1, d + 1), torch.arange(d + 1)[:, None]
    return ((row < i) * 1.0 - i * (row == i)) / (i * (i + 1)).sqrt() * (d + 1) * math.sqrt(2 / 3)


class TorchLattice:
    def __init__(self, features: Tensor) -> None:
        images, points, d = features.shape
        device = features.device
        position = _basis(d).to(device) @ features.reshape(-1, d).T / (d + 1)

        # The enclosing simplex is the nearest multiple of d + 1, and the order of the remainders.
        base = position.round()
        remainder = position - base
        rank = base.sum(0).to(torch.int8).repeat(d + 1, 1)
        for a in range(d):
            smaller = (remainder[a] < remainder[a + 1 :]).to(torch.int8)
            rank[a] += smaller.sum(0, dtype=torch.int8)
            rank[a + 1 :] += 1 - smaller
        wrap = (rank < 0).to(torch.int8) - (rank > d).to(torch.int8)
        base, order = base + wrap, (d - rank - (d + 1) * wrap).long()
        ascending = torch.empty_like(position).scatter_(0, order, position - base)
        self.weights = torch.cat([1 + ascending[:1] - ascending[-1:], ascending.diff(dim=0)])

        # A corner's key packs its first d coordinates and its image into one integer, so steps are additions.
        strides = torch.tensor([2 ** (BITS * a) for a in range(d)] + [0], device=device)
        steps = strides.sum() - (d + 1) * strides
        image = torch.arange(images, device=device).repeat_interleave(points)
        first = (base.long() * strides[:, None]).sum(0) * (d + 1) + image * 2 ** (BITS * d + 2)
        walk = torch.empty_like(order).scatter_(0, order, steps[:, None].expand_as(order))
        keys, self.corners = torch.unique(first + walk.cumsum(0) - walk, return_inverse=True)
        wanted = keys + torch.stack([steps, -steps], 1)[..., None]
        found = torch.searchsorted(keys, wanted).clamp_max(len(keys) - 1)
        self.neighbours = torch.where(keys[found] == wanted, found, len(keys))

    def __call__(self, values: Tensor) -> Tensor:
        corners = self.corners.flatten()
        grid = values.new_zeros(self.neighbours.shape[-1])
        grid.scatter_add_(0, corners, (self.weights * values.flatten()).flatten())
        for neighbours in self.neighbours:
            grid = grid + 0.5 * F.pad(grid, (0, 1))[neighbours].sum(0)
        return (grid.index_select(0, corners).view_as(self.weights) * self.weights).sum(0).view_as(values)


class NumbaLattice:
    def __init__(self, features: Tensor) -> None:
        d = features.shape[2]
        self.tables = [_build(*arrays(rows @ _basis(d).T / (d + 1)), tuple(range(d + 1))) for rows in features]

    def __call__(self, values: Tensor) -> Tensor:
        rows = [_filter(row.ravel(), *tables) for row, tables in zip(*arrays(values), self.tables)]
        return torch.from_numpy(np.stack(rows)).view_as(values)


@inlined
def _slot(table: ndarray, keys: ndarray, key: int) -> int:
    """Where the hash table has this key's number, or would."""
    slot = (key * 0x1E3779B97F4A7C15 >> 36) & (len(table) - 1)
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@exact
def _build(positions: ndarray, axes: tuple[int, ...]) -> tuple[ndarray, ndarray, ndarray]:
    """Each point's corners and their weights, and each corner's neighbours. A tuple's length is known when compiled."""
    n = len(axes)
    corners, weights = np.empty(positions.shape, np.int32), np.empty(positions.shape, f32)
    strides = np.array([2 ** (BITS * a) * (a < n - 1) for a in axes])
    steps = strides.sum() - n * strides
    table, keys, count = (
        np.full(2 ** int(np.log2(2 * positions.size) + 1), -1, np.int32),
        np.empty(positions.size, np.int64),
        0,
    )
    remainder, ascending, walk = np.empty(n, f32), np.zeros(n, f32), np.zeros(n, np.int64)
    for p in range(len(positions)):
        total = key = 0
        for a in range(n):
            base = np.rint(positions[p, a])
            remainder[a], total, key = positions[p, a] - base, total + int(base), key + int(base) * strides[a] * n
        for a in range(n):
            rank = total
            for b in range(n):
                rank += (remainder[a] < remainder[b]) | ((remainder[a] == remainder[b]) & (b < a))
            wrap = int(rank < 0) - int(rank >= n)
            order, key = n - 1 - rank - n * wrap, key + wrap * strides[a] * n
            ascending[order], walk[order] = remainder[a] - wrap, steps[a]
        for k in range(n):
            weights[p, k] = ascending[k] - ascending[k - 1] + (k == 0)
            if p and keys[corners[p - 1, k]] == key:  # as neighbouring pixels' mostly are
                corners[p, k] = corners[p - 1, k]
            else:
                slot = _slot(table, keys, key)
                if table[slot] < 0:
                    table[slot], keys[count], count = count, key, count + 1
                corners[p, k] = table[slot]
            key += walk[k]
    neighbours = np.empty((n, count, 2), np.int32)
    for a in range(n):
        for c in range(count):
            for way in range(2):
                neighbours[a, c, way] = table[_slot(table, keys, keys[c] + (1 - 2 * way) * steps[a])]
    return corners, weights, neighbours


@serial
def _filter(values: ndarray, corners: ndarray, weights: ndarray, neighbours: ndarray) -> ndarray:
    grid = np.zeros(neighbours.shape[1] + 1, f32)  # the last stays 0, and is what a missing neighbour's -1 finds
    for p in range(len(values)):
        for k in range(corners.shape[1]):
            grid[np.uint32(corners[p, k])] += weights[p, k] * values[p]
    for pairs in neighbours:
        before = grid.copy()
        for c in range(len(pairs)):
            grid[c] += f32(0.5) * (before[pairs[c, 0]] + before[pairs[c, 1]])
    result = np.zeros(len(values), f32)
    for p in range(len(values)):
        for k in range(corners.shape[1]):
            result[p] += weights[p, k] * grid[np.uint32(corners[p, k])]
    return result
