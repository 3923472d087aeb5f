"""Flying and swimming, on the spot and clear of the ground."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.animation.clip import FPS, Clip, cycle, looped
from artic3d.animation.gaits import GRAVITY
from artic3d.animation.performer import Performer
from artic3d.animation.turns import BANK, PITCH, YAW, Turns, wave
from artic3d.geometry.rotations import turn_between
from artic3d.model.rig import Rig
from artic3d.model.skinning import carried

HOVER = 0.1  # of the animal's size: its least height
SPREAD = 1.25  # of the spine's length: a wing that is shorter is folded away, or a flipper
BEAT, GLIDE_SECONDS = 2.6, 4  # the first in the time that a pendulum as long as a wing takes for a radian
FLAP, WHIP, SWEEP, FEATHER = (
    0.55,
    0.55,
    0.5,
    0.18,
)  # radians: at the shoulder; and of the outer wing, down, back, twisted
HEAVE, LEAN, DIHEDRAL = 0.035, 0.14, 0.08  # in wing lengths; and radians
AIR_STRIDE = 2.0  # wing lengths in the time of a beat
TUCK = 1.1  # radians by which legs trail


def wings_of(rig: Rig) -> list[list[int]]:
    shortest = SPREAD * rig.length(rig.skeleton.spine or [0])
    return [bones for bones in rig.skeleton.chains("wing") if rig.length(bones) > shortest]


def _hovering(rig: Rig, turns: Turns, shifts: Tensor, stride: float) -> Clip:
    """It turns about its middle."""
    rotations = turns.rotations()
    spine = rig.skeleton.spine or [0]
    middles = carried(rig.ends[None], rig.transforms(rotations))[:, spine].mean(1)
    shifts = shifts + rig.ends[spine].mean(0) - middles
    lowest = (rig.heights(rotations).amin(1) + shifts[:, 1]).min()
    return looped(rotations, shifts + (rig.floor + HOVER * rig.size - lowest) * YAW, stride * FPS / len(shifts))


def _in_the_air(actor: Performer, seconds: float) -> Turns:
    """With a level body, and the legs drawn back."""
    rig, turns = actor.rig, Turns(actor.rig, cycle(seconds))
    spine = rig.skeleton.spine or [0]
    level = turn_between(rig.ends[spine[-1]] - rig.starts[0], BANK)[0] * bool(actor.legs)
    turns.bend([0], PITCH, level)
    turns.bend(rig.skeleton.neck[-1:], PITCH, -0.7 * level)
    for leg in actor.legs * (not actor.sprawls):
        turns.bend(leg.bones[:1], PITCH, (TUCK - level).clamp_min(0) / 2)
        turns.bend(leg.bones[1:], PITCH, TUCK)
    for wing in wings_of(rig):
        way, side = rig.ends[wing[-1]] - rig.starts[wing[0]], rig.skeleton.bones[wing[0]].side
        turns.bend(wing[:1], turn_between(way, side * PITCH), 1)  # out to the side
    return turns


def _flap(turns: Turns, wing: list[int], strength: float, beats: int) -> None:
    """The downstroke starts at a phase of 0. The outer wing trails, and is drawn in on the way up."""
    phase, side = turns.phase, turns.rig.skeleton.bones[wing[0]].side
    turns.bend(wing[:1], side * BANK, DIHEDRAL + strength * FLAP * wave(phase, beats))
    turns.bend(wing[1:], side * BANK, strength * WHIP * (wave(phase, beats, 0.2 / beats) - 0.3))
    turns.bend(wing[1:], side * YAW, strength * SWEEP * (1 + wave(phase, beats, 0.72 / beats)) / 2)
    turns.bend(wing, PITCH, strength * FEATHER * wave(phase, beats, 0.25 / beats))


def _beat(rig: Rig) -> tuple[float, float]:
    """A wing's length, and the seconds of its beat."""
    span = rig.length(wings_of(rig)[0])
    return span, BEAT * math.sqrt(span / GRAVITY)


def fly(actor: Performer) -> Clip:
    rig, (span, seconds) = actor.rig, _beat(actor.rig)
    turns = _in_the_air(actor, seconds)
    for wing in wings_of(rig):
        _flap(turns, wing, 1, 1)
    turns.follow_through(0, 0.15, 1, 0.6)
    return _hovering(rig, turns, HEAVE * span * wave(turns.phase, 1, 0.55)[:, None] * YAW, AIR_STRIDE * span)


def glide(actor: Performer) -> Clip:
    rig, (span, seconds) = actor.rig, _beat(actor.rig)
    turns = _in_the_air(actor, GLIDE_SECONDS)
    for wing in wings_of(rig):
        _flap(turns, wing, 0.1, 2)
    lean = LEAN * wave(turns.phase, 1, 0.25)
    turns.bend([0], BANK, lean)
    turns.bend(rig.skeleton.neck, BANK + YAW, -lean)
    turns.follow_through(0.12, 0.04, 2)
    shifts = HEAVE * span * torch.stack([2 * wave(turns.phase), wave(turns.phase, 2), 0 * lean], 1)
    return _hovering(rig, turns, shifts, AIR_STRIDE * span * GLIDE_SECONDS / seconds)


# The midline swings by a share of the length that is a parabola from nose to tail, as in most fishes.
ENVELOPE, WAVELENGTH, WATER_STRIDE = (0.02, -0.08, 0.16), 1.05, 0.65  # the last two in body lengths
TAIL_BEAT, PADDLE = 2.8, 0.12  # as BEAT, for the body's length; and radians of a fin


def swim(actor: Performer) -> Clip:
    """A wave runs back along the body: from side to side, or up and down where the tail ends in flukes."""
    rig, skeleton, length = actor.rig, actor.rig.skeleton, float(actor.rig.extent[2])
    turns = Turns(rig, phase := cycle(TAIL_BEAT * math.sqrt(length / GRAVITY)))
    fins = skeleton.chains("fin")
    on_the_tail = [fin for fin in fins if skeleton.bones[skeleton.parents[fin[0]]].role == "tail"]
    flukes = bool(on_the_tail) and all(skeleton.bones[fin[0]].side for fin in on_the_tail)
    axis, across = (-PITCH, YAW) if flukes else (YAW, PITCH)

    def offsets(points: Tensor) -> Tensor:
        back = (rig.vertices[:, 2].max() - points[:, 2]) / length
        swing = sum(factor * back**power for power, factor in enumerate(ENVELOPE))
        return length * swing * wave(phase[:, None] - back / WAVELENGTH)

    runs = (rig.ends - rig.starts)[:, 2]
    slopes = ((offsets(rig.ends) - offsets(rig.starts)) * runs / (runs**2 + (0.01 * length) ** 2)).atan()
    midline = {n for n, bone in enumerate(skeleton.bones) if bone.role in ("body", "neck", "head", "tail")}
    for bone, parent in enumerate(skeleton.parents):
        if bone not in midline | {n for fin in on_the_tail for n in fin} or bone == skeleton.muzzle:
            slopes[:, bone] = slopes[:, parent]
    turns.vectors += (slopes - F.pad(slopes, (0, 1))[:, skeleton.parents])[..., None] * axis
    for fin in skeleton.chains("fin", "wing"):
        if fin not in on_the_tail:
            turns.ripple(fin, YAW if skeleton.bones[fin[0]].side else PITCH, PADDLE, 1, 0.3)
    shifts = offsets(rig.ends[skeleton.spine or [0]]).mean(1, keepdim=True) * across
    return _hovering(rig, turns, shifts, WATER_STRIDE * length)
