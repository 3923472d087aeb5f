"""Even samples of a point set."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def evenly[T](items: list[T], count: int) -> list[T]:
    """At most so many, from the first to the last."""
    return [items[n] for n in sorted({*np.linspace(0, len(items) - 1, count).round().astype(int).tolist()})]


def farthest_first(points: np.ndarray, count: int, density: np.ndarray | float = 1.0) -> np.ndarray:
    """Indices such that every prefix is evenly spread, `density` times more finely where that is above 1."""
    columns = np.ascontiguousarray(points.T, np.float32)
    nearest = np.full(len(points), np.inf, np.float32)
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmin())]
    while len(chosen) < count:
        np.minimum(nearest, np.square(columns - columns[:, chosen[-1], None]).sum(0) * density**2, out=nearest)
        chosen.append(int(nearest.argmax()) if nearest.any() else len(chosen) % len(points))
    return np.array(chosen)


def sample_crop(images: Tensor, points: Tensor, padding: str = "border") -> Tensor:
    """(N, C, P) from (N, C, H, W) images at (N, P, 2) points of the crop."""
    return F.grid_sample(images, points[:, None], padding_mode=padding, align_corners=False)[:, :, 0]


def pooled(images: Tensor, size: int) -> Tensor:
    """`adaptive_avg_pool2d` of square images, as two products. Apple's GPU has it only for whole ratios."""
    shares = F.adaptive_avg_pool1d(torch.eye(images.shape[-1]), size).to(images.device)
    return shares.T @ (images @ shares)
