"""Giving the branches of one photo's medial tree their roles."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from artic3d.discovery.cues import Cues, sample
from artic3d.discovery.medial import MedialTree

TRUNK_RADIUS = 0.5  # of the thickest point's: anything thinner is a limb, a neck or a waist
FOOT = 0.45
PAIR_GAP = 0.95  # in the thickest radius: legs that leave the body closer than this are left and right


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


def find_anatomy(tree: MedialTree, cues: Cues) -> Anatomy:
    points, radii, thickest = tree.points, tree.radii, tree.radii[0]
    head = sample(cues.head, points)
    skull = int((np.linalg.norm(points - cues.head_centre, axis=1) - 0.5 * radii).argmin())

    def nose_score(tip: int) -> float:
        """The nose ends the longest way through the head. Ears and horns point up, and lose for it."""
        nodes = tree.to_root(tip)
        through = np.gradient(arc(points[nodes])) @ (head[nodes] - 0.1).clip(0, 0.4) if len(nodes) > 1 else 0
        miss = np.linalg.norm(points[nodes] - points[skull], axis=1).min()
        return float(through - miss - 0.25 * max(0, points[skull, 1] - points[tip, 1]))

    nose = max(tree.tips, key=nose_score)
    trunk = np.flatnonzero(radii >= TRUNK_RADIUS * thickest)
    spread = np.cov(points[trunk].T, aweights=radii[trunk] ** 3, ddof=0) + 1e-9 * np.eye(2)
    backwards = np.linalg.eigh(spread)[1][:, 1]
    backwards *= np.sign(backwards @ (points[trunk].mean(0) - points[skull])) or 1
    reach = points[trunk] @ backwards + 1.3 * radii[trunk] - 0.3 * points[trunk, 1] * abs(backwards[0])
    anatomy = _around(tree, cues, tree.path(int(trunk[reach.argmax()]), nose), skull, backwards)
    if len(anatomy.legs) > 1:  # a bushy tail is as thick as a body, but the body ends just behind the hind legs
        along = arc(points[anatomy.spine])
        if pelvis := int(np.searchsorted(along, along[min(b.socket for b in anatomy.legs[0])] - 0.5 * thickest)):
            return _around(tree, cues, anatomy.spine[pelvis:], skull, backwards)
    return anatomy


def _around(tree: MedialTree, cues: Cues, spine: list[int], skull: int, backwards: np.ndarray) -> Anatomy:
    """Sort the branches that leave this spine into legs, a tail and others."""
    points, radii, thickest = tree.points, tree.radii, tree.radii[0]
    head, foot = sample(cues.head, points), sample(cues.foot, points)

    # The head starts where the spine, followed back from the skull, stops looking like one.
    at_skull = int(np.linalg.norm(points[spine] - points[skull], axis=1).argmin())
    nape = int(np.flatnonzero(np.append(True, head[spine][1 : at_skull + 1] < 0.45 * head[spine[at_skull]]))[-1])

    legs: list[Branch] = []
    rest: list[Branch] = []
    for tip in tree.tips:
        nodes = tree.path(tip, spine[-1])
        nodes = nodes[: int((tree.protrusion(nodes, spine) <= 0).argmax()) + 1][::-1]
        if len(nodes) < 3:
            continue
        socket = int((cdist(points[nodes[:1]], points[spine])[0] - 0.5 * radii[spine]).argmin())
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
        forked = any(set(branch.nodes[len(branch.nodes) // 2 :]) & set(leg.nodes) for leg in legs)
        behind = (points[branch.nodes[-1]] - points[spine[0]]) @ backwards > 0 or branch.length > thickest
        footlike = foot[branch.nodes[len(branch.nodes) // 2 :]].mean() > 0.6 * FOOT
        return bool(
            along[branch.socket] < 0.8 * thickest and branch.socket < nape and behind and not (forked or footlike)
        )

    tail = max(filter(is_tail, rest), key=lambda branch: branch.length, default=None)
    taken = {node for branch in [*legs, *([tail] if tail else [])] for node in branch.nodes[1:]}
    others = [branch for branch in rest if not taken & set(branch.nodes)]
    return Anatomy(tree, cues, spine, nape, [_longest_two(pair) for pair in pairs], tail, others)


def _longest_two(branches: list[Branch]) -> list[Branch]:
    """Without toes, and without a twin that is mostly hidden."""
    first, *rest = sorted(branches, key=lambda branch: -branch.length)
    return [first, *[branch for branch in rest if branch.length > 0.7 * first.length][:1]]
