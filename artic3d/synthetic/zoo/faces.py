"""A four-legged creature's head: skull, jaws, eyes, nose, ears, horns, tusks and trunk."""

import numpy as np

from artic3d.geometry.mesh import unit
from artic3d.synthetic.zoo.figure import Figure, Look
from artic3d.synthetic.zoo.loft import along, curve, ray, spikes
from artic3d.synthetic.zoo.traits import Traits

BLACK, PINK, IVORY, AMBER = (0.03, 0.025, 0.025), (0.75, 0.42, 0.42), (0.88, 0.83, 0.7), (0.6, 0.4, 0.1)
HORN_COLOURS = (0.45, 0.35, 0.24), (0.2, 0.17, 0.14), (0.7, 0.62, 0.48), (0.4, 0.37, 0.33)
LEFT = np.array([1.0, 0, 0])


def add_eyes(
    figure: Figure, centre: np.ndarray, out: np.ndarray, radius: float, iris: tuple[float, ...] | None
) -> None:
    """Balls that are sunk in the skin at `centre`, and look along `out`."""
    figure.ball("head", 0.25, centre - 0.35 * radius * out, radius, Look(iris or BLACK, fur=0, gloss=1), "eye")
    if iris:
        figure.ball("head", 0.25, centre + 0.05 * radius * out, 0.68 * radius, Look(BLACK, fur=0, gloss=1), "eye")


def add_face(figure: Figure, t: Traits, poll: np.ndarray, random: np.random.Generator) -> None:
    r, pitch = t.skull, t.head_pitch
    forward, up = ray(pitch), ray(pitch + 90)
    back = poll[:3]
    brow = back + 0.55 * r * forward
    root = brow + 0.3 * r * forward - 0.62 * (1 - t.snout) * r * up
    tip = root + (0.15 + t.muzzle) * r * forward
    figure.skeleton(
        "head", np.array([[*back, 0.92 * r], [*(root + brow) / 2, (1 + t.snout) / 2 * r], [*tip, t.nose * r]])
    )
    short, narrow = Look(t.face, fur=0.45), (0.3 * t.snout**2, 0, 0)
    figure.add("head", 0.25, spikes(back + 0.1 * r * forward, brow - back, [0.97 * r, 0.95 * r]), short, narrow)
    figure.add(
        "head", 0.25, spikes(back + r * (0.3 * LEFT - 0.35 * up), 0.5 * r * forward, [0.55 * r, 0.45 * r]), short
    )
    lips = Look([t.face, t.belly, t.points, 0.4 * t.coat][random.integers(4)], random.uniform(0.2, 0.9), 0.15)
    figure.add(
        "head",
        (0.5, 1),
        spikes(root, tip - root, r * np.array([t.snout, 0.92 * (t.snout + t.nose) / 2, t.nose])),
        lips,
        narrow,
    )

    gape = random.uniform(12, 28) if random.random() < t.gape else 0
    hinge, reach = root - 0.55 * t.snout * r * up - 0.3 * r * forward, (0.35 + t.muzzle) * r
    jaw = spikes(
        hinge,
        ray(pitch - gape + np.degrees(0.4 * (t.snout - t.nose) * r / reach)) * reach,
        r * np.array([0.62 * t.snout, 0.62 * t.nose]),
    )
    figure.add("head", (0.5, 1), jaw, lips)
    mouth = jaw + [*(0.22 * t.nose * r * up), 0]
    figure.add("head", (0.5, 1), mouth * [1, 1, 1, 1 if gape else 1.25], Look(PINK if gape else BLACK, fur=0), 0.5 * up)

    out = unit(ray(pitch + 28, t.eye_yaw))
    socket = brow + 0.1 * r * forward + 0.93 * r * out * (1 - narrow[0], 1, 1)
    figure.ball("head", 0.25, socket - 0.17 * r * out + 0.08 * r * up, 0.24 * r, short)
    rim = [None, t.belly, 0.3 * t.coat, 0.3 * t.coat][random.integers(4)]
    figure.ball("head", 0.25, socket - 1.2 * t.eye * r * out, 1.7 * t.eye * r, Look(rim, fur=0))
    add_eyes(figure, socket + 0.2 * t.eye * r * out, out, t.eye * r, AMBER if random.random() < t.iris else None)
    if t.trunk:
        radii = r * np.array([t.nose, 0.36, 0.26, 0.17])
        figure.limb("trunk", curve(tip, t.trunk / 3, [-72, -90, -98], radii), Look(fur=0))
    elif t.nose_pad > 0.3:
        leather = Look(BLACK if random.random() < 0.8 else PINK, fur=0, gloss=0.4)
        figure.ball("head", 1, tip + t.nose * r * ray(pitch + 28) * 0.78, t.nose_pad * t.nose * r, leather, "nose")
    else:
        figure.ball(
            "head", 1, tip + 0.78 * t.nose * r * ray(pitch + 22, 30), 0.26 * t.nose * r, Look(BLACK, fur=0), "nose"
        )

    if t.ear:
        _ears(figure, t, back, random)
    bone = Look(HORN_COLOURS[random.integers(len(HORN_COLOURS))], fur=0, gloss=0.15)
    if t.horns:
        _horns(figure, t, back + r * (0.25 * forward + 0.7 * up + 0.33 * LEFT), bone, random)
    if t.tusk:
        tusk = curve(
            tip + t.nose * r * (0.75 * LEFT - 0.5 * up),
            t.tusk / 2,
            [-50, -8] if t.trunk else [10, 70],
            0.13 * r * np.array([1, 0.85, 0.2]),
            14,
        )
        figure.limb("tusk", tusk, Look(IVORY, fur=0, gloss=0.3))
    if t.nose_horn:
        plain = Look(t.coat * random.uniform(0.7, 1.1), fur=0)
        horn = curve(
            tip + 0.5 * t.nose * r * up,
            t.nose_horn / 3,
            pitch + np.array([62, 78, 98]),
            r * np.array([0.42, 0.25, 0.13, 0.03]),
        )
        figure.limb("nose_horn", horn, plain)
        second = spikes(
            (root + tip) / 2 + 0.6 * r * up,
            up * t.nose_horn * random.uniform(0.2, 0.6),
            r * np.array([0.36, 0.18, 0.04]),
        )
        figure.add("head", 0.75, second, plain, part="nose_horn")


