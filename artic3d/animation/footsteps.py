"""A foot's way through one cycle, and the leg's poses that keep it from slipping or sinking."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from artic3d.animation.legs import Leg
from artic3d.geometry.easing import smoothstep
from artic3d.model.rig import Rig, pitched

HEEL_OFF, ROLL = 0.55, 0.55  # the share of the stance after which the heel rises; and radians that it reaches
LIFT_POWER = 1.3  # above 1, so that a foot leaves and meets the ground gently
OVERSWING = 2.2  # the fastest that a foot goes on backwards in the air, in its whole travel a swing
CLOSE_ENOUGH = 6e-5  # of the animal's size
ROUNDS, LARGEST_MISS = 5, 0.08  # of corrections; and the most of one, in the leg's reach


@dataclass(frozen=True)
class Footstep:
    """K frames, of which the first follows the last."""

    leg: Leg
    phase: Tensor  # (K,) from 0, as the foot comes down, to 1
    duty: float = 1  # the share of the cycle for which it is down
    stride: float = 0  # the way that the ground moves in one cycle
    clearance: float = 0

    @cached_property
    def swing(self) -> Tensor:
        """(K,) from 0 to 1 through the air."""
        return ((self.phase - self.duty) / max(1 - self.duty, 1e-6)).clamp(0, 1)

    @cached_property
    def airborne(self) -> Tensor:
        return (math.pi * self.swing).sin().clamp_min(0) ** LIFT_POWER

    @cached_property
    def rolls(self) -> Tensor:
        if not self.stride or self.leg.chain == self.leg.bones:
            return 0 * self.phase
        rising = ((self.phase / self.duty - HEEL_OFF) / (1 - HEEL_OFF)).clamp(0, 1)
        return ROLL * self.leg.suppleness * rising**2 * (1 - smoothstep(self.swing))

    def goals(self, middle: Tensor) -> Tensor:
        """(K, 3) of the leg's tip, which passes over this (3,) place in the middle of its stance."""
        swing, travel = self.swing, self.stride * self.duty
        # Hermite's curve, which leaves and meets the ground at its speed; or slower, where a leg could not follow.
        slope = min(self.stride - travel, OVERSWING * travel) * swing * (1 - swing) * (1 - 2 * swing)
        forward = travel * (0.5 - (self.phase / self.duty).clamp_max(1) + smoothstep(swing)) - slope
        arm = self.leg.tip - self.leg.toe
        places = torch.stack([0 * swing, self.clearance * self.airborne, forward], 1) + pitched(self.rolls) @ arm
        return places + torch.stack([middle[0], torch.tensor(self.leg.rig.floor), middle[2] - arm[2]])

    def misses(self, foot: Tensor) -> Tensor:
        """(K, 3) by which to move the goals, from the (K, 3, V) vertices of the foot that they gave."""
        count = len(foot)
        lowest, touching = foot[:, 1].min(1)
        moves = (foot.roll(-1, 0) - foot)[torch.arange(count), :, touching]
        moves[:, 2] += self.stride / count
        slips = moves * (self.phase + 1 / count < self.duty + 1e-6)[:, None]
        misses = -((self.phase[:, None] > self.phase).float() @ slips)
        misses = misses * (1 - smoothstep(self.swing))[:, None] - misses[self.phase < self.duty].mean(0)
        misses[:, 1] = self.leg.rig.floor + self.clearance * self.airborne - lowest
        return misses.clamp(-(most := LARGEST_MISS * self.leg.reach), most)


def planted(rig: Rig, rotations: Tensor, shifts: Tensor, steps: list[Footstep], goals: list[Tensor]) -> Tensor:
    """The (K, B, 3, 3) rotations, with legs that take these steps. It is the skin that must touch, not the bones."""
    rotations, transforms = rotations.clone(), rig.transforms(rotations)
    holders = [rig.skeleton.parents[step.leg.bones[0]] for step in steps]
    bodies = [transforms[:, n] if n >= 0 else torch.eye(3, 4).expand(len(shifts), 3, 4) for n in holders]
    due = dict(enumerate(goals))
    for left in reversed(range(ROUNDS)):
        for n, goal in due.items():
            step = steps[n]
            rotations[:, step.leg.bones] = step.leg.solve(bodies[n], goal - shifts, step.rolls, step.airborne)
        if not left or not due:
            break
        transforms = rig.transforms(rotations)
        misses = {n: steps[n].misses(rig.skinned(steps[n].leg.vertices, transforms) + shifts[..., None]) for n in due}
        due = {n: due[n] + miss for n, miss in misses.items() if miss.abs().max() > CLOSE_ENOUGH * rig.size}
    return rotations
