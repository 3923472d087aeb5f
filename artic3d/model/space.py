"""The shape space: principal components of the ensemble's unposed animals, as D-SMAL is of unposed scans."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artic3d.model.animal import Model

MOST_COMPONENTS = 8


def principal_directions(samples: Tensor, measured: Tensor) -> Tensor:
    """(M, ...) how the (N, ...) samples change with one standard deviation along each component of `measured`."""
    centred = measured.flatten(1) - measured.flatten(1).mean(0)
    ascending = torch.linalg.eigh((centred @ centred.T).double())[1]
    scores = ascending.flip(1)[:, : min(MOST_COMPONENTS, len(samples) - 1)].float()
    scores = scores * scores.gather(0, scores.abs().argmax(0, keepdim=True)).sign()
    return torch.einsum("nm,n...->m...", scores, samples - samples.mean(0)) / max(len(samples) - 1, 1) ** 0.5


@dataclass(frozen=True)
class ShapeSpace:
    """The components of the unposed vertices, carried over to the parameters that make them, so that joints follow."""

    means: dict[str, Tensor]
    directions: dict[str, Tensor]

    @staticmethod
    def of(model: Model, photos: list[int]) -> ShapeSpace:
        vertices = model.surface.vertices(model.shape(torch.tensor(photos), detail=True))
        own = {name: values[photos] for name, values in model.shape.own().items()}
        means = {name: values.mean(0) for name, values in own.items()}
        return ShapeSpace(means, {name: principal_directions(values, vertices) for name, values in own.items()})

    def to(self, device: torch.device) -> ShapeSpace:
        parts = ({name: value.to(device) for name, value in part.items()} for part in (self.means, self.directions))
        return ShapeSpace(*parts)

    def __len__(self) -> int:
        return len(self.directions["own_length"])

    def __call__(self, coefficients: Tensor) -> dict[str, Tensor]:
        """Each photo's parameters, from (N, M) standard deviations."""
        return {
            name: mean + torch.einsum("nm,m...->n...", coefficients, self.directions[name])
            for name, mean in self.means.items()
        }
