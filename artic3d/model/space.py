"""The shape space: principal components of the ensemble's unposed animals, as D-SMAL is of unposed scans."""

import torch
from torch import Tensor

MOST_COMPONENTS = 8


def principal_directions(samples: Tensor, measured: Tensor) -> Tensor:
    """(M, ...) how the (N, ...) samples change with one standard deviation along each component of `measured`."""
    centred = measured.flatten(1) - measured.flatten(1).mean(0)
    scores = (
        torch.linalg.eigh((centred @ centred.T).double())[1]
        .flip(1)[:, : min(MOST_COMPONENTS, len(samples) - 1)]
        .float()
    )
    scores = scores * scores.gather(0, scores.abs().argmax(0, keepdim=True)).sign()
    return torch.einsum("nm,n...->m...", scores, samples - samples.mean(0)) / max(len(samples) - 1, 1) ** 0.5
