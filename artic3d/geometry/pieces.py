"""The connected pieces of a mask."""

import numpy as np
from scipy import ndimage


def large_pieces(mask: np.ndarray, pixels: float = 0, share: float = 0, corners: bool = True) -> np.ndarray:
    """A number for each piece that has more than so many pixels, and than this share of the largest; 0 elsewhere.

    `corners` says whether pixels that touch at one are joined.
    """
    pieces, _ = ndimage.label(mask, np.ones((3, 3)) if corners else None)
    sizes = np.bincount(pieces.ravel())
    return pieces * (sizes > max(pixels, share * sizes[1:].max(initial=0)))[pieces]
