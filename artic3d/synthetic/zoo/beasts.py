"""Four-legged creatures: mammals, and the reptiles and frogs whose legs sprawl."""

import numpy as np

from artic3d.synthetic.zoo.faces import add_face
from artic3d.synthetic.zoo.figure import Figure, Look
from artic3d.synthetic.zoo.loft import along, curve, ray, spikes
from artic3d.synthetic.zoo.traits import Traits

HORN_DARK, UP = (0.12, 0.1, 0.09), np.array([0, 1, 0])


def beast(t: Traits, random: np.random.Generator) -> Figure:
    figure, g = Figure("quadruped"), t.girth
    radii = g * np.array([0.9 * t.rump, t.waist, (t.waist + 1.1) / 2, 0.93])
    spine = curve((0, 0, 0), 0.29, t.slope + t.arch * np.array([1, 0, -1]), radii)
    spine[1:3, 1] -= 0.6 * (radii[1:3] - g * np.array([0.9 * t.rump, 0.93])) + 0.04 * g
    figure.limb("spine", spine, flat=(0, t.squat, 0) if t.squat > 0.2 else (t.narrow, 0, 0))
    for place in [[], [0.55], [0.25, 0.8]][round(t.humps)]:
        top = along(spine, place)
        figure.add(
            "spine",
            place,
            spikes(top[:3], UP * 1.25 * g, g * np.array([0.9, 0.8, 0.45]) / t.humps**0.4),
            flat=(0.25, 0, 0),
        )
    if t.shell:
        _shell(figure, t, spine, random)

    start = spine[3, :3] + ray(t.neck_pitch + 20) * 0.25 * g
    base, top = t.neck_girth * g, min(t.nape * t.skull, t.neck_girth * g)
    pitches = t.neck_pitch + t.neck_curve * np.array([-1, 0, 1])
    neck = curve(start, t.neck / 3, pitches, [base, 0.45 * base + 0.55 * top, 0.12 * base + 0.88 * top, top])
    figure.limb("neck", neck, Look(t.throat, fur=1 + t.ruff), (t.narrow, 0, 0))
    if t.mane:
        crest = neck.copy()
        crest[:, :3] += ray(t.neck_pitch + 90) * neck[:, 3:] * 0.95
        crest[:, 3] = t.mane
        figure.add(
            "neck",
            (0, 1),
            crest,
            Look(t.marks if random.random() < 0.7 else None, fur=1.3 * t.mane / t.fur),
            (0.6, 0, 0),
        )
    add_face(figure, t, neck[3], random)
    _tail(figure, t, spine[0], random)
    for name, socket in (("hind_leg", spine[0]), ("front_leg", spine[3])):
        _leg(figure, t, name, socket)
    return figure


