"""A motion, sampled at an even rate."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artic3d.model.rig import Rig

FPS = 30


@dataclass(frozen=True)
class Clip:
    rotations: Tensor  # (K, B, 3, 3), as `Rig.posed` takes them
    shifts: Tensor  # (K, 3) of the whole animal
    loops: bool = False  # if so, the last frame repeats the first
    speed: float = 0.0  # units a second at which the ground moves back under it

    @property
    def times(self) -> Tensor:
        return torch.arange(len(self.rotations)) / FPS

    def vertices(self, rig: Rig) -> Tensor:
        """(K, V, 3)"""
        return rig.posed(self.rotations) + self.shifts[:, None]


def on_the_ground(rig: Rig, rotations: Tensor, loops: bool = False) -> Clip:
    """These poses, each raised or lowered until it touches the ground that the rest pose stands on."""
    lowest = rig.posed(rotations)[..., 1].amin(1)
    return Clip(rotations, (rig.floor - lowest)[:, None] * torch.tensor([0.0, 1, 0]), loops)
