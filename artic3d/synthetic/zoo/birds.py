"""Birds, with their wings folded or spread."""

import numpy as np

from artic3d.geometry.mesh import unit
from artic3d.synthetic.zoo.faces import AMBER, add_eyes
from artic3d.synthetic.zoo.figure import Figure, Look
from artic3d.synthetic.zoo.loft import along, curve, ray, spikes
from artic3d.synthetic.zoo.traits import Traits

FEATHER = np.array([0.6, 1, 1, 0.55])  # its outline
LEVEL = np.array([0, 0.88, 0])  # the flatness of whatever a bird flies with


def bird(t: Traits, random: np.random.Generator) -> Figure:
    """One that flies is at rest in the air, and any other on its feet."""
    flying = t.posture == "fly"
    figure = Figure("winged" if flying else "biped")
    tilt, g = (0, 0.8 * t.girth) if flying else (min(t.tilt, 88), t.girth)
    spine = curve((0, 0, 0), 0.29, tilt, g * np.array([t.rump, (1.1 + t.rump) / 2, 1.05, t.chest]))
    spine[1:3, :3] -= 0.12 * g * ray(tilt + 90)
    figure.limb("spine", spine, flat=(0.1, 0, 0))

    pitches = np.full(3, 4.0) if flying else t.neck_pitch + t.neck_curve * np.array([-1, 1.1, -0.4])
    top = t.nape * t.skull
    base = min(t.neck_girth * g, spine[3, 3])
    neck = curve(
        spine[3, :3] + ray(pitches[0]) * 0.3 * g, t.neck / 3, pitches, [base, 0.3 * base + 0.7 * top, top, top]
    )
    figure.limb("neck", neck, Look(t.throat, fur=0.5))
    _head(figure, t, neck[3, :3], -3 if flying else t.head_pitch, random)
    _tail(figure, t, spine[0], tilt, flying, random)
    if not flying or t.legs > 0.7 or random.random() < 0.25:  # short legs are mostly drawn into the feathers
        _legs(figure, t, spine, flying)
    if t.flippers:
        _flippers(figure, t, spine)
    elif flying or t.posture == "stretch":
        _spread_wings(figure, t, spine, random)
    else:
        _folded_wings(figure, t, spine, tilt, random)
    return figure


def _head(figure: Figure, t: Traits, back: np.ndarray, pitch: float, random: np.random.Generator) -> None:
    r = t.skull
    brow = back + 0.75 * r * ray(pitch)
    figure.add("head", 0.25, spikes(back, 0.6 * (brow - back), [r, 0.9 * r]), Look(t.face, fur=0.3), (0.15, 0, 0))
    radii = t.bill_girth * r * np.array([1.1, 1, 0.5 + 0.4 * t.bill_blunt, 0.08 + 0.4 * t.bill_blunt])
    bill = curve(brow, (t.bill + 0.4 * r) / 3, pitch - t.hook * np.array([0, 0.25, 1]), radii)
    figure.add(
        "head", (0.5, 1), bill, Look(t.bare if random.random() < 0.7 else t.marks, fur=0, gloss=0.3), (0.25, 0, 0)
    )
    figure.skeleton("head", np.array([[*back, r], [*brow, 0.7 * r], [*bill[3, :3], max(radii[2] / 2, radii[3])]]))
    out = ray(pitch + 25, t.eye_yaw)
    add_eyes(
        figure, back + 0.4 * (brow - back) + 0.85 * r * out, out, t.eye * r, AMBER if random.random() < t.iris else None
    )
    if t.crest:
        plumes = spikes(back + 0.6 * r * ray(90), ray(np.linspace(80, 165, 5)) * t.crest, 0.25 * r * FEATHER)
        figure.add("head", 0.25, plumes, Look(t.marks, fur=0.3), (0.7, 0, 0), fine=False)


def _tail(figure: Figure, t: Traits, rump: np.ndarray, tilt: float, flying: bool, random: np.random.Generator) -> None:
    pitch = 180 + (0 if flying else min(tilt, 55) - t.tail_pitch)
    fan, start = t.fan * (random.uniform(0.8, 3) if flying else 1), rump[:3] + ray(pitch) * 0.5 * rump[3]
    normal = 0.75 * ray(pitch - 90)
    breadth = max(0.1, t.tail * np.sin(np.radians(fan)) * (1 - t.fork))
    tail = curve(start, t.tail / 4, pitch, np.linspace(0.6 * rump[3], breadth, 5))
    figure.skeleton("tail", tail, normal)
    figure.add("tail", (0, 0.5), spikes(start, ray(pitch) * 0.4 * t.tail, [0.8 * rump[3], 0.07]), flat=0.4 * normal)
    yaws = np.linspace(0.1, 1, 4)
    lengths = t.tail * (1 - t.fork * (1 - yaws) ** 0.6)
    feathers = spikes(
        start + [0.02, 0, 0],
        ray(pitch, fan * yaws) * lengths[:, None],
        0.07 * FEATHER * (1 - t.fork * np.array([0, 0, 0.5, 1])),
    )
    colours = (t.marks if random.random() < 0.5 else t.coat) * random.uniform(0.75, 1.15, (4, 1))
    figure.add("tail", (0, 1), feathers, Look(colours, fur=0), normal * 1.1)


