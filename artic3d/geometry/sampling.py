"""Even samples of a point set."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.runtime.compiled import exact


def evenly[T](items: list[T], count: int) -> list[T]:
    """At most so many, from the first to the last."""
    return [items[round(place)] for place in np.linspace(0, len(items) - 1, min(count, len(items)))]


def farthest_first(points: np.ndarray, count: int, density: np.ndarray | float = 1.0) -> np.ndarray:
    """Indices such that every prefix is evenly spread, `density` times more finely where that is above 1."""
    first = int(np.linalg.norm(points - points.mean(0), axis=1).argmin())
    weights = np.full(len(points), np.square(density), np.float32)
    return _farthest(np.ascontiguousarray(points.T, np.float32), weights, first, max(count, 1))


@exact
def _farthest(columns: np.ndarray, weights: np.ndarray, first: int, count: int) -> np.ndarray:
    nearest, squares, chosen = np.full_like(weights, np.inf), np.empty_like(weights), np.full(count, first)
    for n in range(1, count):
        squares[:] = 0
        for column in columns:
            last = column[chosen[n - 1]]
            for p in range(len(column)):
                squares[p] += (column[p] - last) * (column[p] - last)
        best = 0
        for p in range(len(nearest)):
            nearest[p] = min(nearest[p], squares[p] * weights[p])
            best = p if nearest[p] > nearest[best] else best
        chosen[n] = best if nearest[best] else n % len(nearest)
    return chosen


def sample_crop(images: Tensor, points: Tensor, padding: str = "border") -> Tensor:
    """(N, C, P) from (N, C, H, W) images at (N, P, 2) points of the crop."""
    return F.grid_sample(images, points[:, None], padding_mode=padding, align_corners=False)[:, :, 0]


def pooled(images: Tensor, size: int) -> Tensor:
    """`adaptive_avg_pool2d` of square images, as two products. Apple's GPU has it only for whole ratios."""
    shares = F.adaptive_avg_pool1d(torch.eye(images.shape[-1]), size).to(images.device)
    return shares.T @ (images @ shares)
