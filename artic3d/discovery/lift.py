"""From the anatomy of a side view to a 3D skeleton."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from artic3d.discovery.anatomy import Anatomy, Branch, arc
from artic3d.geometry.segments import nearest_on_segment
from artic3d.model.skeleton import Bone, Skeleton

SAMPLES = 48  # along a line


@dataclass(frozen=True)
class Division:
    """How many bones a chain gets."""

    usual: float  # a bone's length, in the thickest radius
    fewest: int
    most: int

    def count(self, length: float, thickest: float) -> int:
        return int(np.clip(round(length / (self.usual * thickest)), self.fewest, self.most))


SPINE = Division(usual=1.1, fewest=2, most=3)
NECK = Division(usual=0.8, fewest=1, most=3)
TAIL = Division(usual=0.75, fewest=1, most=4)
SHORT_LEG = Division(usual=0.7, fewest=2, most=4)
LONG_LEG = Division(usual=0.7, fewest=3, most=4)
LONGEST_SHORT_LEG = 1.6  # in the thickest radius


def lift(anatomy: Anatomy, reference: str) -> Skeleton:
    """The spine and the tail go into the plane of symmetry. Each limb gets a twin, seen or not."""
    nodes = _upright(anatomy)
    spine, thickest = nodes[anatomy.spine], nodes[0, 3]
    along = arc(spine[:, :3])

    neck = _neck_start(anatomy, spine[:, 3], along, thickest)
    bones = chain("spine", None, "body", spine[: neck + 1], SPINE.count(along[neck], thickest))
    body = list(bones)
    length = along[anatomy.nape] - along[neck]
    bones += chain("neck", bones[-1], "neck", spine[neck : anatomy.nape + 1], NECK.count(length, thickest))
    bones += _head(spine[anatomy.nape :], bones[-1])

    if tail := anatomy.tail:
        bones += chain("tail", body[0], "tail", _tail(tail, nodes, spine), TAIL.count(tail.length, thickest))

    names = {1: ["leg"], 2: ["hind_leg", "front_leg"]}.get(len(anatomy.legs))
    for n, pair in enumerate(anatomy.legs):
        line = np.mean([_leg(branch, nodes, spine) for branch in pair], 0)
        parent = min(body, key=lambda bone: distance_to(bone, line[0, :3] * (0, 1, 1)))
        length = arc(line[:, :3])[-1]
        count = (LONG_LEG if length > LONGEST_SHORT_LEG * thickest else SHORT_LEG).count(length, thickest)
        bones += chain(names[n] if names else f"leg{n + 1}", parent, "leg", line, count, ".L")
    return Skeleton.from_half(bones, reference)


STEEPEST_GROUND = math.radians(12)


def _upright(anatomy: Anatomy) -> np.ndarray:
    """(P, 4) x, y, z and radius of the tree's nodes. Up is the photo's, levelled so that the feet stand on a line."""
    points = anatomy.tree.points * (anatomy.cues.facing, -1)
    if len(anatomy.legs) > 1:
        hind, front = (min((points[b.nodes[-1]] for b in anatomy.legs[i]), key=lambda p: p[1]) for i in (0, -1))
        slope = math.atan2(front[1] - hind[1], abs(front[0] - hind[0]))
        slope = float(np.clip(slope, -STEEPEST_GROUND, STEEPEST_GROUND))
        points = points @ [[math.cos(slope), -math.sin(slope)], [math.sin(slope), math.cos(slope)]]
    points = points - (points.min(0) + points.max(0)) / 2
    return np.column_stack([np.zeros(len(points)), points[:, 1], points[:, 0], anatomy.tree.radii])


CHEST_RADIUS, BEFORE_FORELEGS, SHORTEST_NECK = 0.8, 0.25, 0.4  # in the thickest radius


def _neck_start(anatomy: Anatomy, radii: np.ndarray, along: np.ndarray, thickest: float) -> int:
    """An index into the spine: in front of the forelegs, or else where the body narrows."""
    if len(anatomy.legs) > 1:
        shoulders = along[anatomy.legs[-1][0].socket]
        neck = min(int(np.searchsorted(along, shoulders + BEFORE_FORELEGS * thickest)), anatomy.nape)
    else:
        neck = int(np.flatnonzero(np.append(True, radii[1 : anatomy.nape + 1] > CHEST_RADIUS * thickest))[-1])
    if along[anatomy.nape] - along[neck] < SHORTEST_NECK * thickest:
        neck = max(neck - int(np.searchsorted(along, SHORTEST_NECK * thickest)), neck // 2)
    return neck


THINNEST_MUZZLE, SHORTEST_TRUNK = 0.42, 1.8  # in the skull's radius
TRUNK_BONES = 3


def _head(line: np.ndarray, neck: Bone) -> list[Bone]:
    """A skull and a muzzle; and a trunk or a bill, where the head goes on long and thin."""
    along, skull = arc(line[:, :3]), line[:, 3].max()
    end = int(np.flatnonzero(line[:, 3] >= THINNEST_MUZZLE * skull)[-1])
    if along[-1] - along[end] < SHORTEST_TRUNK * skull:
        end = len(line) - 1
    head, muzzle = chain("head", neck, "head", line[: end + 1], 2, names=["head", "muzzle"])
    return [head, muzzle, *(chain("trunk", muzzle, "other", line[end:], TRUNK_BONES) if end < len(line) - 1 else [])]


TAIL_ROOT_DEPTH = 0.35  # of the way from where the tail leaves the body to the spine
TAIL_ROOT_FLARE = 1.1  # times the tail's radius there


def _tail(branch: Branch, nodes: np.ndarray, spine: np.ndarray) -> np.ndarray:
    """The tail, from a root inside the body."""
    line = nodes[branch.nodes]
    root = line[0] + TAIL_ROOT_DEPTH * (spine[branch.socket] - line[0])
    root[3] = TAIL_ROOT_FLARE * line[0, 3]
    return np.concatenate([root[None], line])


HIP_PLACE = 0.2  # of the way from the spine to where the leg leaves the body
HIP_FLARE = 1.4  # times the leg's radius there
THINNEST_HIP, THICKEST_LEG = 0.25, 0.55  # in the body's radius
FLANK = 0.5  # a leg's distance from the midline, in the body's radius
LEG_CLEARANCE = 1.15  # and the least, in the lower leg's own radius, so that it does not touch its twin


def _leg(branch: Branch, nodes: np.ndarray, spine: np.ndarray) -> np.ndarray:
    """A left leg, from a hip inside the body. A mask shows no depth, so it hangs under the body's flank."""
    line, socket = nodes[branch.nodes], spine[branch.socket]
    hip = socket + HIP_PLACE * (line[0] - socket)
    line[:, 3] = line[:, 3].clip(max=THICKEST_LEG * socket[3])
    hip[3] = np.clip(HIP_FLARE * line[0, 3], THINNEST_HIP * socket[3], THICKEST_LEG * socket[3])
    line = resample(np.concatenate([hip[None], line]), SAMPLES)
    line[-SAMPLES // 4 :, 3] = np.median(line[-SAMPLES // 4 :, 3])  # the axis runs into a corner of the foot
    line[:, 0] = max(FLANK * socket[3], LEG_CLEARANCE * np.median(line[SAMPLES // 2 :, 3]))
    return line


def resample(line: np.ndarray, count: int) -> np.ndarray:
    along = arc(line[:, :3])
    return np.stack([np.interp(np.linspace(0, along[-1], count), along, column) for column in line.T], 1)


def distance_to(bone: Bone, point: np.ndarray) -> float:
    vector = np.subtract(bone.end, bone.start)
    share, _ = nearest_on_segment(point, np.array(bone.start), vector)
    return float(np.linalg.norm(bone.start + share * vector - point))


LINE_BLUR = 1.5  # in samples
SHORTEST_LINE, STUB_LENGTH = 0.3, 0.6  # in its first radius: a shorter line has no direction, and is drawn forwards
UNEVEN_PENALTY = 0.01  # the share by which a bend must lengthen the way, to move a joint by all of its play
THINNEST_BONE = 0.012  # a radius, in the model's units


def chain(
    name: str,
    parent: Bone | None,
    role: str,
    line: np.ndarray,
    count: int,
    side: str = "",
    names: list[str] | None = None,
) -> list[Bone]:
    """Split a (P, 4) line of points and radii into bones of like length, with each joint moved to a nearby bend."""
    line = resample(line, SAMPLES)
    line[1:-1] = ndimage.gaussian_filter1d(line, LINE_BLUR, axis=0, mode="nearest")[1:-1]
    if parent and role in ("neck", "head"):
        line[:, :3] += parent.end - line[0, :3]
    if np.linalg.norm(line[-1, :3] - line[0, :3]) < SHORTEST_LINE * line[0, 3]:
        line[:, 2] += np.linspace(0, STUB_LENGTH * line[0, 3], SAMPLES)
    joints = np.linspace(0, SAMPLES - 1, count + 1).round().astype(int)
    play = SAMPLES // (4 * count)
    for j in range(1, count):
        options = joints[j] + np.arange(-play, play + 1)
        first, last = line[joints[j - 1], :3], line[joints[j + 1], :3]
        detour = np.linalg.norm(line[options, :3] - first, axis=1) + np.linalg.norm(line[options, :3] - last, axis=1)
        unevenness = ((options - joints[j]) / play) ** 2
        joints[j] = options[(detour / detour.min() - UNEVEN_PENALTY * unevenness).argmax()]

    bones: list[Bone] = []
    for n, (start, end) in enumerate(pairwise(line[joints].round(4).tolist())):
        label = names[n] if names else f"{name}_{n + 1}" if count > 1 or role in ("neck", "tail") else name
        radii = (max(start[3], THINNEST_BONE), max(end[3], THINNEST_BONE))
        parent = Bone(label + side, parent.name if parent else None, role, tuple(start[:3]), tuple(end[:3]), radii)
        bones.append(parent)
    return bones
