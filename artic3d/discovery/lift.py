"""From the anatomy of a side view to a 3D skeleton."""

import math
from itertools import pairwise

import numpy as np
from scipy import ndimage

from artic3d.discovery.anatomy import Anatomy, Branch, arc
from artic3d.geometry.segments import nearest_on_segment
from artic3d.model.skeleton import Bone, Skeleton

SAMPLES = 48
STEEPEST_GROUND = math.radians(12)


def lift(anatomy: Anatomy, reference: str) -> Skeleton:
    """The spine and the tail go into the plane of symmetry. Each limb gets a twin, seen or not."""
    nodes = _upright(anatomy)
    spine, thickest = nodes[anatomy.spine], nodes[0, 3]
    along = arc(spine[:, :3])

    # The neck starts in front of the forelegs, or else where the body narrows.
    neck = int(np.flatnonzero(np.append(True, spine[1 : anatomy.nape + 1, 3] > 0.8 * thickest))[-1])
    if len(anatomy.legs) > 1:
        neck = min(int(np.searchsorted(along, along[anatomy.legs[-1][0].socket] + 0.25 * thickest)), anatomy.nape)
    if along[anatomy.nape] - along[neck] < 0.4 * thickest:
        neck = max(neck - int(np.searchsorted(along, 0.4 * thickest)), neck // 2)
    bones = chain("spine", None, "body", spine[: neck + 1], _count(along[neck], 1.1 * thickest, 2, 3))
    body = list(bones)
    length = along[anatomy.nape] - along[neck]
    bones += chain("neck", bones[-1], "head", spine[neck : anatomy.nape + 1], _count(length, 0.8 * thickest, 1, 3))
    bones += _head(spine[anatomy.nape :], bones[-1])

    if anatomy.tail:
        line = nodes[anatomy.tail.nodes]
        root = (line[:1] + 0.35 * (spine[anatomy.tail.socket] - line[:1])) * (1, 1, 1, 0) + line[:1] * (0, 0, 0, 1.1)
        count = _count(anatomy.tail.length, 0.75 * thickest, 1, 4)
        bones += chain("tail", body[0], "tail", np.concatenate([root, line]), count)

    names = {1: ["leg"], 2: ["hind_leg", "front_leg"]}.get(len(anatomy.legs))
    for n, pair in enumerate(anatomy.legs):
        line = np.mean([_leg(branch, nodes, spine) for branch in pair], 0)
        parent = min(body, key=lambda bone: distance_to(bone, line[0, :3] * (0, 1, 1)))
        length = arc(line[:, :3])[-1]
        count = _count(length, 0.7 * thickest, 3 if length > 1.6 * thickest else 2, 4)
        bones += chain(names[n] if names else f"leg{n + 1}", parent, "leg", line, count, ".L")
    return Skeleton.from_half(bones, reference)


def _upright(anatomy: Anatomy) -> np.ndarray:
    """(P, 4) x, y, z and radius of the tree's nodes. Up is the photo's, levelled so that the feet stand on a line."""
    points = anatomy.tree.points * (anatomy.cues.facing, -1)
    if len(anatomy.legs) > 1:
        hind, front = (min((points[b.nodes[-1]] for b in anatomy.legs[i]), key=lambda p: p[1]) for i in (0, -1))
        slope = float(
            np.clip(math.atan2(front[1] - hind[1], abs(front[0] - hind[0])), -STEEPEST_GROUND, STEEPEST_GROUND)
        )
        points = points @ [[math.cos(slope), -math.sin(slope)], [math.sin(slope), math.cos(slope)]]
    points = points - (points.min(0) + points.max(0)) / 2
    return np.column_stack([np.zeros(len(points)), points[:, 1], points[:, 0], anatomy.tree.radii])


def _head(line: np.ndarray, neck: Bone) -> list[Bone]:
    """A skull and a muzzle; and a trunk or a bill, where the head goes on long and thin."""
    along, skull = arc(line[:, :3]), line[:, 3].max()
    end = int(np.flatnonzero(line[:, 3] >= 0.42 * skull)[-1])
    if along[-1] - along[end] < 1.8 * skull:
        end = len(line) - 1
    head, muzzle = chain("head", neck, "head", line[: end + 1], 2, names=["head", "muzzle"])
    return [head, muzzle, *(chain("trunk", muzzle, "other", line[end:], 3) if end < len(line) - 1 else [])]


def _leg(branch: Branch, nodes: np.ndarray, spine: np.ndarray) -> np.ndarray:
    """A left leg, from a hip inside the body. A mask shows no depth, so it hangs under the body's flank."""
    line, socket = nodes[branch.nodes], spine[branch.socket]
    hip = socket + 0.2 * (line[0] - socket)
    line[:, 3] = line[:, 3].clip(max=0.55 * socket[3])
    hip[3] = np.clip(1.4 * line[0, 3], 0.25 * socket[3], 0.55 * socket[3])
    line = resample(np.concatenate([hip[None], line]), SAMPLES)
    line[-SAMPLES // 4 :, 3] = np.median(line[-SAMPLES // 4 :, 3])  # the axis runs into a corner of the foot
    line[:, 0] = max(0.5 * socket[3], 1.15 * np.median(line[SAMPLES // 2 :, 3]))
    return line


def _count(length: float, usual: float, fewest: int, most: int) -> int:
    return int(np.clip(round(length / usual), fewest, most))


def resample(line: np.ndarray, count: int) -> np.ndarray:
    along = arc(line[:, :3])
    return np.stack([np.interp(np.linspace(0, along[-1], count), along, column) for column in line.T], 1)


def distance_to(bone: Bone, point: np.ndarray) -> float:
    vector = np.subtract(bone.end, bone.start)
    share, _ = nearest_on_segment(point, np.array(bone.start), vector)
    return float(np.linalg.norm(bone.start + share * vector - point))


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
    line[1:-1] = ndimage.gaussian_filter1d(line, 1.5, axis=0, mode="nearest")[1:-1]
    if parent and role == "head":
        line[:, :3] += parent.end - line[0, :3]
    if np.linalg.norm(line[-1, :3] - line[0, :3]) < 0.3 * line[0, 3]:  # too short to have a direction
        line[:, 2] += np.linspace(0, 0.6 * line[0, 3], SAMPLES)
    joints = np.linspace(0, SAMPLES - 1, count + 1).round().astype(int)
    play = SAMPLES // (4 * count)
    for j in range(1, count):
        options = joints[j] + np.arange(-play, play + 1)
        first, last = line[joints[j - 1], :3], line[joints[j + 1], :3]
        detour = np.linalg.norm(line[options, :3] - first, axis=1) + np.linalg.norm(line[options, :3] - last, axis=1)
        joints[j] = options[(detour / detour.min() - 0.01 * ((options - joints[j]) / play) ** 2).argmax()]

    bones: list[Bone] = []
    for n, (start, end) in enumerate(pairwise(line[joints].round(4).tolist())):
        label = names[n] if names else f"{name}_{n + 1}" if count > 1 else name
        radii = (max(start[3], 0.012), max(end[3], 0.012))
        parent = Bone(label + side, parent.name if parent else None, role, tuple(start[:3]), tuple(end[:3]), radii)
        bones.append(parent)
    return bones
