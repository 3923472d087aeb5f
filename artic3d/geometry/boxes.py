"""Upright boxes in a photo."""

import numpy as np

type Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels of the upright photo

OUTWARDS = np.array([-1, -1, 1, 1])


def overlap(box: Box, other: Box) -> Box:
    return max(box[0], other[0]), max(box[1], other[1]), min(box[2], other[2]), min(box[3], other[3])
