"""A motion, as a pose a frame."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artic3d.geometry.rotations import as_vectors, from_vectors
from artic3d.model.rig import Rig

FPS = 30
FEWEST_FRAMES, MOST_FRAMES = 14, 150  # of a cycle
AT_ONCE = 128  # frames that are skinned together


@dataclass(frozen=True)
class Clip:
    rotations: Tensor  # (K, B, 3, 3), as `Rig.posed` takes them
    shifts: Tensor  # (K, 3) of the whole animal
    loops: bool = False  # if so, the last frame repeats the first
    speed: float = 0.0  # units a second at which the ground moves back under it
    stamps: Tensor | None = None  # (K,) in seconds, where the frames do not come at FPS

    @property
    def times(self) -> Tensor:
        return torch.arange(len(self.rotations)) / FPS if self.stamps is None else self.stamps

    def evenly(self) -> Clip:
        """At FPS."""
        if self.stamps is None or len(self.stamps) < 2:
            return self
        times = torch.arange(round(float(self.stamps[-1]) * FPS) + 1) / FPS
        before = (torch.searchsorted(self.stamps, times, right=True) - 1).clamp_max(len(self.stamps) - 2)
        shares = ((times - self.stamps[before]) / self.stamps.diff()[before]).clamp(0, 1)[:, None]
        turns = as_vectors(self.rotations[:-1].mT @ self.rotations[1:])[before] * shares[..., None]
        shifts = torch.lerp(self.shifts[before], self.shifts[before + 1], shares)
        return replace(self, rotations=self.rotations[before] @ from_vectors(turns), shifts=shifts, stamps=None)

    def vertices(self, rig: Rig) -> Tensor:
        """(K, V, 3)"""
        return rig.posed(self.rotations) + self.shifts[:, None]


def cycle(seconds: float) -> Tensor:
    """(K,) the phase, from 0 to below 1, of each frame of a loop that takes about so long. K is even."""
    count = 2 * round(min(max(seconds * FPS, FEWEST_FRAMES), MOST_FRAMES) / 2)
    return torch.arange(count) / count


def looped(rotations: Tensor, shifts: Tensor, speed: float = 0.0) -> Clip:
    """From the frames of a `cycle`."""
    return Clip(torch.cat([rotations, rotations[:1]]), torch.cat([shifts, shifts[:1]]), loops=True, speed=speed)


def on_the_ground(rig: Rig, rotations: Tensor, loops: bool = False) -> Clip:
    """These poses, each raised or lowered until it touches the ground that the rest pose stands on."""
    lowest = torch.cat([rig.heights(some).amin(1) for some in rotations.split(AT_ONCE)])
    return Clip(rotations, (rig.floor - lowest)[:, None] * torch.tensor([0.0, 1, 0]), loops)
