"""The pull of outlines: the animal's, and those of its head, ears and muzzle. Their weights are lengths."""

from functools import cache

import numpy as np
from numpy import float32 as f32
from numpy import ndarray
from scipy import ndimage
from torch import Tensor

from artic3d.detail.pulls import Pulls
from artic3d.detail.sights import Sight
from artic3d.geometry.easing import smoothstep
from artic3d.model.surface import Surface
from artic3d.perception.windows import MARKS
from artic3d.render.shading import resized
from artic3d.render.zbuffer import corner_weights
from artic3d.runtime.compiled import arrays, serial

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
    pixel, pulls, raster = sight.side / len(our_mask), Pulls.none(len(sight.places)), sight.raster
    ours, theirs = (_outline(*arrays(mask, sight.window.known), _stencils()) for mask in (our_mask, their_mask))
    if len(ours) and len(theirs):
        mesh = arrays(raster.fragments.face[0], raster.vertices[0].T, raster.faces)
        _pull_together(ours, theirs, pixel, reach, *mesh, *arrays(pulls.stiffness, pulls.force))
    return pulls


@cache
def _stencils() -> ndarray:
    """(3, s, s) that give a mask's blur at one pixel, and the slopes of that across and down."""
    point = np.pad([[1.0]], round(4 * BLUR) + 1)
    soft = ndimage.gaussian_filter(point, BLUR, mode="constant")
    return np.stack([soft, *(-slope for slope in np.gradient(soft)[::-1])]).astype(f32)


CLEAR = 2  # steps from an outline's pixel, within which all must be known


@serial
def _outline(mask: ndarray, known: ndarray, stencils: ndarray) -> ndarray:
    """(P, 6) for a mask's outermost pixels: the x and y of each, of the edge beside it, and of the way out."""
    last, radius, rows, count = len(mask) - 1, stencils.shape[1] // 2, np.empty((mask.size, 6)), 0
    for y in range(CLEAR, last + 1 - CLEAR):
        for x in range(CLEAR, last + 1 - CLEAR):
            if not mask[y, x] or (mask[y - 1, x] & mask[y + 1, x] & mask[y, x - 1] & mask[y, x + 1]):
                continue
            clear = True
            for down in range(-CLEAR, CLEAR + 1):
                for across in range(abs(down) - CLEAR, CLEAR + 1 - abs(down)):
                    clear &= known[y + down, x + across]
            if not clear:
                continue
            soft = dx = dy = f32(0)
            for j in range(stencils.shape[1]):
                line = mask[min(max(y + j - radius, 0), last)]
                for i in range(stencils.shape[2]):
                    on = f32(line[min(max(x + i - radius, 0), last)])
                    soft, dx, dy = (
                        soft + on * stencils[0, j, i],
                        dx + on * stencils[1, j, i],
                        dy + on * stencils[2, j, i],
                    )
            slope = np.hypot(dx, dy)
            nx, ny = -dx / max(slope, 1e-6), -dy / max(slope, 1e-6)
            depth = min(max(float(soft - 0.5) / max(float(slope), FLATTEST), 0), 1)
            rows[count] = float(x), float(y), x + nx * depth, y + ny * depth, nx, ny
            count += 1
    return rows[:count]


@serial
def _nearest(sought: ndarray, among: ndarray) -> ndarray:
    """With the index under the squared distance, one minimum finds both."""
    xs, ys, found = among[:, 0].astype(np.int64), among[:, 1].astype(np.int64), np.empty(len(sought), np.int64)
    for n in range(len(sought)):
        x, y, least = int(sought[n, 0]), int(sought[n, 1]), 2**62
        for k in range(len(xs)):
            least = min(least, ((xs[k] - x) ** 2 + (ys[k] - y) ** 2) << 32 | k)
        found[n] = least % 2**32
    return found


@serial
def _pull_together(
    ours: ndarray,
    theirs: ndarray,
    pixel: float,
    reach: float,
    face: ndarray,
    pixels: ndarray,
    faces: ndarray,
    stiffness: ndarray,
    force: ndarray,
) -> None:
    firsts = np.concatenate((np.arange(len(ours)), _nearest(theirs, ours)))
    seconds = np.concatenate((_nearest(ours, theirs), np.arange(len(theirs))))
    for a, b in zip(firsts, seconds):
        x, y, nx, ny = ours[a, 0], ours[a, 1], theirs[b, 4], theirs[b, 5]
        dx, dy = pixel * (theirs[b, 2] - ours[a, 2]), pixel * (theirs[b, 3] - ours[a, 3])
        weight = max(nx * ours[a, 4] + ny * ours[a, 5], 0) ** 2 / (1 + (dx * dx + dy * dy) / reach**2) * pixel / 2
        corners = faces[face[int(y), int(x)]]
        shares = corner_weights(pixels, corners[0], corners[1], corners[2], f32(x + 0.5), f32(y + 0.5))
        for k, v in enumerate(corners):
            share = weight * min(max(shares[k], 0), 1)
            for i, along in enumerate((nx, ny)):
                force[v, i] += share * along * (dx * nx + dy * ny)
                stiffness[v, i, 0] += share * along * nx
                stiffness[v, i, 1] += share * along * ny
