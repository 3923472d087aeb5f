"""Ranking the photos as references, and making skeletons from the best."""

import numpy as np
from scipy import ndimage

from artic3d.discovery.anatomy import Anatomy, arc, find_anatomy
from artic3d.discovery.cues import Cues
from artic3d.discovery.medial import medial_tree
from artic3d.perception.observations import Observations

MOST_EXAMINED = 48
QUORUM = 0.3  # limbs hide more often than they are imagined, so this share of the side views settles a count


def examine(seen: Observations, cues: list[Cues], required: list[int]) -> dict[int, Anatomy]:
    """The anatomy of the photos that are most nearly side views, and of the required ones."""
    order = np.argsort([-cue.profile for cue in cues], kind="stable")[:MOST_EXAMINED].tolist()
    return {n: find_anatomy(medial_tree(seen.masks[n].numpy()), cues[n]) for n in dict.fromkeys(order + required)}


def rank_references(seen: Observations, anatomies: dict[int, Anatomy]) -> dict[int, float]:
    """Scores, best first: a whole animal, from the side, on long legs, with the limbs that the ensemble agrees on."""
    photos, items = list(anatomies), list(anatomies.values())
    profile = np.array([anatomy.cues.profile for anatomy in items])
    sideways = profile >= np.median(profile)
    pairs = np.array([len(anatomy.legs) for anatomy in items])
    tails = np.array([anatomy.tail is not None for anatomy in items])
    usual_pairs = np.quantile(pairs[sideways], 1 - QUORUM, method="lower")
    usual_tail = tails[sideways].mean() >= QUORUM

    def standard(values: list[float] | np.ndarray, high: float) -> np.ndarray:
        return ((np.array(values) - np.mean(values)) / (np.std(values) + 1e-9)).clip(-3, high)

    legs = [min((pair[0].length for pair in a.legs), default=0) / a.tree.radii[0] for a in items]
    tail = np.array([a.tail.length / a.tree.radii[0] if a.tail else 0 for a in items])
    head = np.array([arc(a.tree.points[a.spine[a.nape :]])[-1] / a.tree.radii[0] for a in items])
    cut_off = [
        (ndimage.binary_dilation(~seen.known[n].numpy(), iterations=2) & seen.masks[n].numpy()).sum() for n in photos
    ]
    score = (
        standard(profile, 1.0)
        + 0.7 * standard([anatomy.cues.complete for anatomy in items], 0.7)
        + 0.7 * standard(legs, 1.0)
        + 0.4 * standard(head, 0.7)
        + 1.2 * standard([anatomy.cues.head_profile for anatomy in items], 2.0)
        + 0.5 * usual_tail * standard(tail, 1.0)
        - 1.5 * (usual_tail & ~tails)
        - 6.0 * np.abs(pairs - usual_pairs)
        - 0.3 * np.array([len(anatomy.others) for anatomy in items])
        - np.minimum(np.array(cut_off) / 20, 3)
    )
    return {photos[i]: float(score[i]) for i in np.argsort(-score, kind="stable")}
