"""What a creature is doing, as a rotation a bone."""

from dataclasses import dataclass, field

import numpy as np

from artic3d.model.body_plans import BONE_COUNT, BONES, LIMBS
from artic3d.synthetic.zoo.figure import Figure
from artic3d.synthetic.zoo.loft import Numbers
from artic3d.synthetic.zoo.traits import Traits

PITCH, YAW, ROLL = range(3)  # about the left, up and forward axes. A positive pitch lowers the nose
LEGS = ("hind_leg", "middle_leg", "front_leg")


@dataclass
class Posture:
    figure: Figure
    random: np.random.Generator
    turns: np.ndarray = field(default_factory=lambda: np.zeros((BONE_COUNT, 3)))  # in degrees
    roll: float = 0.0  # of the whole animal

    def rows(self, name: str) -> np.ndarray:
        """(sides, bones, 3), a view of the limb's turns."""
        return self.turns[BONES[name]].reshape(-1, LIMBS[name].bones, 3)

    def turn(self, name: str, axis: int, degrees: Numbers) -> None:
        """Each of its bones, and those of the right side in mirror image."""
        rows = self.rows(name)
        rows[..., axis] += np.array([[1], [1 if axis == PITCH else -1]])[: len(rows)] * np.asarray(degrees)

    def shake(self, name: str, spreads: Numbers) -> None:
        """Randomly, and all the bones of a side mostly together."""
        rows = self.rows(name)
        rows += (self.random.normal(size=(len(rows), 1, 3)) + 0.5 * self.random.normal(size=rows.shape)) * spreads

    def aim(self, name: str, pitches: Numbers, spread: float = 6) -> None:
        """Point its bones at about these angles above the horizon ahead, whatever its parents do."""
        _, up, forward = np.diff(self.figure.joints[name][:, :3], axis=0).T
        rows, limb, carried = self.rows(name), LIMBS[name], 0.0
        while limb.parent:
            carried += self.rows(limb.parent)[0, : limb.anchor + 1, PITCH].sum()
            limb = LIMBS[limb.parent]
        total = np.degrees(np.arctan2(up, forward)) - self.random.normal(pitches, spread, rows.shape[:2]) - carried
        rows[..., PITCH] = (np.diff(total, axis=1, prepend=0) + 180) % 360 - 180

    def tilt(self, degrees: float) -> None:
        """Raise the front of the body, and let the neck keep the head about level."""
        self.turns[0, PITCH] -= degrees
        self.turn("neck", PITCH, 0.16 * degrees)
        self.turn("head", PITCH, [0.45 * degrees, 0])
        self.turn("tail", PITCH, [0.8 * degrees, 0, 0, 0])

    def stride(self, swing: float, phases: dict[str, list[float]], fold: dict[str, list[float]]) -> None:
        """Legs swing from the hip, and fold while they come forwards."""
        moment = self.random.uniform(0, 2 * np.pi)
        for name, offsets in phases.items():
            phase = moment + 2 * np.pi * np.array(offsets)[:, None]
            self.turn(name, PITCH, swing * (np.sin(phase) * [1, 0, 0, 0] + (-np.cos(phase)).clip(0) * fold[name]))

    def look_around(self, yaw: float) -> None:
        self.shake("neck", (8, 0.7 * yaw, 2))
        self.rows("head")[0, 0] += self.random.normal(0, (13, yaw, 7))


def posture(figure: Figure, t: Traits, random: np.random.Generator) -> Posture:
    p = Posture(figure, random)
    {"beast": _beast, "bird": _bird, "fish": _fish, "insect": _insect, "oddity": _fish}[t.family](p, t)
    return p


FOLDS: dict[str, list[float]] = {"hind_leg": [-0.5, 1.2, -1.3, 1.6], "front_leg": [-0.2, -1, 2.6, 1]}
HAUNCHES = [5, -160, -5, 0]