def _leg(figure: Figure, t: Traits, name: str, socket: np.ndarray) -> None:
    hind, thin, g = name == "hind_leg", t.shank, socket[3]
    top = socket[:3] + [0.5 * g, -0.1 * g, 0]
    height = max(top[1] + t.legs, 0.6 * g) * (1 if hind else t.arms)
    heel, crouch = t.heel if hind else t.wrist, t.crouch * height
    if hind:
        drops, reaches = [0, 0.58 * (1 - heel), 1 - heel], [0, 0.13 * crouch, -0.13 * crouch, t.sole - 0.1 * crouch]
        radii = [0.74 * g * t.thigh, max(0.47 * g * t.thigh, 1.4 * thin), 1.2 * thin, 1.05 * thin]
    else:
        drops, reaches = [0, 0.48 * (1 - heel), 1 - heel], [0, -0.07 * crouch, -0.03 * crouch, -0.01 * crouch]
        thin *= t.arms
        radii = [0.58 * g * t.arms, max(0.3 * g * t.arms, 1.45 * thin), 1.15 * thin, 1.05 * thin]
    ball = max(height - (2.8 if t.foot == "hoof" else 1.4) * thin, drops[2] * height + 0.2 * thin)
    toe = {"hoof": 0.9, "paw": 1.3, "pad": 0.25, "hand": 3, "flipper": 5}[t.foot] * thin
    leg = np.zeros((5, 4))
    leg[:, 0] = top[0] + t.sprawl * height * np.array([0, 0.8, 1, 1.05, 1.15])
    leg[:, 1] = top[1] - np.array([*np.multiply(drops, height), ball, max(height - thin, ball)])
    leg[1, 1] += 0.7 * min(t.sprawl, 1) * drops[1] * height
    leg[:, 2], leg[:, 3] = top[2] + np.array([*reaches, reaches[-1] + toe]), [*radii, 1.22 * thin]
    look = Look(t.points, t.socks, 0.5)
    if t.foot == "flipper":
        reach, back = t.legs * (0.7 if hind else 1.6), np.array([-20, 0, 25, 45]) + (55 if hind else 5)
        leg = curve(top, reach / 4, 200, thin * np.array([1.1, 1.3, 1.7, 1.3, 0.4]), 90 - back)
        figure.limb(name, leg, look, (0, 0.7, 0))
        return
    # Muscle above, and a shaft that is thinner than its knuckles below.
    outline = along(leg, np.linspace(0, 1, 9))[:, 3] * [1, 1.05, 1, 0.85, 1, 0.85, 1, 0.92, 1]
    figure.limb(name, leg, look, (0.22 * (t.sprawl < 0.3), 0, 0), outline)
    tip = leg[4, :3]
    if t.foot == "hoof":
        figure.add(name, 1, spikes(tip, ray(-70) * 0.4 * thin, [1.2 * thin, 1.4 * thin]), Look(HORN_DARK, fur=0))
        return
    spread, reach = np.array([-42, -14, 14, 42]), {"paw": 1.1, "pad": 0.9, "hand": 3}[t.foot] * thin
    toes = spikes(
        tip - UP * 0.5 * thin + ray(0, spread) * 0.4 * thin, ray(-5, spread) * 0.6 * reach, [0.5 * thin, 0.42 * thin]
    )
    figure.add(name, 1, toes, Look(t.points, fur=0.2), fine=False)


def _tail(figure: Figure, t: Traits, hips: np.ndarray, random: np.random.Generator) -> None:
    if not t.tail:
        return
    start = hips[:3] + ray(180 - 35 * (t.tail_root < 0.1)) * 0.7 * hips[3]
    pitches = 180 - t.tail_pitch - t.tail_curl * np.arange(4)
    pitches[0] = (pitches[0] + 180) / 2
    r, bush = t.tail_root, t.bush
    tail = curve(
        start, t.tail / 4, pitches, r * np.array([1, 0.75, 0.58, 0.45, 0.3]) + bush * np.array([0, 0.6, 0.95, 1, 0.5])
    )
    colour = [None, t.marks, t.belly][random.integers(3)] if bush > 0.02 else None
    figure.limb("tail", tail, Look(colour, float(random.choice([0, 0.8])), 1 + 1.1 * bush / t.fur))
    if t.tuft:
        end = along(tail, [0.72, 0.88, 1]) + np.outer([0, 1, 0.5], [0, 0, 0, t.tuft])
        figure.add("tail", (0.72, 1), end, Look(t.marks * 0.6, fur=3 * t.tuft / t.fur))


def _shell(figure: Figure, t: Traits, spine: np.ndarray, random: np.random.Generator) -> None:
    dome = along(spine, [0.35, 0.5, 0.65]) * [1, 1, 1, 0] + [0, 0.15 * t.girth, 0, 0.56]
    figure.add("spine", (0.1, 0.9), dome, Look(fur=0, gloss=0.3), (0, 1 - t.shell, 0))
    rim = dome + np.array([0, -0.2 * t.girth, 0, 0.07])
    figure.add("spine", (0.1, 0.9), rim, Look(t.marks if random.random() < 0.4 else None, fur=0), (0, 0.85, 0))
