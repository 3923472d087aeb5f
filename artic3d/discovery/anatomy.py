"""Giving the branches of one photo's medial tree their roles."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from artic3d.discovery.cues import Cues, sample
from artic3d.discovery.medial import MedialTree


@dataclass(frozen=True)
class Branch:
    """The part of a branch that lies outside the spine's discs."""

    nodes: list[int]  # from where it leaves the body to its tip
    socket: int  # the nearest place on the spine, as an index into it
    length: float


@dataclass(frozen=True)
class Anatomy:
    tree: MedialTree
    cues: Cues
    spine: list[int]  # nodes from the pelvis to the tip of the nose
    nape: int  # the index into the spine where the head starts
    legs: list[list[Branch]]  # from the rear forwards; one or two branches for each pair of legs
    tail: Branch | None
    others: list[Branch]


def arc(points: np.ndarray) -> np.ndarray:
    """The distance along a line of points, from its first."""
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


DISC_REACH = 0.5  # in search of the nearest node, each counts as nearer by this share of its radius
BEHIND_HIND_LEGS = 0.5  # how far the body goes on, in the thickest radius


def find_anatomy(tree: MedialTree, cues: Cues) -> Anatomy:
    points, radii, thickest = tree.points, tree.radii, tree.radii[0]
    skull = int((np.linalg.norm(points - cues.head_centre, axis=1) - DISC_REACH * radii).argmin())
    rump, backwards = _rump(tree, skull)
    anatomy = _around(tree, cues, tree.path(rump, _nose(tree, cues, skull)), skull, backwards)
    if len(anatomy.legs) > 1:  # a bushy tail is as thick as a body, but the body ends just behind the hind legs
        along = arc(points[anatomy.spine])
        hips = along[min(leg.socket for leg in anatomy.legs[0])]
        if pelvis := int(np.searchsorted(along, hips - BEHIND_HIND_LEGS * thickest)):
            return _around(tree, cues, anatomy.spine[pelvis:], skull, backwards)
    return anatomy


HEAD_CUE_FLOOR, HEAD_CUE_SPAN = 0.1, 0.4  # the cue counts from the floor, and by no more than the span
RISE_PENALTY = 0.25  # times the height of a tip above the skull


def _nose(tree: MedialTree, cues: Cues, skull: int) -> int:
    """The tip that ends the longest way through the head. Ears and horns point up, and lose for it."""
    points = tree.points
    head = (sample(cues.head, points) - HEAD_CUE_FLOOR).clip(0, HEAD_CUE_SPAN)

    def score(tip: int) -> float:
        nodes = tree.to_root(tip)
        through = np.gradient(arc(points[nodes])) @ head[nodes] if len(nodes) > 1 else 0
        miss = np.linalg.norm(points[nodes] - points[skull], axis=1).min()
        return float(through - miss - RISE_PENALTY * max(0, points[skull, 1] - points[tip, 1]))

    return max(tree.tips, key=score)


TRUNK_RADIUS = 0.5  # of the thickest point's: anything thinner is a limb, a neck or a waist
RUMP_RADIUS_WEIGHT, RUMP_HEIGHT_WEIGHT = 1.3, 0.3  # beside how far back a node lies: a thigh is thinner, and lower


def _rump(tree: MedialTree, skull: int) -> tuple[int, np.ndarray]:
    """The node at the rear of the trunk, and the trunk's (2,) direction away from the head."""
    trunk = np.flatnonzero(tree.radii >= TRUNK_RADIUS * tree.radii[0])
    points, radii = tree.points[trunk], tree.radii[trunk]
    spread = np.cov(points.T, aweights=radii**3, ddof=0) + 1e-9 * np.eye(2)
    backwards = np.linalg.eigh(spread)[1][:, 1]
    backwards *= np.sign(backwards @ (points.mean(0) - tree.points[skull])) or 1
    reach = points @ backwards + RUMP_RADIUS_WEIGHT * radii - RUMP_HEIGHT_WEIGHT * points[:, 1] * abs(backwards[0])
    return int(trunk[reach.argmax()]), backwards


NAPE_CUE = 0.45  # of the head cue at the skull
FEWEST_NODES = 3  # of a branch
FOOT = 0.45  # the foot cue that a leg reaches in its last third
FOOTLIKE = 0.6 * FOOT  # the most that a tail's outer half has of it, on average
PAIR_GAP = 0.95  # in the thickest radius: legs that leave the body closer than this are left and right
TAIL_SOCKET = 0.8  # in the thickest radius: a tail leaves the spine closer than this to the pelvis


def _around(tree: MedialTree, cues: Cues, spine: list[int], skull: int, backwards: np.ndarray) -> Anatomy:
    """Sort the branches that leave this spine into legs, a tail and others."""
    points, radii, thickest = tree.points, tree.radii, tree.radii[0]
    head, foot = sample(cues.head, points), sample(cues.foot, points)

    # The head starts where the spine, followed back from the skull, stops looking like one.
    at_skull = int(np.linalg.norm(points[spine] - points[skull], axis=1).argmin())
    unlike_head = head[spine][1 : at_skull + 1] < NAPE_CUE * head[spine[at_skull]]
    nape = int(np.flatnonzero(np.append(True, unlike_head))[-1])

    legs: list[Branch] = []
    rest: list[Branch] = []
    for tip in tree.tips:
        nodes = tree.path(tip, spine[-1])
        nodes = nodes[: int((tree.protrusion(nodes, spine) <= 0).argmax()) + 1][::-1]
        if len(nodes) < FEWEST_NODES:
            continue
        socket = int((cdist(points[nodes[:1]], points[spine])[0] - DISC_REACH * radii[spine]).argmin())
        branch = Branch(nodes, socket, float(arc(points[nodes])[-1]))
        is_leg = foot[nodes[-len(nodes) // 3 :]].max() > FOOT and points[tip, 1] > points[spine[socket], 1]
        (legs if is_leg and socket < nape else rest).append(branch)

    along = arc(points[spine])
    pairs: list[list[Branch]] = []
    for leg in sorted(legs, key=lambda leg: leg.socket):
        if not pairs or along[leg.socket] - along[pairs[-1][-1].socket] > PAIR_GAP * thickest:
            pairs.append([])
        pairs[-1].append(leg)

    def is_tail(branch: Branch) -> bool:
        """It leaves from the rear, and is neither a fork of a leg nor like one."""
        outer = branch.nodes[len(branch.nodes) // 2 :]
        at_rear = along[branch.socket] < TAIL_SOCKET * thickest and branch.socket < nape
        behind = (points[branch.nodes[-1]] - points[spine[0]]) @ backwards > 0 or branch.length > thickest
        forked = any(set(outer) & set(leg.nodes) for leg in legs)
        return bool(at_rear and behind and not (forked or foot[outer].mean() > FOOTLIKE))

    tail = max(filter(is_tail, rest), key=lambda branch: branch.length, default=None)
    taken = {node for branch in [*legs, *([tail] if tail else [])] for node in branch.nodes[1:]}
    others = [branch for branch in rest if not taken & set(branch.nodes)]
    return Anatomy(tree, cues, spine, nape, [_longest_two(pair) for pair in pairs], tail, others)


SHORTEST_TWIN = 0.7  # of the longer leg's length


def _longest_two(branches: list[Branch]) -> list[Branch]:
    """Without toes, and without a twin that is mostly hidden."""
    first, *rest = sorted(branches, key=lambda branch: -branch.length)
    return [first, *[branch for branch in rest if branch.length > SHORTEST_TWIN * first.length][:1]]
