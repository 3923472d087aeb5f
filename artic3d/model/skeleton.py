"""The skeleton: a mirror-symmetric tree of bones, and the file that users edit.

Its frame is glTF's: +X is the animal's left, +Y is up and +Z is forward.
"""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from artic3d.model.body_plans import LIMBS
from artic3d.runtime.errors import Artic3dError, first_line

ROLES = ("body", "neck", "head", "leg", "wing", "fin", "tail", "ear", "horn", "other")
MOST_BONES = 96
SHORTEST_BONE = 1e-3  # in its larger radius
LEAST_X = 1e-3  # of a left bone's joints, when a pose would carry them over the midline

FLATTEST = 0.95
NAPE = 0.8  # the thickest that a neck's end should be, in the skull's radius

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Bone:
    name: str
    parent: str | None
    role: str
    start: Point
    end: Point
    radii: tuple[float, float]  # of its part, at the start and at the end
    flat: Point = (0.0, 0.0, 0.0)  # the direction in which that part is thin, as long as the share that it loses

    @property
    def side(self) -> int:
        """+1 on the left, -1 on the right, 0 on the midline."""
        return {".L": 1, ".R": -1}.get(self.name[-2:], 0)

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    def mirrored(self) -> Bone:
        start, end, flat = ((-x, y, z) for x, y, z in (self.start, self.end, self.flat))
        return Bone(twin(self.name), self.parent and twin(self.parent), self.role, start, end, self.radii, flat)


def twin(name: str) -> str:
    return name[:-2] + {".L": ".R", ".R": ".L"}.get(name[-2:], name[-2:])


class Stretch(NamedTuple):
    """Where a bone lies along one of the body plans' limbs, in shares of its bones."""

    limb: str
    start: float
    end: float


# The way in which a knee and a hock, or an elbow and a wrist, fold about the left axis.
FOLDS = {"hind_leg": (1, -1), "front_leg": (-1, 1)}
OTHER_NAMES = {"muzzle": "head", "leg": "hind_leg"}


