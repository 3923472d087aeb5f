"""Gaits, on the spot. Animals of any size move alike at one Froude number."""

from dataclasses import dataclass, replace

import torch

from artic3d.animation.clip import Clip, cycle
from artic3d.animation.footsteps import Footstep
from artic3d.animation.performer import Performer
from artic3d.animation.stance import on_its_feet
from artic3d.animation.turns import BANK, PITCH, YAW, Turns, wave
from artic3d.geometry.rotations import turn_between

GRAVITY = 9.81  # the model's units are taken for metres
STRIDE, STRIDE_POWER = 2.3, 0.3  # a stride in leg lengths, at a Froude number of 1; and how it grows with that


@dataclass(frozen=True)
class Gait:
    """Times are in cycles, lengths in leg lengths, and angles in radians."""

    froude: float  # the speed squared, over gravity and the leg's length
    duty: float  # for which a foot is on the ground
    pair_lag: float  # after which each pair of legs follows the one behind it
    side_lag: float  # and the right leg its twin
    clearance: float  # of a foot in the air
    bob: float  # by which a girdle is higher in the middle of a stance: it vaults in a walk, and else springs
    nod: float
    swing: float  # of tails
    bounce: float  # of tails and ears
    flex: float = 0  # of the spine, up and down
    stretch: float = 0  # from 0 to 1: how far the head and the tail are held out

    @property
    def beats(self) -> int:
        """Of the body in a cycle."""
        return 2 if self.side_lag == 0.5 else 1


# A walk's footfalls are a lateral sequence, a trot's diagonal, and a gallop's transverse.
WALK = Gait(0.07, 0.64, 0.25, 0.5, clearance=0.1, bob=0.014, nod=0.06, swing=0.35, bounce=0.1)
TROT = Gait(0.42, 0.38, 0.5, 0.5, clearance=0.17, bob=-0.025, nod=0.04, swing=0.2, bounce=0.25, stretch=0.3)
GALLOP = Gait(2.5, 0.26, 0.33, 0.12, clearance=0.24, bob=-0.06, nod=0.13, swing=0.1, bounce=0.5, flex=0.3, stretch=0.7)
BOUND = replace(GALLOP, pair_lag=0.5, side_lag=0.03, duty=0.28, bob=-0.09, flex=0.4)
BIPED_WALK = replace(WALK, froude=0.09, duty=0.6, clearance=0.14, nod=0.04, swing=0.15)
HOP = Gait(0.3, 0.42, 0, 0, clearance=0.3, bob=-0.16, nod=0.08, swing=0, bounce=0.3)
TRIPOD = Gait(0.15, 0.56, 0.5, 0.5, clearance=0.17, bob=0.01, nod=0.03, swing=0.2, bounce=0.25)
CRAWL = replace(WALK, pair_lag=0.4, clearance=0.15)

BOUNDING = 1.3  # hind legs that are so much longer than the front ones push off together
CENTRING = 0.7
SWAY, ROCK, WADDLE, SNAKING = 0.012, 0.025, 0.07, 0.35  # sideways; and the body's bank, a biped's, a crawler's bend
HEAD_THRUST = 0.22  # radians by which a walking bird's neck goes forwards and its head back
SUPPLE_BACK = 0.2  # the spine's radius over its length; a thicker body bends less


def walk(actor: Performer) -> Clip:
    count = len(actor.legs)
    return moving(actor, TRIPOD if count > 4 else CRAWL if actor.sprawls else WALK if count > 2 else BIPED_WALK)


def run(actor: Performer) -> Clip:
    hind, front = (actor.rig.length(actor.legs[actor.ranks.index(rank)].bones) for rank in (0, max(actor.ranks)))
    return moving(actor, BOUND if hind > BOUNDING * front else GALLOP)


def moving(actor: Performer, gait: Gait) -> Clip:
    length = actor.leg_length
    # A heavy animal on pillars hardly springs or lifts its feet, and vaults all the more.
    light = sum(leg.suppleness for leg in actor.legs) / len(actor.legs) if len(actor.legs) == 4 else 1
    gait = replace(gait, clearance=gait.clearance * light, bob=gait.bob * (light if gait.bob < 0 else 2 - light))
    stride = STRIDE * gait.froude**STRIDE_POWER * length
    phase = cycle(stride / (gait.froude * GRAVITY * length) ** 0.5)
    lags = [gait.pair_lag * rank + gait.side_lag * (leg.side < 0) for leg, rank in zip(actor.legs, actor.ranks)]
    steps = [
        Footstep(leg, (phase - lag + 1e-5) % 1, gait.duty, stride, gait.clearance * length)
        for leg, lag in zip(actor.legs, lags)
    ]
    stances = torch.stack([wave(step.phase, gait.beats, gait.duty / 2) for step in steps], 1)
    turns = _carried(actor, gait, phase)
    sways = SWAY * length * (gait.beats - 1) * wave(phase, 1, gait.duty / 2)[:, None] * PITCH
    return on_its_feet(actor, turns, steps, gait.bob * length * stances @ actor.girdles.T, sways, CENTRING)


def _carried(actor: Performer, gait: Gait, phase: torch.Tensor) -> Turns:
    """All but the legs. At a phase of 0 the left hind foot comes down."""
    rig, skeleton, turns = actor.rig, actor.rig.skeleton, Turns(actor.rig, phase, actor.carriage)
    back, neck, middle = skeleton.spine[1:], skeleton.neck, gait.duty / 2
    radius = max((max(skeleton.bones[bone].radii) for bone in skeleton.spine), default=1)
    supple = min(SUPPLE_BACK * sum(skeleton.bones[bone].length for bone in skeleton.spine) / radius, 1)
    if gait.beats == 1:
        # The back is roundest as the hind feet reach forwards.
        turns.bend(back, PITCH, gait.flex * supple * wave(phase, 1, -0.05))
    else:
        turns.bend([0], BANK, (WADDLE if len(actor.legs) < 4 else ROCK) * wave(phase, 1, middle))
        snaking = (SNAKING if actor.sprawls and len(actor.legs) == 4 else 3 * ROCK) * supple * wave(phase)
        turns.bend([0], YAW, -snaking / 2)
        turns.bend(back, YAW, snaking)
        turns.bend(neck, YAW, -snaking / 2)
    lead = middle + gait.pair_lag * (len(actor.legs) == 4)
    turns.bend(neck[:1], PITCH, gait.nod * wave(phase, gait.beats, lead + 0.05))
    if len(actor.legs) < 4 and gait.beats == 2:
        thrust = HEAD_THRUST * (wave(phase, 2) + wave(phase, 4, -1 / 16) / 4)
        turns.bend(neck[:1], PITCH, thrust)
        turns.bend(neck[1:], PITCH, -thrust)
    turns.follow_through(gait.swing, gait.bounce, gait.beats, middle + 0.4 / gait.beats * (gait.bob < 0))
    for tail in skeleton.chains("tail"):
        way = rig.ends[tail[-1]] - rig.starts[tail[0]]
        turns.bend(tail[:2], PITCH, gait.stretch * turn_between(way, -BANK)[0].clamp(-0.6, 1.2))
    if len(neck) > 1:
        lowered = gait.stretch * turn_between(rig.starts[neck[-1]] - rig.starts[neck[0]], BANK)[0].clamp(0, 1) / 2
        turns.bend(neck[:1], PITCH, lowered)
        turns.bend(neck[-1:], PITCH, -lowered)
    return turns
