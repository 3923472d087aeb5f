"""What the fit knows about the photos."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from artic3d.geometry.crops import Crop
from artic3d.perception.learned import Learned
from artic3d.perception.readings import Readings

MUCH_HIDDEN, HIDDEN_VOTE = 0.1, 0.2  # of the mask's area; and such a photo's vote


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
    learned: Learned
    invented: Tensor | None = None  # (N, S, S) bool: the pixels that input enhancement painted, if it ran
    readings: Readings | None = None  # the anatomy probe's, if it fits the features

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def mostly_strange(self) -> bool:
        """Then it is the model that is out of place, and no one photo."""
        return len(self) > 1 and 2 * int(self.strange.sum()) > len(self)

    def hiding(self, n: int) -> Tensor:
        """(S, S): where the photo shows something that may hide the animal."""
        return torch.tensor(self.crops[n].known(len(self.known[n]))) & ~self.known[n]

    def votes(self) -> Tensor:
        """(N,) each photo's vote on the species' anatomy: small where something else is in the way."""
        hidden = [self.hiding(n).sum() > MUCH_HIDDEN * self.masks[n].sum() for n in range(len(self))]
        return torch.tensor([HIDDEN_VOTE if much else 1.0 for much in hidden]) * ~self.strange

    def only(self, ids: list[str]) -> Observations:
        return self[[self.ids.index(id) for id in ids]]

    def joined(self, other: Observations) -> Observations:
        """These photos, and then the other's."""
        both = [self, other]
        if any(seen.invented is not None for seen in both):
            both = [s if s.invented is not None else replace(s, invented=torch.zeros_like(s.masks)) for s in both]
        names = [name for name, value in vars(both[0]).items() if isinstance(value, Tensor)]
        columns: dict[str, Any] = {name: torch.cat([getattr(seen, name) for seen in both]) for name in names}
        columns["readings"] = self.readings and other.readings and Readings.join([self.readings, other.readings])
        return replace(self, ids=self.ids + other.ids, crops=self.crops + other.crops, **columns)

    def __getitem__(self, rows: list[int]) -> Observations:
        columns: dict[str, Any] = {name: value[rows] for name, value in vars(self).items() if isinstance(value, Tensor)}
        columns["readings"] = self.readings and self.readings[rows]
        return replace(self, ids=[self.ids[n] for n in rows], crops=[self.crops[n] for n in rows], **columns)
