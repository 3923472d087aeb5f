"""Where an outline is not the animal's own, because something in front cuts it off."""

import numpy as np
from scipy import ndimage

from artic3d.geometry.distances import depth_in
from artic3d.geometry.pieces import large_pieces

RIM, BESIDE = 0.02, 0.028  # of the crop's side: the probe is in doubt along any outline; a thing must be this near


def beyond_cuts(mask: np.ndarray, hiding: np.ndarray, shortest: float) -> np.ndarray:
    """(S, S): all that is nearer to a cut than to the rest of the outline. The animal may go on anywhere there.

    A cut has at least this share of the crop's side.
    """
    distances, (rows, columns) = ndimage.distance_transform_edt(~mask, return_indices=True)
    if not (things := hiding & (distances > RIM * len(mask))).any():
        return things
    outline = mask & ~ndimage.binary_erosion(mask, border_value=1)
    cuts = outline & (depth_in(~things) < BESIDE * len(mask))
    return (large_pieces(cuts, shortest * len(mask)) > 0)[rows, columns] & ~mask
