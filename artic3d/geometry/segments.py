"""Points against line segments."""

import numpy as np


def nearest_on_segment(points: np.ndarray, starts: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of the way along each segment that is nearest to its point, and the offset from there to the point.

    All three are (..., 3), and broadcast. A segment runs from its start to its start plus its vector.
    """
    offsets = points - starts
    share = ((offsets * vectors).sum(-1) / (vectors**2).sum(-1)).clip(0, 1)
    return share, offsets - share[..., None] * vectors
