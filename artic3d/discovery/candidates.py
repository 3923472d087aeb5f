"""Ranking the photos as references, and making skeletons from the best."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from artic3d.discovery.anatomy import Anatomy, arc, find_anatomy
from artic3d.discovery.cues import Cues
from artic3d.discovery.medial import medial_tree
from artic3d.perception.observations import Observations
from artic3d.runtime.workers import threaded_map

MOST_EXAMINED = 48


def examine(seen: Observations, cues: list[Cues], required: list[int]) -> dict[int, Anatomy]:
    """The anatomy of the photos that are most nearly side views, and of the required ones."""
    order = [n for n in np.argsort([-cue.profile for cue in cues], kind="stable").tolist() if not seen.strange[n]]
    order = order[: max(MOST_EXAMINED, len(order) // 2)]  # the very widest of a large ensemble all share one odd pose
    order = order[:: -(-len(order) // MOST_EXAMINED)]
    photos = list(dict.fromkeys(order + required))
    trees = threaded_map(lambda n: medial_tree(_bridged(seen, n)), photos, "Medial axes")
    return {n: find_anatomy(tree, cues[n]) for tree, n in zip(trees, photos)}


SIDE_OVER_BRIDGE = 8  # the mask's side, over the widest gap that is closed


def _bridged(seen: Observations, n: int) -> np.ndarray:
    """The mask, carried across a rider's leg or a pole."""
    mask = seen.masks[n].numpy()
    return mask | ndimage.grey_closing(mask, len(mask) // SIDE_OVER_BRIDGE) & ~seen.known[n].numpy()


QUORUM = 0.3  # limbs hide more often than they are imagined, so this share of the side views settles a count
MINORITY = 0.15  # and if this share shows one pair of legs more, both counts are tried
END_ON = 0.3  # the share of the photos, the least side-on, that does not count towards that minority

LOWEST_MERIT = -3  # in standard deviations


@dataclass(frozen=True)
class Merit:
    """A quality of a photo, in standard deviations from the mean of the examined ones."""

    weight: float
    enough: float  # more than this gains nothing

    def __call__(self, values: list[float] | np.ndarray) -> np.ndarray:
        standard = (np.array(values) - np.mean(values)) / (np.std(values) + 1e-9)
        return self.weight * standard.clip(LOWEST_MERIT, self.enough)


SIDE_ON = Merit(weight=1.0, enough=1.0)
COMPLETE = Merit(weight=0.7, enough=0.7)
LONG_LEGS = Merit(weight=0.7, enough=1.0)
LONG_HEAD = Merit(weight=0.4, enough=0.7)
HEAD_SIDE_ON = Merit(weight=1.2, enough=2.0)
LONG_TAIL = Merit(weight=0.5, enough=1.0)
CLEAR_VIEW_BONUS = 1.5  # times the photo's vote, which is small where something is in the way
MISSING_TAIL_PENALTY, LEG_COUNT_PENALTY, STRAY_BRANCH_PENALTY = 1.5, 6.0, 0.3


def rank_references(seen: Observations, anatomies: dict[int, Anatomy]) -> dict[int, float]:
    """Scores, best first: a whole animal, from the side, on long legs, with the limbs that the ensemble agrees on."""
    photos, items = list(anatomies), list(anatomies.values())
    profile = np.array([anatomy.cues.profile for anatomy in items])
    sideways = profile >= np.median(profile)
    pairs = np.array([len(anatomy.legs) for anatomy in items])
    tails = np.array([anatomy.tail is not None for anatomy in items])
    votes = seen.votes()[photos].numpy()
    side_votes = votes * sideways + 1e-6
    usual_pairs = np.quantile(pairs, 1 - QUORUM, method="inverted_cdf", weights=side_votes)
    usual_tail = np.average(tails, weights=side_votes) >= QUORUM
    disputed = np.mean(pairs[profile >= np.quantile(profile, END_ON)] == usual_pairs + 1) >= MINORITY

    legs = [min((pair[0].length for pair in a.legs), default=0) / a.tree.radii[0] for a in items]
    tail = np.array([a.tail.length / a.tree.radii[0] if a.tail else 0 for a in items])
    head = np.array([arc(a.tree.points[a.spine[a.nape :]])[-1] / a.tree.radii[0] for a in items])
    score = (
        SIDE_ON(profile)
        + COMPLETE([anatomy.cues.complete for anatomy in items])
        + LONG_LEGS(legs)
        + LONG_HEAD(head)
        + HEAD_SIDE_ON([anatomy.cues.head_profile for anatomy in items])
        + usual_tail * LONG_TAIL(tail)
        + CLEAR_VIEW_BONUS * votes
        - MISSING_TAIL_PENALTY * (usual_tail & ~tails)
        - LEG_COUNT_PENALTY * ~np.isin(pairs, [usual_pairs, usual_pairs + disputed])
        - STRAY_BRANCH_PENALTY * np.array([len(anatomy.others) for anatomy in items])
        - np.array([_cut_off_penalty(seen, n) for n in photos])
    )
    return {photos[i]: float(score[i]) for i in np.argsort(-score, kind="stable")}


EDGE_BAND = 2  # pixels of the crop
PIXELS_A_POINT, LARGEST_CUT_OFF_PENALTY = 20, 3


def _cut_off_penalty(seen: Observations, n: int) -> float:
    """For the pixels of the animal that lie in a band along the photo's edge."""
    band = ndimage.binary_dilation(~seen.crops[n].known(seen.masks.shape[-1]), iterations=EDGE_BAND)
    return min((band & seen.masks[n].numpy()).sum() / PIXELS_A_POINT, LARGEST_CUT_OFF_PENALTY)
