"""Whatever swims with fins: sharks, bony fish and dolphins."""

import numpy as np

from artic3d.synthetic.zoo.faces import BLACK, add_eyes
from artic3d.synthetic.zoo.figure import Figure, Look
from artic3d.synthetic.zoo.loft import along, curve, ray, spikes
from artic3d.synthetic.zoo.traits import Traits

UPRIGHT, SILVER = np.array([0.87, 0, 0]), (0.8, 0.8, 0.7)


def fish(t: Traits, random: np.random.Generator) -> Figure:
    figure, g, flat = Figure("fish"), t.girth, (min(t.narrow, 0.7), 0, 0)
    skin = Look(fur=0, gloss=0.3)
    spine = curve((0, 0, 0), 1 / 3, 0, g * np.array([0.66, 0.88, 1, 0.97]))
    neck = curve(spine[3], t.neck / 3, 0, g * np.array([0.97, 0.94, 0.89, 0.82]))
    head = curve(neck[3], t.head / 2, [-3, t.head_pitch], g * np.array([0.82, 0.62, t.nose]))
    tail = curve((0, 0, 0), t.tail / 4, 180, g * np.array([0.66, 0.52, 0.38, 0.26, 0.19]))
    for name, joints in (("spine", spine), ("neck", neck), ("head", head), ("tail", tail)):
        figure.limb(name, joints, skin, flat)
    if t.beak:
        figure.add("head", 1, spikes(head[2, :3] - [0, 0.15 * g, 0], ray(-3) * t.beak, [0.25 * g, 0.12 * g]), skin)
    cheek, out = along(head, 0.55), ray(60, 72)
    centre = cheek[:3] + cheek[3] * out * (1 - flat[0], 1, 1)
    add_eyes(figure, centre, out, t.eye * g, SILVER if random.random() < t.iris else None)
    dark = Look(np.add(BLACK, 0.25 * t.coat), fur=0)
    lips = along(head, [0.45, 0.7]) + np.outer([0.55, 0.5], [0, -0.6 * g, 0, 0])
    figure.add("head", 0.7, lips * [1, 1, 1, 0.88], dark, (flat[0] / 2, random.uniform(0.6, 0.9), 0))
    for slit in along(neck, np.linspace(0.1, 0.7, round(t.gills))):
        arc = slit[:3] + slit[3] * ray(90, [70, 90, 110]) * (1 - flat[0], 1, 1)
        figure.add("neck", 0.5, np.column_stack([arc, np.full(3, 0.022 * g)]), dark, fine=False)

    web = Look(t.points if t.points is not None else t.coat, fur=0, gloss=0.1)

    def fin(root: np.ndarray, pitch: float, yaw: float, length: float, breadth: float) -> np.ndarray:
        outline = breadth * np.array([1, 0.72, 0.42, 0.07]) * (1 - t.rounded) + breadth * t.rounded * np.array(
            [0.6, 0.85, 0.95, 0.7]
        )
        return spikes(root[:3], ray(pitch, yaw) * length, outline, (0, 0, -0.25 * length))[0]

    top = along(spine, 0.55)
    figure.limb("dorsal_fin", fin(top + [0, 0.7 * g, 0, 0], 100, 0, t.dorsal, t.dorsal_base), web, UPRIGHT)
    shoulder = spine[3] + g * np.array([0.65 * (1 - flat[0]), -0.45, 0, 0])
    figure.limb("pectoral_fin", fin(shoulder, 235, 55, t.pectoral, 0.3 * t.pectoral), web, 0.85 * ray(90, 30))
    if t.flukes:
        figure.limb("fluke", fin(tail[4] + [0.02, 0, 0, 0], 180, 68, t.tail_fin, 0.36 * t.tail_fin), web, (0, 0.85, 0))
        return figure
    belly = along(spine, 0.12) + g * np.array([0.25, -0.55, 0, 0])
    figure.limb("pelvic_fin", fin(belly, 230, 25, 0.4 * t.pectoral + 0.06, 0.09), web, 0.85 * ray(90, 60))
    figure.limb("upper_tail_fin", fin(tail[4], 180 - t.fork, 0, t.tail_fin, 0.27 * t.tail_fin), web, UPRIGHT)
    figure.limb("lower_tail_fin", fin(tail[4], 180 + t.fork, 0, t.tail_fin * t.lower, 0.25 * t.tail_fin), web, UPRIGHT)
    stalk = along(tail, 0.45)
    for pitch in (120, 240):
        figure.add("tail", 0.45, fin(stalk, pitch, 0, stalk[3] + 0.3 * t.dorsal, 0.5 * t.dorsal_base), web, UPRIGHT)
    return figure
