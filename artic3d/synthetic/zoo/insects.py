"""Insects, and the creatures that are of no body plan: snakes, spiders and crabs."""

import numpy as np

from artic3d.synthetic.zoo.faces import add_eyes
from artic3d.synthetic.zoo.figure import Figure, Look
from artic3d.synthetic.zoo.loft import along, curve, ray, spikes
from artic3d.synthetic.zoo.traits import Traits

MEMBRANE = (0.62, 0.58, 0.5)


def insect(t: Traits, random: np.random.Generator) -> Figure:
    """The spine's bones are the abdomen, the waist and the thorax."""
    figure, a, chest, r = Figure("hexapod"), t.abdomen_girth, t.thorax_girth, t.skull
    shell, dark = Look(gloss=t.gloss), Look(t.points if t.points is not None else t.coat, fur=0.2, gloss=t.gloss)
    lengths = np.array([t.abdomen, t.waist_length, t.thorax]) / (t.abdomen + t.waist_length + t.thorax)
    waist = t.waist * min(a, chest)
    spine = curve((0, 0, 0), lengths, [t.slope, 8, 10], [0.85 * a, 0.75 * a, max(waist, 0.6 * chest), chest])
    figure.skeleton("spine", spine)
    rings = 1 + 0.04 * (-1) ** np.arange(9)
    abdomen = np.column_stack(
        [along(spine, np.linspace(-0, 0.3, 9))[:, :3], a * rings * [0.45, 0.7, 0.88, 0.98, 1, 1, 0.97, 0.88, 0.72]]
    )
    abdomen[:, 2] -= np.linspace(0.4 * a, 0, 9)
    figure.add(
        "spine", (0, 0.32), abdomen, Look(t.marks if random.random() < 0.3 else None, gloss=t.gloss), (0, t.squat, 0)
    )
    figure.add(
        "spine",
        (0.34, 0.66),
        np.column_stack([along(spine, [0.33, 0.44, 0.55, 0.67])[:, :3], waist * np.array([0.9, 1.1, 1.4, 0.8])]),
        shell,
    )
    thorax = np.column_stack([along(spine, np.linspace(0.7, 1, 4))[:, :3], chest * np.array([0.7, 0.75, 1, 0.9])])
    figure.add("spine", (0.68, 1), thorax, Look(t.throat, gloss=t.gloss))
    neck = curve(spine[3], (0.8 * chest + 0.5 * r) / 3, 5, np.full(4, 0.5 * min(chest, r)))
    figure.limb("neck", neck, dark)
    head = curve(neck[3], 0.55 * r, t.head_pitch, r * np.array([1, 0.9, 0.55]))
    figure.limb("head", head, Look(t.face, gloss=t.gloss), 0.2 * ray(t.head_pitch + 90))
    out = ray(t.head_pitch + 50, 65)
    add_eyes(figure, head[1, :3] + 0.75 * r * out, out, t.eye * r, None)
    jaw = curve(
        head[2, :3] + [0.4 * r, 0, 0], 0.5 * t.jaws * r, t.head_pitch, r * np.array([0.2, 0.17, 0.04]), [10, -35]
    )
    jaw[:, 0] = jaw[:, 0].clip(0.005)
    figure.add("head", 1, jaw, dark, fine=False)
    feeler = curve(
        head[1, :3] + 0.6 * r * ray(t.head_pitch + 70, 30),
        t.antenna * np.array([0.45, 0.55]),
        [50, 50 - t.elbow],
        np.full(3, 0.6 * t.shank),
        [38, 25],
    )
    figure.limb("antenna", feeler, dark, outline=np.full(7, 0.6 * t.shank))

    for name, share, back, reach in (
        ("front_leg", 0.97, -42, 0.85),
        ("middle_leg", 0.85, 8, 1),
        ("hind_leg", 0.73, 48, t.hind),
    ):
        socket, outward = along(spine, share)[:3] + chest * np.array([0.4, -0.6, 0]), ray(180, 90 - back)
        steps = t.legs * reach * np.array([0.1, 0.32, 0.33, 0.25])[:, None]
        rises = np.radians([-55, 28 * reach, -58, -22])[:, None]
        points = socket + np.vstack(
            [np.zeros(3), (steps * (outward * np.cos(rises) + np.sin(rises) * [0, 1, 0])).cumsum(0)]
        )
        leg = np.column_stack([points, t.shank * np.array([1.9, 1.4 * reach, 1.1, 0.8, 0.5])])
        figure.limb(name, leg, dark, outline=along(leg, np.linspace(0, 1, 13))[:, 3] * np.resize([0.85, 1.15, 1.1], 13))
    if t.wing:
        _wings(figure, t, along(spine, 0.88)[:3] + chest * np.array([0.35, 0.7, 0]), random)
    return figure


def _wings(figure: Figure, t: Traits, root: np.ndarray, random: np.random.Generator) -> None:
    look = Look(None if t.wing_breadth > 0.25 else np.multiply(MEMBRANE, random.uniform(0.6, 1.4)), fur=0, gloss=0.3)
    outline, level = t.wing * t.wing_breadth * np.array([0.12, 0.6, 0.95, 0.9]), (0, 0.95, 0)
    reach = t.wing - outline[-1]
    figure.limb("wing", spikes(root, ray(180, t.wing_yaw) * reach, outline)[0], look, level)
    figure.add(
        "wing",
        (0, 0.75),
        spikes(root - [0, 0.005, 0.05], ray(180, max(t.wing_yaw - 45, 8)) * 0.7 * reach, 0.95 * outline),
        look,
        level,
    )


def oddity(t: Traits, random: np.random.Generator) -> Figure:
    """A snake, or a lump with many legs. The probe learns from them to say that no body plan fits."""
    figure, skin = Figure(None), Look(gloss=t.gloss)
    if not t.pairs:
        yaws = random.uniform(40, 110) * np.sin(np.arange(24) * random.uniform(0.3, 0.9)) + np.arange(
            24
        ) * random.normal(0, 14)
        body = curve(
            (0, 0, 0), 0.2, 0, t.girth * np.minimum(np.linspace(0.1, 3, 25), np.linspace(3, 0.7, 25)).clip(max=1), yaws
        )
        body[:, 0] -= body[:, 0].mean()
        figure.limb("spine", body, skin)
        return figure
    figure.limb(
        "spine", spikes(np.zeros(3), ray(0) * 0.6, t.girth * np.array([1, 1.1, 0.6, 0.8]))[0], skin, (0, t.squat, 0)
    )
    for yaw in np.linspace(25, 150, round(t.pairs)):
        rises = np.radians(random.normal([40, 0, -50, -70], 15))[:, None]
        steps = t.legs / 4 * (ray(0, yaw) * np.cos(rises) + np.sin(rises) * [0, 1, 0])
        points = np.array([0.1, 0, 0.5]) + np.vstack([np.zeros(3), steps.cumsum(0)])
        figure.add("spine", 0.8, np.column_stack([points, t.shank * np.linspace(1.5, 0.4, 5)]), skin, part="middle_leg")
    return figure
