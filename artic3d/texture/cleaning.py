"""A photo with nothing left in it but the animal."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.geometry.distances import depth_in

MARGIN, LEAST_MARGIN = 0.005, 1.5  # the doubtful band inside the mask's outline: in crops, and in pixels
THIN_MIDDLE = 0.8  # of the greatest depth nearby: a leg thinner than the margin keeps what lies deeper
DARK = 15  # 8-bit levels, added before a logarithm is taken, so that black does not blow up


def logarithm(image: Tensor) -> Tensor:
    return (image.float() + DARK).clamp_min(1).log()


def levels(logarithms: Tensor) -> Tensor:
    return (logarithms.exp() - DARK).round().clamp(0, 255).to(torch.uint8)


def without_background(photo: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The photo with every doubtful pixel reflected in from the animal; and the distance to the rest, in crops."""
    size = len(photo)
    mask = mask & ~_showing_through(F.adaptive_avg_pool2d(photo.permute(2, 0, 1).float(), len(mask)), mask.numpy())
    mask = F.interpolate(mask[None, None].float(), size, mode="bilinear")[0, 0] > 0.5
    depth = depth_in(mask.numpy())
    margin = max(LEAST_MARGIN, MARGIN * size)
    core = depth >= np.minimum(margin, THIN_MIDDLE * ndimage.maximum_filter(depth, int(4 * margin) + 1)).clip(1)
    gap, nearest = ndimage.distance_transform_edt(~core, return_indices=True)
    across = (2 * nearest - np.indices(core.shape)).clip(0, size - 1)
    y, x = np.where(core[tuple(across)], across, nearest)
    return photo[y, x], torch.tensor((gap - margin) / size, dtype=torch.float32)


FRINGE = 0.05  # of the crop: how far grass may reach into the mask, or show through fur
HUE_BINS, WIDEST_HUE, HUE_BLUR = 40, 1.0, 0.8  # of a histogram over the logarithms of red and blue over green
RARE, FOREIGN = 0.004, 6  # a hue's share of the coat; and how much commoner around the animal it must be


def _showing_through(photo: Tensor, mask: np.ndarray) -> Tensor:
    """What reaches in from the outline with a hue that is common around the animal, and rare deep inside it."""
    red, green, blue = logarithm(photo).numpy()
    bins = ((np.stack([red - green, blue - green]) / WIDEST_HUE + 1) * HUE_BINS / 2).astype(int).clip(0, HUE_BINS - 1)
    depth, gap = (depth_in(side) / (FRINGE * len(mask)) for side in (mask, ~mask))

    def shares(weights: np.ndarray) -> np.ndarray:
        counts = np.bincount((bins[0] * HUE_BINS + bins[1]).ravel(), weights.ravel(), HUE_BINS**2)
        return ndimage.gaussian_filter(counts.reshape(HUE_BINS, -1), HUE_BLUR)[*bins] / (weights.sum() + 1e-9)

    coat, around = shares(depth.clip(0, 1.5) ** 3), shares(~mask & (gap < 2))
    foreign = ndimage.uniform_filter(((coat < RARE) & (around > FOREIGN * coat)) * 1.0, 3) > 0.3
    return torch.tensor(ndimage.binary_propagation(~mask, mask=~mask | foreign & (depth < 1)) & mask)
