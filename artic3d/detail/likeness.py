"""What the photos agree that each vertex of a region looks like, and the pull towards where one photo shows that."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.detail.pulls import Pulls
from artic3d.detail.sights import Sight
from artic3d.perception.describe import inside_cells
from artic3d.perception.windows import MARKS, Window
from artic3d.render.shading import resized, sample
from artic3d.texture.cleaning import logarithm

DIMENSIONS, WHITENING, OWN_MEAN = 32, 0.25, 0.8  # the last is the share of each animal's mean token that is removed
MARK_GAINS = {"eye": 1.2, "nose": 0.8, "ear": 0.4}  # against a token's length of 1
SHADE_BLURS = 0.008, 0.04  # of the window: the band of detail that is compared
FLAT = 0.1  # added to that band's contrast


def token_basis(windows: list[Window]) -> Tensor:
    """(1 + DIMENSIONS, D): the mean token on the animals, and then the principal directions from it."""
    rows = [_tokens(window) for window in windows]
    mean = torch.stack([tokens.mean(0) for tokens in rows]).mean(0)
    centred = torch.cat([tokens - torch.lerp(mean, tokens.mean(0), OWN_MEAN) for tokens in rows])
    variances, directions = (t.flip(-1)[..., :DIMENSIONS] for t in torch.linalg.eigh(centred.T @ centred))
    return torch.cat([mean[None], (directions / (variances.relu() + 1e-6) ** (WHITENING / 2)).T])


def _tokens(window: Window) -> Tensor:
    assert window.tokens is not None
    return window.tokens[inside_cells(window.mask[None], len(window.tokens))[0]].float()


def layers_of(window: Window, basis: Tensor) -> list[Tensor]:
    """(H, W, C) maps, from coarse to fine: tokens, the probe's marks, and the photo's light and dark."""
    assert window.tokens is not None and window.image is not None
    tokens = (window.tokens - torch.lerp(basis[0], _tokens(window).mean(0), OWN_MEAN)) @ basis[1:].T
    marks = torch.zeros(1, 1, len(MARKS)) if window.marks is None else window.marks / 255
    marks = torch.stack([marks[..., list(MARKS).index(mark)] * gain for mark, gain in MARK_GAINS.items()], 2)
    mask, grey = window.mask.float().numpy(), logarithm(window.image.float().mean(2)).numpy()
    fine, broad = (
        ndimage.gaussian_filter(grey * mask, sigma) / (ndimage.gaussian_filter(mask, sigma) + 1e-6)
        for sigma in (blur * len(mask) for blur in SHADE_BLURS)
    )
    shade = torch.tensor((fine - broad) * mask)
    contrast = (shade.square().sum() / (mask.sum() + 1)).sqrt() + FLAT
    return [F.normalize(tokens, dim=2), marks, resized((shade / contrast)[..., None], len(mask) // 2)]


def _looks_at(layers: list[Tensor], places: Tensor) -> Tensor:
    return torch.cat([sample(layer, places) for layer in layers], 1)


SUPPORT = 0.3  # the weight of one photo that shows a vertex well


@dataclass(frozen=True)
class Likeness:
    """Sums over photos, and over both sides, at a region's P vertices."""

    sums: Tensor  # (P, C + 2): the weighted looks, of which the shade is last; the squared shade; the weights

    @staticmethod
    def in_photo(sight: Sight, layers: list[Tensor], vertices: Tensor, twins: Tensor) -> Likeness:
        """`twins` are the rows of the vertices' mirror images."""
        looks = _looks_at(layers, sight.places[vertices])
        sums = F.pad(torch.cat([looks, looks[:, -1:].square()], 1), (0, 1), value=1) * sight.seen[vertices, None]
        return Likeness(sums + sums[twins])

    @property
    def mean(self) -> Tensor:
        return self.sums[:, :-2] / (self.sums[:, -1:] + 1e-6)

    @property
    def support(self) -> Tensor:
        """(P,) from 0, where no photo shows the vertex, towards 1."""
        return self.sums[:, -1] / (self.sums[:, -1] + SUPPORT)

    @property
    def agreement(self) -> Tensor:
        """(P,) from 0 to 1: how much of the photos' light and dark is the same in all, as an eye's is."""
        return (self.sums[:, -3].square() / (self.sums[:, -2] * (self.sums[:, -1] + 1) + 1e-6)).sqrt()

    def mismatch(self, others: Likeness) -> float:
        """One less the mean cosine between one photo's tokens and the others'."""
        cosines = F.cosine_similarity(self.mean[:, :DIMENSIONS], others.mean[:, :DIMENSIONS])
        return float(1 - cosines @ self.sums[:, -1] / (self.sums[:, -1].sum() + 1e-6))


