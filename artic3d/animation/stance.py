"""Setting a moving body on its feet: as high as its legs allow, and with nothing under the ground."""

import torch
from torch import Tensor

from artic3d.animation.clip import FPS, Clip, looped
from artic3d.animation.footsteps import Footstep, planted
from artic3d.animation.legs import hips_of
from artic3d.animation.performer import Performer
from artic3d.animation.turns import BANK, PITCH, Turns
from artic3d.geometry.rotations import from_vectors
from artic3d.model.rig import Rig, pitched

SPARE = 0.006  # of a leg's reach, which is left for the corrections of its foot
WIDEST = 0.93  # of its reach: the furthest that a sprawling leg stretches in a step
SETBACKS = torch.tensor([0, -0.04, 0.04, -0.08, 0.08, -0.12, -0.16])  # of a foot's travel
STEADY_HEAD = 0.7  # the share of the body's pitch that the neck takes back


def borne(actor: Performer, turns: Turns, heights: Tensor) -> tuple[Tensor, Tensor]:
    """(K, B, 3, 3) rotations and (K, 3) shifts, with which the girdles have these (K, G) heights."""
    rig, rotations = actor.rig, turns.rotations()
    girdles = actor.girdles @ hips_of(actor.legs, rig.transforms(rotations))
    if len(actor.girdles) > 1:
        _, rise, run = (girdles[:, 1] - girdles[:, 0]).T
        slope = ((heights[:, 1] - heights[:, 0]) / torch.hypot(rise, run)).clamp(-0.9, 0.9).asin()
        tilt = pitched(torch.atan2(rise, run) - slope)
        rotations[:, 0], girdles = tilt @ rotations[:, 0], (girdles - rig.starts[0]) @ tilt.mT + rig.starts[0]
    shifts = (actor.girdles @ torch.stack([leg.hip for leg in actor.legs]) - girdles).mean(1)
    shifts[:, 1] = (heights - girdles[..., 1]).mean(1)
    return rotations, shifts


def on_its_feet(
    actor: Performer,
    turns: Turns,
    steps: list[Footstep],
    rises: Tensor,
    sways: Tensor | float = 0.0,
    centring: float = 0,
    steady: bool = True,
) -> Clip:
    """A loop. The girdles `rise` by (K, G) from where they stand, and the body `sways` by (K, 3).

    With a `centring` of 1 each foot steps round the place below its hip, and with 0 round its own at rest.
    """
    rig, heights = actor.rig, actor.heights + rises
    rotations, shifts = borne(actor, turns, heights)
    hips = hips_of(actor.legs, rig.transforms(rotations)) + (shifts + sways)[:, None]
    goals = [step.goals(_middle(step, hip, centring)) for step, hip in zip(steps, hips.unbind(1))]
    # Each pair steps where it lets the body stay highest: a little behind the hips, since the heel rises there.
    offsets = steps[0].stride * steps[0].duty * SETBACKS[:, None, None] * BANK
    lacks = torch.stack([_lack(step, hip, goal + offsets) for step, hip, goal in zip(steps, hips.unbind(1), goals)])
    best = [lacks[torch.tensor(actor.ranks) == rank].amax(0).clamp_min(0).argmin() for rank in actor.ranks]
    goals, lacks = [goal + offsets[n] for goal, n in zip(goals, best)], lacks[range(len(best)), best]
    rotations, shifts = borne(actor, turns, heights - (lacks * (actor.girdles > 0)).amax(1).clamp_min(0))
    shifts = shifts + sways
    if steady and (neck := rig.skeleton.neck) and (chest := rig.skeleton.parents[neck[0]]) >= 0:
        turned = rig.transforms(rotations)[:, chest]
        back = -STEADY_HEAD / len(neck) * torch.atan2(turned[:, 2, 1], turned[:, 1, 1])
        rotations[:, neck] = pitched(back)[:, None] @ rotations[:, neck]
    rotations = planted(rig, rotations, shifts, steps, goals)
    return above_the_ground(rig, looped(rotations, shifts, steps[0].stride * FPS / len(shifts)))


def _middle(step: Footstep, hips: Tensor, centring: float) -> Tensor:
    leg, hip = step.leg, hips.mean(0)
    offset = leg.tip - leg.hip
    if leg.sprawls:
        drop = float(hip[1] - leg.rig.floor - leg.tip[1] + leg.toe[1])
        room = max((WIDEST * leg.reach) ** 2 - drop**2, 0) ** 0.5 - step.stride * step.duty / 2
        return hip + offset * min(max(room / float(offset[::2].norm()), 0.5), 1)
    return torch.stack([leg.tip[0], hip[1], hip[2] + (1 - centring) * offset[2]])


def _lack(step: Footstep, hips: Tensor, goals: Tensor) -> Tensor:
    """(N,) how far the hip must come down, for the foot to reach each row of (N, K, 3) goals throughout its stance."""
    ways = (hips - goals)[:, step.phase <= step.duty]
    room = ((1 - SPARE) * step.leg.reach) ** 2 - ways[..., ::2].square().sum(2)
    return (ways[..., 1] - room.clamp_min(0).sqrt()).amax(1)


LIFTS = torch.linspace(0, 1.6, 17)  # radians, by which a limb may be bent away from the ground
MARGIN = 0.004  # of the animal's size


def above_the_ground(rig: Rig, clip: Clip) -> Clip:
    """A tail, a trunk or a head that would go under is held higher throughout. What still does lifts the animal."""
    skeleton, rotations = rig.skeleton, clip.rotations.clone()
    heights = rig.heights(rotations) + clip.shifts[:, 1:2] - rig.floor
    for bones in [*skeleton.chains("tail", "other"), *[skeleton.neck] * bool(skeleton.neck)]:
        vertices = rig.carried_by(bones[0])
        if not vertices.any() or heights[:, vertices].min() > 0:
            continue
        worst, angles = int(heights[:, vertices].amin(1).argmin()), torch.stack([LIFTS, -LIFTS], 1).flatten()
        trials, lifts = (
            rotations[worst].repeat(len(angles), 1, 1, 1),
            from_vectors(angles[:, None] * PITCH / len(bones)),
        )
        trials[:, bones] = lifts[:, None] @ trials[:, bones]
        points = rig.skinned(vertices, rig.transforms(trials))
        gaps = points[:, 1].amin(1) + clip.shifts[worst, 1] - rig.floor
        rotations[:, bones] = lifts[gaps.clamp_max(MARGIN * rig.size).argmax()] @ rotations[:, bones]
        heights = rig.heights(rotations) + clip.shifts[:, 1:2] - rig.floor
    shifts = clip.shifts.clone()
    shifts[:, 1] -= heights.amin(1).clamp_max(0)
    return Clip(rotations, shifts, clip.loops, clip.speed)
