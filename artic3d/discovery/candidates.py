"""Ranking the photos as references, and making skeletons from the best."""

import numpy as np
from scipy import ndimage

from artic3d.discovery.anatomy import Anatomy, arc, find_anatomy
from artic3d.discovery.cues import Cues
from artic3d.discovery.medial import medial_tree
from artic3d.perception.observations import Observations
from artic3d.runtime.workers import threaded_map

MOST_EXAMINED = 48
MINORITY = 0.15  # and if this share shows one pair of legs more, both counts are tried
QUORUM = 0.3  # limbs hide more often than they are imagined, so this share of the side views settles a count


def examine(seen: Observations, cues: list[Cues], required: list[int]) -> dict[int, Anatomy]:
    """The anatomy of the photos that are most nearly side views, and of the required ones."""
    order = [n for n in np.argsort([-cue.profile for cue in cues], kind="stable").tolist() if not seen.strange[n]]
    order = order[: max(MOST_EXAMINED, len(order) // 2)]  # the very widest of a large ensemble all share one odd pose
    order = order[:: -(-len(order) // MOST_EXAMINED)]
    photos = list(dict.fromkeys(order + required))
    trees = threaded_map(lambda n: medial_tree(_bridged(seen, n)), photos, "Medial axes")
    return {n: find_anatomy(tree, cues[n]) for tree, n in zip(trees, photos)}


def _bridged(seen: Observations, n: int) -> np.ndarray:
    """The mask, carried across a rider's leg or a pole."""
    mask = seen.masks[n].numpy()
    return mask | ndimage.grey_closing(mask, len(mask) // 8) & ~seen.known[n].numpy()


def rank_references(seen: Observations, anatomies: dict[int, Anatomy]) -> dict[int, float]:
    """Scores, best first: a whole animal, from the side, on long legs, with the limbs that the ensemble agrees on."""
    photos, items = list(anatomies), list(anatomies.values())
    profile = np.array([anatomy.cues.profile for anatomy in items])
    sideways = profile >= np.median(profile)
    pairs = np.array([len(anatomy.legs) for anatomy in items])
    tails = np.array([anatomy.tail is not None for anatomy in items])
    say = seen.votes()[photos].numpy()
    votes = say * sideways + 1e-6
    usual_pairs = np.quantile(pairs, 1 - QUORUM, method="inverted_cdf", weights=votes)
    usual_tail = np.average(tails, weights=votes) >= QUORUM
    disputed = np.mean(pairs[profile >= np.quantile(profile, 0.3)] == usual_pairs + 1) >= MINORITY

    def standard(values: list[float] | np.ndarray, high: float) -> np.ndarray:
        return ((np.array(values) - np.mean(values)) / (np.std(values) + 1e-9)).clip(-3, high)

    legs = [min((pair[0].length for pair in a.legs), default=0) / a.tree.radii[0] for a in items]
    tail = np.array([a.tail.length / a.tree.radii[0] if a.tail else 0 for a in items])
    head = np.array([arc(a.tree.points[a.spine[a.nape :]])[-1] / a.tree.radii[0] for a in items])
    size = seen.masks.shape[-1]
    cut_off = [
        (ndimage.binary_dilation(~seen.crops[n].known(size), iterations=2) & seen.masks[n].numpy()).sum()
        for n in photos
    ]
    score = (
        standard(profile, 1.0)
        + 0.7 * standard([anatomy.cues.complete for anatomy in items], 0.7)
        + 0.7 * standard(legs, 1.0)
        + 0.4 * standard(head, 0.7)
        + 1.2 * standard([anatomy.cues.head_profile for anatomy in items], 2.0)
        + 0.5 * usual_tail * standard(tail, 1.0)
        + 1.5 * say
        - 1.5 * (usual_tail & ~tails)
        - 6.0 * ~np.isin(pairs, [usual_pairs, usual_pairs + disputed])
        - 0.3 * np.array([len(anatomy.others) for anatomy in items])
        - np.minimum(np.array(cut_off) / 20, 3)
    )
    return {photos[i]: float(score[i]) for i in np.argsort(-score, kind="stable")}
