"""What an animal does where it is: idle, graze and peck; or sit and lie, as the photos of its kind show."""

import torch
from torch import Tensor

from artic3d.animation.clip import Clip, cycle, looped
from artic3d.animation.footsteps import Footstep
from artic3d.animation.performer import Performer
from artic3d.animation.postures import grazing
from artic3d.animation.stance import above_the_ground, borne, on_its_feet
from artic3d.animation.turns import BANK, PITCH, YAW, Turns, pulse, wave
from artic3d.geometry.rotations import turn_between

IDLE_SECONDS, GRAZE_SECONDS, PECK_SECONDS = 4, 3, 1.6
BREATHS, BREATH, HEAVE = 2, 0.03, 0.004  # in a loop; the spine's arch in radians; and the rise, in leg lengths
WEIGHT_SHIFT = 0.02, 0, 0.012  # in leg lengths
GLANCE, FLICK, SWISH = 0.3, 0.4, 0.45  # radians: of the head, an ear and the tail


def _alive(actor: Performer, seconds: float, start: Tensor, glance: float = GLANCE) -> Turns:
    """It breathes, looks about, flicks one ear and then the other, and swishes its tail."""
    rig, skeleton = actor.rig, actor.rig.skeleton
    turns = Turns(rig, phase := cycle(seconds), start)
    turns.bend(skeleton.neck, YAW, glance * (pulse(phase, 0.28, 0.5) - pulse(phase, 0.75, 0.45)))
    turns.bend(skeleton.neck, PITCH, -BREATH * wave(phase, BREATHS, 0.05))
    for bones in skeleton.chains("ear", "other", "tail"):
        if side := skeleton.bones[bones[0]].side:
            backwards = turn_between(rig.ends[bones[-1]] - rig.starts[bones[0]], -BANK)
            flicks = pulse(phase, 0.4 - 0.25 * side, 0.14) + 0.2 * wave(phase, BREATHS)
            turns.bend(bones, torch.nn.functional.normalize(backwards, dim=0), FLICK * flicks)
        else:
            turns.ripple(bones, PITCH, SWISH if len(actor.legs) > 2 else SWISH / 3, BREATHS)
    return turns


def _standing(actor: Performer, turns: Turns, rises: Tensor | float = 0.0, steady: bool = True) -> Clip:
    phase, length = turns.phase, actor.leg_length
    turns.bend(actor.rig.skeleton.spine[1:], PITCH, BREATH * wave(phase, BREATHS))
    rises = rises + HEAVE * length * wave(phase, BREATHS)[:, None].expand(-1, len(actor.girdles))
    sways = length * torch.tensor(WEIGHT_SHIFT) * torch.stack([wave(phase, 1, 0.25), phase, wave(phase)], 1)
    return on_its_feet(actor, turns, [Footstep(leg, phase) for leg in actor.legs], rises, sways, steady=steady)


def idle(actor: Performer) -> Clip:
    return _standing(actor, _alive(actor, IDLE_SECONDS, actor.carriage))


def resting(actor: Performer, bends: Tensor) -> Clip:
    """In a posture of (B,) pitches."""
    rig, turns = actor.rig, _alive(actor, IDLE_SECONDS, bends[:, None] * PITCH)
    rotations = turns.rotations()
    heights = rig.heights(rotations[:1])[0]
    for tail in rig.skeleton.chains("tail"):
        heights[rig.carried_by(tail[0])] = torch.inf
    return above_the_ground(rig, looped(rotations, (rig.floor - heights.min()) * YAW.expand(len(rotations), 3)))


NECK_DOWN, NOSE_DOWN = 1.0, 0.95  # radians below the level, which the neck and the head take at most
MOST_BEND = 1.35  # radians from how the neck is carried
BOW, STOOP, KNEEL = 0.3, 0.75, 0.2  # radians of the back, and of a biped's body; and of the front legs' length
TRIALS = torch.linspace(0, 1, 13)
NIBBLE, NIBBLES = 0.035, 6
TRUNK_CURL = 2.6  # radians


def _head_down(actor: Performer) -> tuple[Tensor, Tensor]:
    """(B, 3) turns and (G,) rises that bring the mouth to the ground, or as near as the animal can."""
    rig, skeleton, neck = actor.rig, actor.rig.skeleton, actor.rig.skeleton.neck
    turns, rises = Turns(rig, TRIALS, actor.carriage), torch.zeros(len(TRIALS), len(actor.girdles))
    stoop = STOOP * (len(actor.legs) < 4) * TRIALS**2
    turns.bend([0], PITCH, stoop)
    turns.bend(skeleton.spine[-1:], PITCH, BOW * TRIALS**2)
    bow = stoop + BOW * TRIALS**2
    rises[:, -1] = -KNEEL * actor.leg_length * TRIALS**3 * (len(actor.legs) == 4)
    if (bends := grazing(actor)) is not None:
        turns.vectors[:, neck, 0] += (2 * TRIALS[:, None]).clamp_max(1.2) * (bends[neck] - actor.carriage[neck, 0])
    else:

        def steeper(start: Tensor, end: Tensor, most: float, carried: Tensor) -> Tensor:
            return most + turn_between(end - start, BANK)[0] - carried.sum()

        down = steeper(rig.starts[neck[0]], rig.starts[neck[-1]], NECK_DOWN, actor.carriage[neck[:-1], 0])
        down = (down - bow[-1]).clamp(0, MOST_BEND) * (len(neck) > 1)
        nose = steeper(rig.starts[neck[-1]], rig.ends[(skeleton.face or neck)[-1]], NOSE_DOWN, actor.carriage[neck, 0])
        turns.bend(neck[: max(len(neck) // 2, 1)], PITCH, down * TRIALS)
        turns.bend(neck[-1:], PITCH, (nose - down) * TRIALS - bow)
    rotations, shifts = borne(actor, turns, actor.heights + rises)
    gaps = rig.heights(rotations)[:, rig.carried_by(neck[-1])].amin(1) + shifts[:, 1] - rig.floor
    gaps = (gaps - NIBBLE * actor.leg_length).cummin(0)[0]
    taken = (gaps[:-1] / -gaps.diff().clamp_max(-1e-9)).clamp(0, 1) * (gaps.diff() < 0)
    return (taken[:, None, None] * turns.vectors.diff(dim=0)).sum(0), taken @ rises.diff(dim=0)


def graze(actor: Performer) -> Clip:
    """An animal with a trunk brings its food up with that."""
    (down, rises), skeleton = _head_down(actor), actor.rig.skeleton
    turns = _alive(actor, GRAZE_SECONDS, actor.carriage + down, GLANCE / 2)
    turns.bend(skeleton.neck[-1:], PITCH, NIBBLE * wave(turns.phase, NIBBLES))
    for bones in skeleton.chains("other"):
        if not skeleton.bones[bones[0]].side:
            turns.bend(bones[len(bones) // 3 :], PITCH, TRUNK_CURL * pulse(turns.phase, 0.55, 0.8))
    return _standing(actor, turns, rises, steady=False)


def peck(actor: Performer) -> Clip:
    """Twice, and it looks up."""
    down, rises = _head_down(actor)
    turns = _alive(actor, PECK_SECONDS, actor.carriage, 0)
    phase = turns.phase
    depth = (1.6 * pulse(phase, 0.45, 0.85)).clamp_max(1) * 0.8 + 0.2 * sum(
        pulse(phase, at, 0.17) for at in (0.35, 0.55)
    )
    turns.vectors += depth[:, None, None] * down
    return _standing(actor, turns, depth[:, None] * rises, steady=False)