@dataclass(frozen=True)
class Skeleton:
    bones: tuple[Bone, ...]  # parents before their children; the root first
    reference: str | None = None  # the id of a photo that shows about this pose

    @staticmethod
    def from_half(bones: list[Bone], reference: str | None = None) -> Skeleton:
        """The skeleton with these midline and left bones."""
        return Skeleton((*bones, *(bone.mirrored() for bone in bones if bone.side)), reference)

    @property
    def half(self) -> list[Bone]:
        return [bone for bone in self.bones if bone.side >= 0]

    def __len__(self) -> int:
        return len(self.bones)

    @cached_property
    def index(self) -> dict[str, int]:
        return {bone.name: i for i, bone in enumerate(self.bones)}

    def named(self, name: str) -> int | None:
        """The bone that a user means, in any letter case."""
        return next((n for n, bone in enumerate(self.bones) if bone.name.casefold() == name.casefold()), None)

    @cached_property
    def parents(self) -> list[int]:
        return [-1 if bone.parent is None else self.index[bone.parent] for bone in self.bones]

    @cached_property
    def twins(self) -> list[int]:
        return [self.index[twin(bone.name)] for bone in self.bones]

    @cached_property
    def lineage(self) -> np.ndarray:
        """(B, B): whether the column's bone is the row's bone or one of its ancestors."""
        table = np.eye(len(self), dtype=bool)
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                table[bone] |= table[parent]
        return table

    @cached_property
    def legs(self) -> list[list[int]]:
        """Each leg's bones, from the hip to the foot."""
        is_leg = np.array([bone.role == "leg" for bone in self.bones])
        feet = np.flatnonzero(is_leg & (self.lineage[is_leg].sum(0) == 1))
        return [np.flatnonzero(self.lineage[foot] & is_leg).tolist() for foot in feet]

    @cached_property
    def hinges(self) -> dict[int, int]:
        """Each bone that hangs on a hinge, and the way that it folds. An insect's legs, and a lizard's, have none."""
        hinges: dict[int, int] = {}
        for leg in self.legs:
            stretch, thigh = self.stretches[leg[0]], self.bones[leg[0]]
            if stretch and len(leg) == 4 and abs(thigh.end[0] - thigh.start[0]) < thigh.length / 2:
                hinges |= zip(leg[1:], FOLDS.get(stretch.limb, ()))
        return hinges

    @cached_property
    def leg_pairs(self) -> dict[str, list[int]]:
        """The left leg of each pair, by the name of its first bone in lower case."""
        return {self.bones[leg[0]].name.lower(): leg for leg in self.legs if self.bones[leg[0]].side > 0}

    def pair_word(self, pair: str) -> str:
        """The fewest words at the start of a pair's name that tell it from the others, such as `hind`."""
        starts = [pair[: match.start()] for match in re.finditer(r"[_.]", pair) if match.start()]
        return next((start for start in starts if sum(name.startswith(start) for name in self.leg_pairs) == 1), pair)

    def pair_title(self, pair: str) -> str:
        return "legs" if len(self.leg_pairs) == 1 else f"{self.pair_word(pair)} legs"

    @cached_property
    def face(self) -> list[int]:
        """The last two bones of the head: the skull and the muzzle."""
        return [i for i, bone in enumerate(self.bones) if bone.role == "head" and not bone.side][-2:]

    @property
    def muzzle(self) -> int | None:
        return self.face[1] if len(self.face) > 1 else None

    @cached_property
    def neck(self) -> list[int]:
        """The bones that turn the head."""
        return [i for i, bone in enumerate(self.bones) if bone.role in ("neck", "head") and i != self.muzzle]

    @cached_property
    def limbs(self) -> list[int]:
        """For each bone, the first bone of its leg, tail, ear or trunk. The body and the head are limb 0."""
        limbs: list[int] = []
        for i, (bone, parent) in enumerate(zip(self.bones, self.parents)):
            continues = parent >= 0 and (bone.role, bone.side) == (self.bones[parent].role, self.bones[parent].side)
            axial = bone.role in ("body", "neck", "head") and not bone.side
            limbs.append(limbs[parent] if continues else 0 if axial else i)
        return limbs

    def chains(self, *roles: str) -> list[list[int]]:
        """The bones of each limb of these roles."""
        firsts = [first for first in sorted({*self.limbs} - {0}) if self.bones[first].role in roles]
        return [[bone for bone, limb in enumerate(self.limbs) if limb == first] for first in firsts]

    @cached_property
    def spine(self) -> list[int]:
        return [i for i, bone in enumerate(self.bones) if bone.role == "body" and not bone.side]

    @cached_property
    def stretches(self) -> list[Stretch | None]:
        """By each bone's name, or else its role. Nothing for a bone that is of no limb that the plans know."""
        keys = []
        for bone in self.bones:
            name = re.sub(r"(_\d+)?(\.[LR])?$", "", bone.name, count=1)
            known = OTHER_NAMES.get(name, name), {"body": "spine"}.get(bone.role, bone.role)
            keys.append((next((limb for limb in known if limb in LIMBS), None), bone.side))
        ranks = [(key[0], keys[:n].count(key), keys.count(key)) for n, key in enumerate(keys)]
        return [Stretch(limb, rank / count, (rank + 1) / count) if limb else None for limb, rank, count in ranks]

    @cached_property
    def optional(self) -> list[int]:
        """The bones of what some animals of a species may lack, or fold away."""
        return [i for i, bone in enumerate(self.bones) if bone.role in ("horn", "wing")]

    def moved(self, transforms: np.ndarray) -> Skeleton:
        """In the symmetric pose that these (B, 3, 4) transforms give."""
        bones = []
        for bone, transform in zip(self.half, transforms):
            points = (np.array([bone.start, bone.end]) @ transform[:, :3].T + transform[:, 3]).round(4) + 0.0
            points[:, 0] = points[:, 0].clip(LEAST_X) if bone.side else 0
            start, end, flat = map(tuple, [*points.tolist(), ((transform[:, :3] @ bone.flat).round(3) + 0.0).tolist()])
            bones.append(replace(bone, start=start, end=end, flat=flat))
        return Skeleton.from_half(bones, self.reference)

    @property
    def census(self) -> Counter[str]:
        """How many limbs it has of each role that has a name of its own."""
        roles = Counter(self.bones[first].role for first in set(self.limbs) - {0})
        return Counter({role: roles[role] for role in ROLES[ROLES.index("leg") : -1] if roles[role]})

    def summary(self) -> str:
        return ", ".join([f"{len(self)} bones", *(f"{n} {role}{'s' * (n > 1)}" for role, n in self.census.items())])

    def to_json(self) -> str:
        """One bone a line. The right side is left out, as it mirrors the left."""
        rows = [{key: value for key, value in vars(b).items() if key != "flat" or any(value)} for b in self.half]
        bones = ",\n".join(f"    {json.dumps(bone, ensure_ascii=False)}" for bone in rows)
        return f'{{\n  "reference": {json.dumps(self.reference)},\n  "bones": [\n{bones}\n  ]\n}}\n'


