"""The observations, prepared for the losses."""

from dataclasses import dataclass, fields

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.model.sampling import farthest_first
from artic3d.perception.observations import Observations

TOKENS, CONTOUR_POINTS, DISTANCE_SIZE = 448, 128, 96


def sample_crop(images: Tensor, points: Tensor, padding: str = "border") -> Tensor:
    """(N, C, P) from (N, C, H, W) images at (N, P, 2) points of the crop."""
    return F.grid_sample(images, points[:, None], padding_mode=padding, align_corners=False)[:, :, 0]


@dataclass(frozen=True)
class Targets:
    """Points are in the crop, from -1 to 1. Any prefix of a photo's points is evenly spread."""

    masks: Tensor  # (N, 2, S, S): animal, and known
    outside: Tensor  # (N, 1, s, s): the distance to where the animal is or may be
    contour: Tensor  # (N, C, 2)
    features: Tensor  # (N, D, G, G)
    token_points: Tensor  # (N, P, 2)
    token_features: Tensor  # (N, P, D)

    def __len__(self) -> int:
        return len(self.masks)

    def __getitem__(self, rows: list[int]) -> "Targets":
        return Targets(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def of(seen: Observations, device: torch.device) -> "Targets":
        masks = torch.stack([seen.masks, seen.known], 1).float()
        small = F.adaptive_avg_pool2d(masks, DISTANCE_SIZE).numpy()
        outside = [ndimage.distance_transform_edt((mask < 0.3) & (known > 0.5)) for mask, known in small]
        contours, tokens = [], []
        saliency = F.interpolate(seen.saliency[:, None], seen.masks.shape[-1], mode="bilinear")[:, 0].numpy()
        for mask, known, attention in zip(seen.masks.numpy(), seen.known.numpy(), saliency):
            edge = mask & ndimage.binary_dilation(~mask & known)
            contours.append(_spread(edge if edge.any() else mask, CONTOUR_POINTS))
            tokens.append(_spread(mask, TOKENS, _density(mask, attention)))
        features, points = seen.features.permute(0, 3, 1, 2).float().contiguous(), torch.stack(tokens)
        values = (
            masks,
            torch.tensor(np.array(outside), dtype=torch.float32)[:, None] * 2 / DISTANCE_SIZE,
            torch.stack(contours),
            features,
            points,
            F.normalize(sample_crop(features, points).mT, dim=2).contiguous(),
        )
        return Targets(*(value.to(device) for value in values))


def _density(mask: np.ndarray, attention: np.ndarray) -> np.ndarray:
    """A flank is large and says little. Limbs and the face, where the joints are, get more of the tokens."""
    thickness = ndimage.maximum_filter(ndimage.distance_transform_edt(mask), len(mask) // 12)
    thin = (1 - 2 * thickness / thickness.max()).clip(0)
    salient = (ndimage.gaussian_filter(attention, len(mask) / 50) / attention[mask].mean() - 1).clip(0, 1)
    return 1 + np.maximum(thin, 0.65 * salient)


def _spread(pixels: np.ndarray, count: int, density: np.ndarray | None = None) -> Tensor:
    cells = np.random.default_rng(0).permutation(np.argwhere(pixels))[: 12 * count]
    order = farthest_first(cells, count, 1.0 if density is None else density[tuple(cells.T)])
    return torch.tensor((cells[order, ::-1] + 0.5) * 2 / len(pixels) - 1, dtype=torch.float32)
