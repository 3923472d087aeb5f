"""Riders and bystanders, which are apes in clothes. The probe learns from them that a person is not the animal."""

import numpy as np
from scipy.spatial.transform import Rotation

from artic3d.synthetic.zoo.beasts import beast
from artic3d.synthetic.zoo.figure import Mesh
from artic3d.synthetic.zoo.postures import posture
from artic3d.synthetic.zoo.surroundings import pick
from artic3d.synthetic.zoo.traits import Traits, draw_traits

BUILD = {"girth": 0.23, "slope": 0, "legs": 1.5, "arms": 0.7, "shank": 0.085, "fur": 0.001, "tail": 0, "socks": 0.25}
BUILD |= {"skull": 0.18, "muzzle": 0.1, "snout": 0.75, "neck": 0.3, "neck_girth": 0.5, "sole": 0, "crouch": 0.5}
SKIN = np.array([0.88, 0.64, 0.52])


def _person(tilt: float, legs: list[float], random: np.random.Generator) -> tuple[Mesh, Traits]:
    t = draw_traits(random, "knuckled", typical=True)
    vars(t).update(BUILD, coat=pick(None, random), points=pick(None, random), face=random.uniform(0.4, 1) * SKIN)
    pose = posture(beast(t, random), t, random)
    pose.tilt(tilt)
    pose.aim("hind_leg", legs)
    pose.aim("front_leg", [-80, random.uniform(-80, 10), -15, -20])
    return pose.figure.posed(pose.turns), t


def rider(mount: Mesh, t: Traits, random: np.random.Generator) -> tuple[Mesh, Traits]:
    body, person = _person(random.uniform(40, 90), [-45, -100, -95, 0], random)
    body.points[:, 0] += (
        body.on("hind_leg") * body.labels[:, 1] * (-body.points[:, 1] / 0.4).clip(0, 1) * (2.3 * t.girth - 0.1)
    )
    back = mount.points[mount.on("spine")]
    return body.moved(
        0.42 * np.eye(3), np.array([back[:, 0].mean(), back[:, 1].max() + 0.05, back[:, 2].mean() + 0.05])
    ), person


def bystander(low: np.ndarray, high: np.ndarray, view: np.ndarray, random: np.random.Generator) -> tuple[Mesh, Traits]:
    """Beside or behind a creature with this box, and on its floor."""
    body, person = _person(
        random.uniform(65, 90), [-88, -92, -90, 0] if random.random() < 0.7 else [5, -90, -90, 0], random
    )
    span, (right, _, away) = np.linalg.norm(high - low), view
    turn = Rotation.from_euler("y", random.uniform(0, 360), degrees=True).as_matrix() * span * random.uniform(0.25, 0.7)
    shift = span * (random.normal(0, 0.3) * right + random.uniform(0.1, 0.5) * away)
    shift[1] = low[1] - (body.points @ turn[1]).min()
    return body.moved(turn, shift), person