def _legs(figure: Figure, t: Traits, spine: np.ndarray, flying: bool) -> None:
    hip = along(spine, 0.45 - 0.4 * min(t.tilt / 90, 1))
    thin, reach = t.shank, t.legs
    radii = [0.45 * hip[3], max(0.2 * hip[3], 1.3 * thin), 1.35 * thin, thin, 0.7 * thin]
    lengths = [0.85 * hip[3], 0.48 * reach, 0.52 * reach, t.toes]
    pitches = [-140, -172, -178, -180] if flying else [-90, -90 - t.crouch, -90 + 0.8 * t.crouch, -3]
    leg = curve(hip[:3] + [0.36 * hip[3], -0.15 * hip[3], 0], lengths, pitches, radii)
    figure.skeleton("hind_leg", leg)
    figure.add("hind_leg", (0, 0.35), along(leg, [0, 0.2, 0.25 + 0.2 * t.trousers]), Look(t.belly, fur=0.5))
    bare = Look(t.bare, fur=0, gloss=0.1)
    shank = np.column_stack(
        [along(leg, np.linspace(0.25, 0.75, 9))[:, :3], thin * np.array([1.4, 1.1, 1, 1, 1.6, 1, 0.9, 0.9, 1.2])]
    )
    figure.add("hind_leg", (0.25, 0.75), shank, bare)
    spread = np.array([-35, 0, 35, 170]) * (0.2 if flying else 1)
    toes = spikes(
        leg[3, :3], ray(pitches[3], spread) * t.toes * [[0.9], [1], [0.9], [0.5]], thin * np.array([0.9, 0.75, 0.4])
    )
    figure.add("hind_leg", 0.9, toes, bare, fine=False)
    if t.webbed and not flying:
        figure.add("hind_leg", 0.9, spikes(leg[3, :3], ray(0) * 0.55 * t.toes, [thin, 0.45 * t.toes]), bare, LEVEL)


def _flippers(figure: Figure, t: Traits, spine: np.ndarray) -> None:
    shoulder = along(spine, 0.9)
    radii = t.chord * np.array([0.8, 1, 0.85, 0.3])
    flipper = curve(shoulder[:3] + [0.85 * shoulder[3], 0, 0], t.span / 3, [-105, -98, -92], radii, [28, 18, 10])
    figure.limb("wing", flipper, Look(t.coat, fur=0), 0.75 * ray(90, 72))


def _spread_wings(figure: Figure, t: Traits, spine: np.ndarray, random: np.random.Generator) -> None:
    shoulder, c = along(spine, 0.72), t.chord
    radii = c * np.array([0.95, 1, 0.95 - 0.15 * t.pointed, 0.7 - 0.55 * t.pointed])
    sweep = t.sweep * np.array([-0.25, -0.45, 1])
    wing = curve(
        shoulder[:3] + [0.5 * shoulder[3], 0.35 * shoulder[3], 0],
        t.span * np.array([0.24, 0.3, 0.46]),
        180,
        radii,
        90 - sweep,
    )
    wing[:, 1] += t.span * np.array([0, 0.04, 0.07, 0.05])
    figure.skeleton("wing", wing, LEVEL)
    arm = wing * [1, 1, 1, 0.6] + np.outer(radii, [0, 0, 0.4, 0])
    figure.add(
        "wing",
        (0, 0.9),
        along(arm, np.linspace(0, 0.9, 7)),
        Look(None if random.random() < 0.5 else t.coat, fur=0.25),
        0.85 * LEVEL,
    )

    # From the leading edge, flight feathers run straight back at the body and fan out towards the tip.
    shares = np.linspace(0, 1, 26)
    roots, ends = along(arm, shares.clip(0, 0.8)), along(wing, shares)
    outer = ((shares - 0.65) / 0.35).clip(0)
    ends[:, 2] -= ends[:, 3] * (1 - (2 - t.pointed) * outer**3)
    ends[:, 0] += (1 - t.pointed) * c * np.sin(2.4 * outer) * 0.8
    widths = np.outer(t.span / 32 * (1 + 0.5 * shares), FEATHER)
    colours = (t.marks if random.random() < 0.6 else t.coat) * random.uniform(0.8, 1.15, (len(shares), 1))
    feathers = spikes(roots[:, :3] + np.outer(shares, [0, 0.01, 0]), ends[:, :3] - roots[:, :3], widths)
    figure.add(
        "wing", np.column_stack([shares.clip(0, 0.8), shares]), feathers, Look(colours, fur=0), LEVEL, fine=False
    )


def _folded_wings(figure: Figure, t: Traits, spine: np.ndarray, tilt: float, random: np.random.Generator) -> None:
    shoulder, back = along(spine, 0.8), ray(tilt + 90)
    g, colour = shoulder[3], [t.coat, t.coat, t.marks][random.integers(3)] * random.uniform(0.7, 1.1)
    start = shoulder[:3] + 0.68 * g * np.array([1, 0, 0]) + 0.15 * g * back
    end = spine[0, :3] + ray(tilt + 180) * t.wing_tips + [0.25 * g, 0, 0] + 0.4 * spine[0, 3] * back
    side = 0.6 * unit(np.array([1, 0, 0]) + 0.3 * back)
    cover = spikes(start, 0.75 * (end - start), g * np.array([0.55, 0.68, 0.55, 0.3]), (0, 0, 0)) + np.outer(
        [0, 0.14, 0.2, 0.1], [g, 0, 0, 0]
    )
    figure.add("spine", (0.8, 0.1), cover, Look(colour), side, "folded_wing")
    rows = np.linspace(-0.4, 0.45, 7)[:, None]
    roots = start + 0.35 * (end - start) + rows * g * back + [0.4 * g, 0, 0]
    feathers = spikes(roots, (end - roots) * (0.85 - 0.35 * rows), 0.16 * g * FEATHER)
    shades = (t.marks if random.random() < 0.5 else colour) * random.uniform(0.7, 1.25, (len(rows), 1))
    figure.add("spine", (0.5, 0), feathers, Look(shades, fur=0, gloss=0.15), 1.3 * side, "folded_wing", fine=False)