def _ears(figure: Figure, t: Traits, back: np.ndarray, random: np.random.Generator) -> None:
    """`ear_out` is their angle from upright: 90 sticks out sideways, and 170 hangs."""
    r, breadth = t.skull, t.ear * t.ear_breadth
    start = back + 0.75 * r * ray(t.head_pitch / 2 + 95, min(0.45 * t.ear_out + 25, 80) if t.ear_out < 120 else 52)
    start[0] += 0.3 * r * (t.ear_out >= 120)
    direction = unit(ray(100, min(t.ear_out, 172)) + [0, -0.3 * bool(t.trunk), -t.ear_back])
    facing = LEFT if t.ear_out >= 120 else ray(0, 35)
    normal = unit(facing - direction * (facing @ direction))
    outline = breadth * np.array([0.62, 0.95, 0.95 - 0.3 * t.ear_point, 0.8 - 0.68 * t.ear_point])
    ear = spikes(start, direction * (t.ear - 0.7 * outline[-1]), breadth * np.array([0.9, 0.9 - 0.45 * t.ear_point]))[0]
    outer = Look([None, t.face, t.marks, t.points][random.integers(4)], float(random.choice([-1, 0.75])), 0.35)
    figure.limb("ear", ear, outer, normal * (0.85 if t.trunk else 0.68), outline)
    if t.trunk:
        lobe = spikes(along(ear, 0.45)[:3], np.array([0, -0.7 * breadth, 0]), [0.75 * breadth, 0.4 * breadth])
        figure.add("ear", 0.5, lobe, outer, 0.87 * normal)
    elif t.ear_out < 120:
        hollow = spikes(start + 0.2 * breadth * normal, direction * 0.85 * (t.ear - outline[-1]), 0.68 * outline)
        lining = [0.35 * t.coat, np.add(PINK, t.coat) / 2, t.belly][random.integers(3)]
        figure.add("ear", 0.5, hollow, Look(lining, fur=0.2), 0.7 * normal)


# Each segment's pitch and yaw, and the horn's girth in the skull's.
HORNS = {
    "antlers": ([115, 120, 95, 65], [40, 42, 15, -12], 0.15),
    "spears": ([115, 122, 128, 130], [10, 12, 12, 10], 0.17),
    "lyre": ([100, 135, 110, 75], [15, 35, 15, -10], 0.19),
    "swept": ([105, 135, 170, 205], [10, 16, 22, 25], 0.27),
    "coiled": ([125, 205, 285, 375], [25, 25, 22, 25], 0.4),
    "wide": ([90, 80, 70, 80], [88, 75, 35, 0], 0.26),
    "knobs": ([105, 105, 105, 105], [8, 8, 8, 8], 0.17),
}


def _horns(figure: Figure, t: Traits, start: np.ndarray, look: Look, random: np.random.Generator) -> None:
    pitches, yaws, girth = HORNS[t.horns]
    length, radius = t.horn * random.lognormal(0, 0.25), girth * t.skull
    taper = np.array([1, 0.9, 0.85, 0.85, 1.1] if t.horns == "knobs" else [1, 0.88, 0.7, 0.5, 0.12])
    beam = curve(start, length / 4, random.normal(pitches, 8), radius * taper, random.normal(yaws, 6))
    beam[:, 0] = beam[:, 0].clip(radius)
    figure.limb("horn", beam, look)
    if t.horns == "antlers":
        shares = np.linspace(0.12, 0.85, random.integers(3, 7))
        reach = length * random.uniform(0.2, 0.4, (len(shares), 1))
        vectors = ray(random.normal(25 + 80 * shares, 15), random.normal(5, 16, len(shares))) * reach
        tines = spikes(along(beam, shares)[:, :3], vectors, radius * np.array([0.7, 0.5, 0.12]), reach * [0, 0.25, 0])
        figure.add("horn", shares[:, None], tines, look, part="tine", fine=False)
        figure.skeleton(
            "tine", spikes(along(beam, 0.45)[:3], ray(60, 5) * 0.36 * length, [0.7 * radius, 0.3 * radius])[0]
        )
