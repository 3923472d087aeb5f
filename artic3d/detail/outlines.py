"""The pull of outlines: the animal's, and those of its head, ears and muzzle. Their weights are lengths."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor

from artic3d.detail.pulls import Pulls
from artic3d.detail.sights import Sight
from artic3d.geometry.easing import smoothstep
from artic3d.model.surface import Surface
from artic3d.perception.windows import MARKS
from artic3d.render.shading import resized

REACH, PART_REACH = 0.025, 0.06  # in the model's units: a gap this wide counts half, as it may be another limb's
RIM = 0.3, 0.8  # cosines to the camera, between which a part's edge goes from a contour to a mere line on the skin
BLUR = 1.2  # pixels
FLATTEST = 0.1  # of a blurred mask's slope, where a thin piece has none


def outline_pulls(sight: Sight) -> Pulls:
    return _between(sight, sight.raster.fragments.face[0] >= 0, sight.window.mask, REACH)


def part_pulls(sight: Sight, surface: Surface, bones: list[int], marks: list[str], spreading: int) -> Pulls:
    """Of these bones' skin, towards where the anatomy probe reads those marks. Unspread, they would cut a crease."""
    face, window = sight.raster.fragments.face[0], sight.window
    if window.marks is None or not bones:
        return Pulls.none(len(surface))
    ours = (surface.weight_table[bones].sum(0)[surface.faces].mean(1) > 0.5)[face] & (face >= 0)
    read = window.marks[..., [list(MARKS).index(mark) for mark in marks]].sum(2, keepdim=True) / 255
    pulls = _between(sight, ours, (resized(read, len(face))[..., 0] > 0.5) & window.mask, PART_REACH)
    return pulls.spread(surface, 1 - smoothstep(-sight.normals[:, 2], *RIM), spreading)


def _between(sight: Sight, our_mask: Tensor, their_mask: Tensor, reach: float) -> Pulls:
    """Each pixel of either outline is paired with the nearest of the other, and counts if that faces the same way."""
    pixel, count = sight.side / len(our_mask), len(sight.places)
    known = ndimage.binary_erosion(sight.window.known.numpy(), iterations=2)
    ours, theirs = (_Outline(mask.numpy(), known) for mask in (our_mask, their_mask))
    if not len(ours.cells) or not len(theirs.cells):
        return Pulls.none(count)
    a = np.concatenate([np.arange(len(ours.cells)), KDTree(ours.cells).query(theirs.cells)[1]])
    b = np.concatenate([KDTree(theirs.cells).query(ours.cells)[1], np.arange(len(theirs.cells))])
    gaps, across = (theirs.points[b] - ours.points[a]) * pixel, theirs.normals[b]
    weights = (across * ours.normals[a]).sum(1).relu() ** 2 / (1 + gaps.square().sum(1) / reach**2) * pixel / 2
    y, x = torch.tensor(ours.cells[a]).T
    face, shares = sight.raster.barycentric(0 * y, y, x)
    slopes, misses = (t.repeat_interleave(3, 0) for t in (across[:, None], (gaps * across).sum(1, keepdim=True)))
    shares = shares.nan_to_num().clamp(0, 1) * weights[:, None]
    return Pulls.at(count, sight.raster.faces[face].flatten(), slopes, misses, shares.flatten())


class _Outline:
    """A mask's outermost pixels: their rows and columns, and the edge's x, y and outward direction beside each."""

    def __init__(self, mask: np.ndarray, known: np.ndarray) -> None:
        self.cells = np.argwhere(mask & ~ndimage.binary_erosion(mask, border_value=1) & known)
        soft = ndimage.gaussian_filter(mask.astype(np.float32), BLUR)
        slopes = torch.tensor(np.stack([slope[*self.cells.T] for slope in np.gradient(soft)[::-1]], 1))
        depths = torch.tensor(soft[*self.cells.T] - 0.5) / slopes.norm(dim=1).clamp_min(FLATTEST)
        self.normals = -F.normalize(slopes, dim=1)
        self.points = torch.tensor(self.cells[:, ::-1].astype(np.float32)) + self.normals * depths.clamp(0, 1)[:, None]