def _beast(p: Posture, t: Traits) -> None:
    random, doing = p.random, t.posture
    if t.foot == "flipper" or t.sprawl > 0.5:
        for name in FOLDS:
            p.shake(name, (5, 12, 7))
        p.turn("spine", YAW, random.normal(0, 8) * (not t.shell))
    elif doing in ("walk", "graze"):
        p.stride(random.uniform(5, 24), {"hind_leg": [0, 0.5], "front_leg": [0.75, 0.25]}, FOLDS)
    elif doing == "run":
        offsets = [[0.5, 0], [0.45, 0.58]][random.integers(2)]
        p.stride(
            random.uniform(25, 48), {"hind_leg": [0, 0.5 if offsets[1] == 0 else 0.12], "front_leg": offsets}, FOLDS
        )
        p.turn("neck", PITCH, 7)
    elif doing in ("sit", "rear"):
        shoulder = p.figure.joints["spine"][3]
        rise = (shoulder[1] + t.legs) * t.arms - 1.1 * t.girth
        p.tilt(
            random.uniform(60, 85) - t.slope
            if doing == "rear"
            else np.degrees(np.arcsin(np.clip(rise, 0.3, 0.92))) - t.slope
        )
        p.turn("spine", PITCH, [-10, 9, 9])
        p.aim("hind_leg", HAUNCHES if doing == "sit" or t.crouch > 1.3 else [-65, -105, -80, 0])
        p.aim("front_leg", [-105, -88, -85, -15] if doing == "sit" else [-90, random.uniform(-60, 45), -30, -60])
        p.turn("hind_leg", YAW, [random.uniform(0, 25), 0, 0, 0])
    elif doing == "lie":
        p.turns[0, PITCH] += t.slope - random.uniform(0, 10)
        p.aim("hind_leg", [-15, -170, -5, 0])
        p.aim("front_leg", [-135, -15, -175, -185] if t.foot == "hoof" else [-125, -5, 0, 0])
        p.turn("hind_leg", YAW, [random.uniform(5, 35), 0, 0, 0])
        p.turn("spine", YAW, random.normal(0, 14))
    elif doing == "sprawl":
        p.roll = random.choice([-1, 1]) * random.uniform(55, 90)
        p.turn("spine", PITCH, np.array([-1, 1, 1]) * random.uniform(-5, 32))
        p.stride(random.uniform(10, 40), {name: random.random(2).tolist() for name in FOLDS}, FOLDS)
        p.turn("neck", ROLL, -p.roll * random.uniform(0, 0.3))
    for name in FOLDS:
        p.shake(name, (3.5, 1.5, 1))
    p.turn("spine", YAW, random.normal(0, 4) * (not t.shell))
    if doing == "graze":
        p.aim("neck", random.uniform(-65, -15) + np.array([15, 0, -8]))
        p.aim("head", random.uniform(-85, -50), 0)
    p.look_around(7 if doing == "graze" else 20)
    p.shake("tail", (13, 11, 8))
    p.shake("ear", (12, 16, 10))
    p.shake("trunk", (24, 8, 8))


def _bird(p: Posture, t: Traits) -> None:
    random, doing = p.random, t.posture
    if doing in ("fly", "stretch"):
        p.turn("wing", ROLL, random.normal(8, 24) * np.array([1, -0.15, 0]) + random.normal((0, -4, -10), 10))
        p.turn("wing", YAW, random.normal(0, 14) * np.array([0.5, -1, 1.6]))
        p.shake("wing", (3, 3, 3))
    elif t.flippers:
        p.turn("wing", ROLL, [random.exponential(16), 0, 0])
        p.shake("wing", (7, 3, 3))
    if doing == "fly":
        p.look_around(5)
        return
    lean = random.uniform(-45, -15) if doing == "peck" else -0.9 * t.tilt if doing == "swim" else random.normal(0, 9)
    p.tilt(lean)
    p.turn("tail", PITCH, [-0.7 * lean, 0, 0, 0])
    p.turn("hind_leg", PITCH, [lean, 0, 0, 0])
    p.stride(random.exponential(9), {"hind_leg": [0, 0.5]}, {"hind_leg": [-0.5, 0.5, -2, 2]})
    if t.legs > 1 and random.random() < 0.25:
        p.rows("hind_leg")[random.integers(2), :, PITCH] = 15, 40, -random.uniform(90, 160), 80
    if doing == "peck":
        p.aim("neck", random.uniform(-60, 0) + np.array([45, 0, -30]) * min(t.neck, 1))
        p.aim("head", random.uniform(-110, -40), 0)
    p.turn("neck", PITCH, random.normal(0, 22) * min(t.neck, 1) * np.array([1, -2, 1]))
    p.look_around(22)
    p.rows("tail")[0, 0] += random.normal(0, (10, 6, 6))


def _fish(p: Posture, t: Traits) -> None:
    bend = p.random.normal(0, 8) * (t.family == "fish")
    p.turn("spine", YAW, bend * np.array([-1, 0.7, 0.5]))
    p.turn("tail", PITCH if "fluke" in p.figure.joints else YAW, p.random.normal(-bend, 6))
    p.shake("pectoral_fin", (8, 10, 10))


def _insect(p: Posture, t: Traits) -> None:
    for name in LEGS:
        p.rows(name)[:, 0] += p.random.normal(0, (6, 17, 9), (2, 3))
        p.shake(name, (4, 3, 6))
    p.shake("antenna", (18, 18, 10))
    p.turn("spine", PITCH, p.random.normal(0, 12) * np.array([1, -1, 0]))
    p.turn("wing", ROLL, [p.random.uniform(0, 85 if t.wing_breadth > 0.25 else 35), 0, 0])
    p.look_around(6)