STEP = 0.5  # of a layer's cell, to either side, over which its slope is taken
TOKEN_SLOPE = 0.4  # the usual change from one token to the next
SHADE_GAIN, MISS = 0.08, 0.8  # against a token's length: of the shade; and a difference that counts half


def nearby_pulls(sight: Sight, layers: list[Tensor], others: Likeness, vertices: Tensor, areas: Tensor) -> Pulls:
    """Down the slope of the difference from the others' looks, as in Lucas and Kanade's flow. Weights are areas."""
    shown = sight.seen[vertices] > 0
    places, wanted, vertices = sight.places[vertices[shown]], others.mean[shown], vertices[shown]
    wanted[:, :DIMENSIONS] = F.normalize(wanted[:, :DIMENSIONS], dim=1)

    def slope(layer: Tensor, axis: Tensor) -> Tensor:
        step = STEP / len(layer)
        return (sample(layer, places + step * axis) - sample(layer, places - step * axis)) / (2 * step * sight.side)

    slopes = torch.stack([torch.cat([slope(layer, axis) for layer in layers], 1) for axis in torch.eye(2)], 2)
    misses, gain = wanted - _looks_at(layers, places), SHADE_GAIN * others.agreement[shown]
    misses[:, -1] *= gain
    slopes[:, -1] *= gain[:, None]
    weights = sight.seen[vertices] * others.support[shown] * areas[vertices] / (1 + misses.square().sum(1) / MISS**2)
    usual = TOKEN_SLOPE * len(layers[0]) / sight.side
    return Pulls.at(len(sight.places), vertices, slopes, misses, weights / usual**2)


SOUGHT = 400  # of a region's vertices
SHARPNESS, LOCALITY = 20, 1.2  # of the choice among tokens; and the cost of a squared window's side, against a cosine
MATCH_REACH = 0.15  # of the window: a match this far away counts half


def distant_pulls(sight: Sight, layers: list[Tensor], others: Likeness, vertices: Tensor, areas: Tensor) -> Pulls:
    """Towards the tokens that are most like the others', wherever in the window they lie. Weights are areas."""
    grid, stride = len(layers[0]), -(-len(vertices) // SOUGHT)
    shown = (sight.seen[vertices] > 0).nonzero()[::stride, 0]
    centres = (inside_cells(sight.window.mask[None], grid)[0].nonzero().flip(1) + 0.5) / grid
    theirs, ours = (F.normalize(looks[:, :-1], dim=1) for looks in (_looks_at(layers, centres), others.mean[shown]))
    offsets = centres - sight.places[vertices[shown], None]
    shares = (SHARPNESS * (ours @ theirs.T - LOCALITY * offsets.square().sum(2))).clamp_min(-30).softmax(1)[..., None]
    shifts = (shares * offsets).sum(1)
    spread = (shares * offsets.square()).sum((1, 2)) - shifts.square().sum(1)
    weights = sight.seen[vertices[shown]] * others.support[shown] * stride * areas[vertices[shown]]
    weights = weights / (1 + spread * grid**2 / 2) / (1 + shifts.square().sum(1) / MATCH_REACH**2)
    slopes = torch.eye(2).expand(len(shown), 2, 2)
    return Pulls.at(len(sight.places), vertices[shown], slopes, shifts * sight.side, weights)
