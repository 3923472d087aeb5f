"""The limbs that animals have in common, and the body plans that are made of them.

The creature generator builds its animals from these limbs, the anatomy probe names them in a photo, and discovery
makes a skeleton of those that it finds.
"""

from dataclasses import dataclass
from itertools import accumulate


@dataclass(frozen=True)
class Limb:
    """A chain of bones. It starts near one joint of its parent."""

    role: str
    bones: int
    parent: str | None
    anchor: int = 0  # that joint
    paired: bool = False
    parts: int = 1  # the stretches of it that the probe tells apart


LIMBS = {
    "spine": Limb("body", 3, None, parts=3),
    "neck": Limb("neck", 3, "spine", 3, parts=2),
    "head": Limb("head", 2, "neck", 3, parts=2),
    "trunk": Limb("other", 3, "head", 2),
    "tail": Limb("tail", 4, "spine", parts=2),
    "hind_leg": Limb("leg", 4, "spine", paired=True, parts=4),
    "middle_leg": Limb("leg", 4, "spine", 3, paired=True, parts=4),
    "front_leg": Limb("leg", 4, "spine", 3, paired=True, parts=4),
    "wing": Limb("wing", 3, "spine", 3, paired=True, parts=3),
    "ear": Limb("ear", 1, "head", paired=True),
    "horn": Limb("horn", 2, "head", paired=True),
    "tine": Limb("horn", 1, "horn", 1, paired=True),
    "tusk": Limb("horn", 2, "head", 2, paired=True),
    "nose_horn": Limb("horn", 1, "head", 2),
    "antenna": Limb("other", 2, "head", 1, paired=True),
    "dorsal_fin": Limb("fin", 1, "spine", 2),
    "pectoral_fin": Limb("fin", 1, "spine", 3, paired=True),
    "pelvic_fin": Limb("fin", 1, "spine", paired=True),
    "upper_tail_fin": Limb("fin", 1, "tail", 4),
    "lower_tail_fin": Limb("fin", 1, "tail", 4),
    "fluke": Limb("fin", 1, "tail", 4, paired=True),
}


@dataclass(frozen=True)
class BodyPlan:
    always: tuple[str, ...]  # the limbs that make it this plan
    maybe: tuple[str, ...]  # those that the photos must show


CORE = ("spine", "neck", "head")
FINS = tuple(name for name, limb in LIMBS.items() if limb.role == "fin")
PLANS = {
    "quadruped": BodyPlan(
        (*CORE, "hind_leg", "front_leg"), ("tail", "ear", "trunk", "horn", "tine", "tusk", "nose_horn")
    ),
    "biped": BodyPlan((*CORE, "hind_leg"), ("tail", "wing")),
    "winged": BodyPlan((*CORE, "wing"), ("tail", "hind_leg")),
    "fish": BodyPlan((*CORE, "tail"), FINS),
    "hexapod": BodyPlan((*CORE, "hind_leg", "middle_leg", "front_leg"), ("wing", "antenna")),
}


def _slices(counts: list[int]) -> dict[str, slice]:
    return {name: slice(end - count, end) for name, count, end in zip(LIMBS, counts, accumulate(counts))}


# Where each limb's rows lie in a table of parts, of joints, and of bones (in which the left ones come first).
PARTS = _slices([limb.parts for limb in LIMBS.values()])
JOINTS = _slices([limb.bones + 1 for limb in LIMBS.values()])
BONES = _slices([limb.bones * (1 + limb.paired) for limb in LIMBS.values()])
JOINT_COUNT, BONE_COUNT = JOINTS["fluke"].stop, BONES["fluke"].stop

# The parts that are no stretch of a limb, each with the one that it lies on.
MARKS = {"eye": PARTS["head"].start, "nose": PARTS["head"].stop - 1, "folded_wing": PARTS["spine"].start + 1}
MARK_PARTS = {name: PARTS["fluke"].stop + n for n, name in enumerate(MARKS)}
PART_COUNT = PARTS["fluke"].stop + len(MARKS)
LIMB_OF_PART = [name for name, limb in LIMBS.items() for _ in range(limb.parts)]
LIMB_OF_PART += [LIMB_OF_PART[part] for part in MARKS.values()]
