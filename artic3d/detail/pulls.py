"""What the photos ask of the vertices, as least squares."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from artic3d.model.surface import Surface
from artic3d.runtime.compiled import arrays, serial

FAINTEST = 1e-10  # a pull that is passed on


@dataclass(frozen=True)
class Pulls:
    """Moving a vertex by d costs d . stiffness d - 2 d . force: across a picture, or in the three axes at rest."""

    stiffness: Tensor  # (V, D, D)
    force: Tensor  # (V, D)

    @staticmethod
    def none(count: int, axes: int = 2) -> Pulls:
        return Pulls(torch.zeros(count, axes, axes), torch.zeros(count, axes))

    @staticmethod
    def at(count: int, vertices: Tensor, slopes: Tensor, misses: Tensor, weights: Tensor) -> Pulls:
        """For P vertices whose (P, C) misses fall by (P, C, 2) slopes as they move."""
        weighted, pulls = slopes.mT * weights[:, None, None], Pulls.none(count)
        pulls.stiffness.index_add_(0, vertices, weighted @ slopes)
        pulls.force.index_add_(0, vertices, (weighted * misses[:, None]).sum(2))
        return pulls

    def __add__(self, other: Pulls) -> Pulls:
        return Pulls(self.stiffness + other.stiffness, self.force + other.force)

    def __mul__(self, weight: float) -> Pulls:
        return Pulls(self.stiffness * weight, self.force * weight)

    def through(self, maps: Tensor) -> Pulls:
        """On other moves, which the (V, D, E) maps turn into these."""
        return Pulls(maps.mT @ self.stiffness @ maps, (maps * self.force[..., None]).sum(1))

    def counted_from(self, start: Tensor) -> Pulls:
        """On moves that begin at these (V, D) offsets from where the vertices are."""
        return Pulls(self.stiffness, self.force - (self.stiffness * start[:, None]).sum(2))

    def spread(self, surface: Surface, weights: Tensor, steps: int) -> Pulls:
        """Weighted by vertex, and then shared with the neighbours so many times."""
        values = torch.cat([self.stiffness, self.force[:, None]], 1) * weights[:, None, None]
        values = torch.from_numpy(_spread(*arrays(values.flatten(1), *surface.neighbours), steps)).view_as(values)
        return Pulls(values[:, :-1], values[:, -1])


@serial
def _spread(values: ndarray, starts: ndarray, neighbours: ndarray, steps: int) -> ndarray:
    """`Surface.neighbour_mean` so many times, of (V, C) values that are 0 on most of the skin, which it skips."""
    shares, later = np.float32(1) / np.diff(starts).astype(np.float32), np.empty_like(values)
    for _ in range(steps):
        later[:] = 0
        for v in range(len(values)):
            size = np.float32(0)
            for c in range(values.shape[1]):
                size += abs(values[v, c])
            if size > FAINTEST:
                for k in range(starts[v], starts[v + 1]):
                    other = np.uint32(neighbours[k])
                    for c in range(values.shape[1]):
                        later[other, c] += shares[other] * values[v, c]
        values, later = later, values
    return values
