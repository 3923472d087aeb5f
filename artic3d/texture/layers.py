"""One photo's detail, as it shows on the texels that earlier photos have left open."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy import float32 as f32
from numpy import ndarray
from torch import Tensor

from artic3d.runtime.compiled import arrays, inlined, serial
from artic3d.texture.atlas import Atlas
from artic3d.texture.cleaning import logarithm

OPAQUE_TRUST = 0.25, 0.75  # between these, a layer goes from clear to opaque
FAINTEST_SHARE = 0.004  # about one level of an 8-bit colour
SHARPNESS = -0.75  # of Keys' cubic, as in torch


@dataclass(frozen=True)
class Layer:
    image: Tensor  # (S, S, 3) uint8
    places: Tensor  # (V, 2)
    base: Tensor  # (V, 3) taken from the image, to leave its detail
    trust: Tensor  # (V,)
    confidence: float
    gain: float = 1.0

    def mirrored(self, twins: Tensor) -> Layer:
        return replace(self, places=self.places[twins], base=self.base[twins], trust=self.trust[twins])

    def shown(self, atlas: Atlas, open_texels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The texels that it reaches, its share of each, and its (U, 3) detail there."""
        values = torch.cat([self.trust[:, None], self.places, self.base], 1)
        image = self.image, logarithm(torch.arange(256))
        used, rows = map(torch.from_numpy, _shown(*arrays(atlas.corners, atlas.weights, open_texels, values, *image)))
        return used, rows[:, 0], self.gain * rows[:, 1:]


@inlined
def _cubic(place: f32, size: int) -> tuple[int, tuple[f32, f32, f32, f32]]:
    """The first of the four pixels round a place from 0 to 1, and their weights."""
    place = min(max(place * f32(size) - f32(0.5), f32(-2)), f32(size + 1))
    t = place - np.floor(place)
    a, s = f32(SHARPNESS), f32(1) - t
    near, far = ((a + f32(2)) * t - a - f32(3)) * t * t + f32(1), ((a + f32(2)) * s - a - f32(3)) * s * s + f32(1)
    return int(np.floor(place)) - 1, (a * t * s * s, near, far, a * s * t * t)


@serial
def _shown(
    corners: ndarray, weights: ndarray, room: ndarray, values: ndarray, image: ndarray, logarithms: ndarray
) -> tuple[ndarray, ndarray]:
    used, rows, count, size = np.empty(len(room), np.int64), np.empty((len(room), 4), f32), 0, len(image)
    low, high, own = OPAQUE_TRUST[0], OPAQUE_TRUST[1], np.empty(values.shape[1], f32)
    for t in range(len(room)):
        if room[t] <= FAINTEST_SHARE:
            continue
        a, b, c = np.uint32(corners[t, 0]), np.uint32(corners[t, 1]), np.uint32(corners[t, 2])
        trust = weights[t, 0] * values[a, 0] + weights[t, 1] * values[b, 0] + weights[t, 2] * values[c, 0]
        if not trust > low:
            continue
        rise = min((trust - low) / (high - low), 1)
        share = rise * rise * (3 - 2 * rise) * room[t]
        if share <= FAINTEST_SHARE:
            continue
        for k in range(1, len(own)):
            own[k] = weights[t, 0] * values[a, k] + weights[t, 1] * values[b, k] + weights[t, 2] * values[c, k]
        (left, across), (top, down) = _cubic(own[1], size), _cubic(own[2], size)
        red, green, blue = -own[3], -own[4], -own[5]
        for j in range(4):
            y = np.uint32(min(max(top + j, 0), size - 1))
            for i in range(4):
                x, weight = np.uint32(min(max(left + i, 0), size - 1)), down[j] * across[i]
                red += weight * logarithms[image[y, x, 0]]
                green += weight * logarithms[image[y, x, 1]]
                blue += weight * logarithms[image[y, x, 2]]
        used[count], rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = t, share, red, green, blue
        count += 1
    return used[:count], rows[:count]
