"""What the fit knows about the photos."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from artic3d.geometry.crops import Crop


@dataclass(frozen=True)
class Observations:
    """N square crops, each around one animal."""

    ids: list[str]
    crops: list[Crop]
    images: Tensor  # (N, S, S, 3) uint8
    masks: Tensor  # (N, S, S) bool
    known: Tensor  # (N, S, S) bool: false past the photo's edge, and where something else may hide the animal
    features: Tensor  # (N, G, G, D), of unit length
    saliency: Tensor  # (N, G, G)
    clusters: Tensor  # (N, G, G) uint8: the K-means part of each cell
    strange: Tensor  # (N,) bool: the photos that show something else than the others do
    learned: dict[str, Tensor]  # the probes and the basis, with which further photos are seen alike
    invented: Tensor | None = None  # (N, S, S) bool: the pixels that input enhancement painted, if it ran

    def __len__(self) -> int:
        return len(self.ids)

    def hiding(self, n: int) -> Tensor:
        """(S, S): where the photo shows something that may hide the animal."""
        return torch.tensor(self.crops[n].known(len(self.known[n]))) & ~self.known[n]

    def say(self) -> Tensor:
        """(N,) each photo's vote on the species' anatomy: small where something else is in the way."""
        return (
            torch.tensor([0.2 if self.hiding(n).sum() > 0.1 * self.masks[n].sum() else 1.0 for n in range(len(self))])
            * ~self.strange
        )

    def __getitem__(self, rows: list[int]) -> Observations:
        columns: dict[str, Any] = {name: value[rows] for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, ids=[self.ids[n] for n in rows], crops=[self.crops[n] for n in rows], **columns)