def read_skeleton(path: Path) -> Skeleton:
    try:
        return parse_skeleton(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise Artic3dError(f"skeleton {path}: {getattr(error, 'strerror', None) or first_line(error)}") from error


def parse_skeleton(data: Any) -> Skeleton:
    """Check a skeleton file's content. Raises ValueError with the bone and the cause."""
    if not isinstance(data, dict) or not isinstance(data.get("bones"), list) or not data["bones"]:
        raise ValueError('it needs a list called "bones"')
    bones: dict[str, Bone] = {}
    for number, entry in enumerate(data["bones"], 1):
        bone = _parse_bone(entry, number)
        if bones.setdefault(bone.name.casefold(), bone) is not bone:
            raise ValueError(f"two bones are called {bone.name}")
    roots = [bone.name for bone in bones.values() if bone.parent is None]
    for key, bone in bones.items():
        parent = bones.get((bone.parent or bone.name).casefold())
        if parent is None:
            raise ValueError(f"bone {bone.name}: its parent {bone.parent} does not exist")
        if (not bone.side and parent.side) or (bone.side and bone.parent is None):
            raise ValueError(f"bone {bone.name}: the midline cannot hang from a left bone")
        bones[key] = replace(bone, parent=bone.parent and parent.name)
    if len(roots) > 1:
        raise ValueError(f"only one bone may have no parent, not {' and '.join(roots)}")

    ordered: dict[str, Bone] = {}
    while waiting := [bone for bone in bones.values() if bone.name not in ordered]:
        ready = next((bone for bone in waiting if bone.parent is None or bone.parent in ordered), None)
        if ready is None:
            raise ValueError(f"the parents of {', '.join(bone.name for bone in waiting)} lead into a cycle")
        ordered[ready.name] = ready
    reference = data.get("reference")
    skeleton = Skeleton.from_half(list(ordered.values()), None if reference is None else str(reference))
    if len(skeleton) > MOST_BONES:
        raise ValueError(f"it has {len(skeleton)} bones, and the limit is {MOST_BONES}")
    return skeleton


def _parse_bone(entry: Any, number: int) -> Bone:
    *fields, optional = Bone.__dataclass_fields__
    if not isinstance(entry, dict) or set(entry) - {optional} != set(fields):
        raise ValueError(f"bone {number} must have exactly the keys {', '.join(fields)}, and may have {optional}")
    entry = {optional: [0, 0, 0]} | entry
    name = re.sub(r"\.[lr]$", lambda match: match[0].upper(), str(entry["name"]).strip())
    numbers: dict[str, Any] = {}
    for key, count in (("start", 3), ("end", 3), ("radii", 2), ("flat", 3)):
        values = entry[key] if isinstance(entry[key], list) else []
        if len(values) != count or not all(isinstance(v, int | float) and math.isfinite(v) for v in values):
            raise ValueError(f"bone {name}: {key} must be {count} numbers")
        numbers[key] = tuple(map(float, values))
    parent = None if entry["parent"] is None else str(entry["parent"]).strip()
    bone = Bone(name, parent, str(entry["role"]).strip().lower(), **numbers)
    checks = (
        (bone.role in ROLES, f"its role must be one of {', '.join(ROLES)}"),
        (bone.side >= 0, "leave it out, since each .L bone is mirrored"),
        (bone.length > SHORTEST_BONE * max(bone.radii), "it has no length"),
        (min(bone.radii) > 0, "its radii must be above 0"),
        (bone.side or bone.start[0] == bone.end[0] == 0, "x must be 0, or its name must end in .L"),
        (not bone.side or bone.end[0] > 0, "a left bone must end at an x above 0"),
        (math.hypot(*bone.flat) <= FLATTEST, f"flat must be no longer than {FLATTEST}"),
        (bone.side or not bone.flat[0] or not any(bone.flat[1:]), "on the midline, flat must be along x, or have no x"),
    )
    for passed, cause in checks:
        if not passed:
            raise ValueError(f"bone {name}: {cause}")
    return bone
