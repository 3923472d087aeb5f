"""Telling a box that was drawn tightly round the whole animal from one that only points at it.

Where a tight box reaches past what is seen of the animal, something hides the rest. A loose box says no such thing.
"""

import numpy as np

from artic3d.geometry.boxes import OUTWARDS, Box

AT_THE_EDGE = 0.01  # of the photo's longer side. A box that ends there was cut short, and says nothing of its slack
USUAL_SLACK, OWN_SLACK = 0.03, 0.06  # the most that tight boxes have at a usual side, and one at its tightest


def slack(box: Box | None, animal: Box | None, size: tuple[int, int]) -> np.ndarray:
    """How far the box reaches past the animal, in that one's longer sides, at each side of it that tells."""
    if box is None or animal is None:
        return np.empty(0)
    inside = (np.array([0, 0, *size]) - box) * OUTWARDS > AT_THE_EDGE * max(size)
    return (np.subtract(box, animal) * OUTWARDS)[inside] / max(animal[2] - animal[0], animal[3] - animal[1])


def are_tight(slacks: list[np.ndarray]) -> list[bool]:
    """One user draws all boxes alike, so the usual slack tells an occluded animal from a loose box."""
    sides = np.concatenate(slacks)
    usually = len(sides) > 0 and np.median(sides) <= USUAL_SLACK
    return [bool(usually and (len(own) < 2 or own.min() <= OWN_SLACK)) for own in slacks]
