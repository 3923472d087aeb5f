"""Poses that are built up from layers of small turns, which add."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.rotations import from_vectors
from artic3d.model.rig import Rig

PITCH, YAW, BANK = torch.eye(3)  # a positive one lowers the nose, turns it left, and raises the left side
LAG = 1.8  # radians of a cycle, by which the tip of a limb follows its root


def wave(phase: Tensor, beats: int = 1, delay: float = 0) -> Tensor:
    """1 at this delay, in cycles."""
    return (math.tau * beats * (phase - delay)).cos()


def pulse(phase: Tensor, at: float, width: float) -> Tensor:
    """A smooth bump from 0 to 1 and back, once in a cycle."""
    return (math.pi * (((phase - at + 0.5) % 1 - 0.5) / width).clamp(-0.5, 0.5)).cos().square()


class Turns:
    """A rotation vector for each frame of a cycle and each bone."""

    def __init__(self, rig: Rig, phase: Tensor, start: Tensor | float = 0.0) -> None:
        self.rig, self.phase, self.vectors = rig, phase, torch.zeros(len(phase), len(rig.skeleton), 3) + start

    def rotations(self) -> Tensor:
        return from_vectors(self.vectors)

    def bend(self, bones: list[int], axis: Tensor, angles: Tensor | float) -> None:
        """By (K,) angles in all, which the bones share."""
        self.vectors[:, bones] += torch.as_tensor(angles).view(-1, 1, 1) * axis / max(len(bones), 1)

    def ripple(self, bones: list[int], towards: Tensor, angle: float, beats: int = 1, delay: float = 0) -> None:
        """A wave that runs down a limb and swings it in this direction and back: follow-through."""
        lags = LAG / math.tau / beats * torch.arange(len(bones)) / len(bones)
        along = F.normalize(self.rig.ends[bones] - self.rig.starts[bones], dim=1)
        axes = torch.linalg.cross(along, towards.expand_as(along))
        self.vectors[:, bones] += angle / len(bones) * wave(self.phase[:, None] - lags, beats, delay)[..., None] * axes

    def follow_through(self, swing: float, bounce: float, beats: int, delay: float = 0) -> None:
        """Tails and trunks swing once in a cycle; and they, ears and feelers lag behind each bounce of the body."""
        skeleton = self.rig.skeleton
        for bones in skeleton.chains("tail", "other", "ear"):
            if skeleton.bones[bones[0]].side:
                self.ripple(bones, BANK - YAW / 2, 0.7 * bounce, beats, delay)
            else:
                self.ripple(bones, PITCH, swing, 1, delay)
                self.ripple(bones, -YAW - BANK / 2, bounce, beats, delay)
