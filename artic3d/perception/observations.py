"""What the fit knows about the photos."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from artic3d.data.crops import Crop


@dataclass(frozen=True)
class Observations:
    """N square crops, each around one animal."""

    ids: list[str]
    crops: list[Crop]
    images: Tensor  # (N, S, S, 3) uint8
    masks: Tensor  # (N, S, S) bool
    known: Tensor  # (N, S, S) bool: false where nothing is known, past the photo's edge
    features: Tensor  # (N, G, G, D), of unit length
    saliency: Tensor  # (N, G, G)
    clusters: Tensor  # (N, G, G) uint8: the K-means part of each cell
    learned: dict[str, Tensor]  # the probes and the basis, with which further photos are seen alike
    invented: Tensor | None = None  # (N, S, S) bool: the pixels that input enhancement painted, if it ran

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: list[int]) -> "Observations":
        columns: dict[str, Any] = {name: value[rows] for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, ids=[self.ids[n] for n in rows], crops=[self.crops[n] for n in rows], **columns)
