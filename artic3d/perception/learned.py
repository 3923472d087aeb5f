"""What perception learns from an ensemble, with which further photos are seen alike."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Probe:
    """A linear classifier of patches."""

    weight: Tensor  # (C,), or (C, outputs)
    bias: Tensor

    @staticmethod
    def of(weight: object, bias: object) -> Probe:
        return Probe(torch.tensor(weight).float(), torch.tensor(bias).float())

    def __call__(self, rows: Tensor) -> Tensor:
        return rows @ self.weight + self.bias


@dataclass(frozen=True)
class Exemplars:
    """Patches of the ensemble's animals, against which others are judged."""

    tokens: Tensor  # (photos, 1, C) means of unit tokens, in half precision. Before format 5 there were the tokens

    @property
    def looks(self) -> Tensor:
        """(photos, C) of unit length. Single patches are alike in any two cats; their mean tells a species."""
        return F.normalize(self.tokens.float().mean(1), dim=1)


@dataclass(frozen=True)
class Projection:
    """From DINO's patch features to the compact ones that the fit matches."""

    mean: Tensor  # (C,)
    basis: Tensor  # (D, C)
    centres: Tensor  # (K, D) of the K-means parts


@dataclass(frozen=True)
class Learned:
    coarse: Probe  # animal or not, a patch
    fine: Probe  # the same for each cell of a patch
    exemplars: Exemplars | None  # only from enough photos
    intruder: Probe | None  # only if the photos have any
    projection: Projection
    kinship: Probe | None  # only from enough photos
    anatomy: bool = False  # whether the anatomy probe read the photos
