"""Leaving a second animal out of the main one's mask."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from skimage.segmentation import watershed
from torch import Tensor

from artic3d.geometry.distances import depth_in
from artic3d.geometry.pieces import large_pieces
from artic3d.model.body_plans import MARK_PARTS, PARTS, PLANS
from artic3d.perception.readings import Readings

CORE = 0.5  # of the mask's greatest thickness: where it is thicker than this, it has a core
TORSO = 0.45  # a core is a torso if this share of it is
OWN_TORSO = 0.9  # the probability from which a second one, with no head, is the main animal's own rump
LEAST_REAR = 0.03  # of what is left. With no hindquarters or no head, it is half an animal with a thin waist
REAR_PARTS = [part for limb in ("hind_leg", "tail") for part in range(PARTS[limb].start, PARTS[limb].stop)]
TRUNK_PARTS = [*range(PARTS["spine"].stop), MARK_PARTS["folded_wing"]]
HEAD_PARTS = [*range(PARTS["head"].start, PARTS["head"].stop), MARK_PARTS["eye"], MARK_PARTS["nose"]]
APART, BAR = 40, 12  # as divisors of the crop's side: a gap between animals; the widest cover across a head
THING = 5  # pixels: a thinner cover is the probe's doubt about an outline
SURE_PIECE = 0.7  # a squared probability, which a loose piece above the animal needs; a rider's helmet has less
SMALLEST_HEAD = 0.15  # of the largest


def _probability(readings: Readings, parts: list[int], size: int) -> Tensor:
    return F.interpolate(readings.parts[..., parts].sum(3)[None] / 255, size, mode="bilinear")[0, 0]


def find_heads(mask: Tensor, readings: Readings, cover: Tensor | None = None) -> np.ndarray:
    """(S, S) a number for each head in the mask, and 0 elsewhere. A thin cover does not make two of one."""
    heads = (mask & (_probability(readings, HEAD_PARTS, len(mask)) > 0.5)).numpy()
    bridges = cover is not None and ndimage.grey_dilation(ndimage.grey_opening(cover.numpy(), THING), THING)
    joined = heads | bridges & ndimage.grey_closing(heads, len(mask) // BAR)
    return heads * large_pieces(joined, share=SMALLEST_HEAD, corners=False)


def count_heads(mask: Tensor, readings: Readings) -> int:
    return int(np.count_nonzero(np.unique(find_heads(mask, readings))))


def without_rivals(mask: Tensor, doubtful: Tensor, readings: Readings) -> Tensor:
    """Without what is doubtful, if that takes some of the heads and leaves another."""
    heads = find_heads(mask, readings)
    theirs = ndimage.mean(doubtful.numpy(), heads, np.unique(heads[heads > 0])) > 0.5
    return mask & ~doubtful if theirs.any() and not theirs.all() else mask


def alone(mask: Tensor, hidden: Tensor, shows: Tensor, readings: Readings) -> Tensor:
    """Without what hangs on a second torso, or lies apart with a head of its own.

    What is `hidden` joins the pieces of one torso. The main one is the largest, by the probability that it `shows`.
    """
    pixels, sureness = mask.numpy(), shows.numpy() ** 2
    solid = ndimage.binary_fill_holes(pixels | hidden.numpy())

    depth, trunk = depth_in(solid), _probability(readings, TRUNK_PARTS, len(mask)).numpy()
    cores, count = ndimage.label(depth > CORE * depth_in(pixels).max())
    torsos = [n for n in range(1, count + 1) if (trunk * pixels)[cores == n].mean() > TORSO]
    if len(torsos) > 1 and readings.plans[0].argmax() != list(PLANS).index("hexapod"):  # an insect has a waist
        owner = watershed(-depth * sureness, cores * np.isin(cores, torsos), mask=solid)
        torsos.pop(ndimage.sum(sureness * pixels, owner, torsos).argmax())
        one = mask & ~torch.tensor(np.isin(owner, torsos))
        heads, its_heads = count_heads(mask, readings), count_heads(one, readings)
        has_rear = _probability(readings, REAR_PARTS, len(mask))[one].mean() > LEAST_REAR
        is_other = its_heads < heads or shows[mask & ~one].median() < OWN_TORSO
        mask = one if has_rear and is_other and (its_heads or not heads) else mask
    return _without_loose_pieces(mask, sureness, readings)


def _without_loose_pieces(mask: Tensor, sureness: np.ndarray, readings: Readings) -> Tensor:
    pieces, count = ndimage.label(ndimage.maximum_filter(mask.numpy(), len(mask) // APART))
    pieces, numbers = pieces * mask.numpy(), np.arange(1, count + 1)
    if count < 2:
        return mask
    main = ndimage.sum(sureness, pieces, numbers).argmax()
    rows = np.array(ndimage.center_of_mass(pieces, pieces, numbers))[:, 0]
    headed = np.isin(numbers, pieces[find_heads(mask, readings) > 0])
    doubtful = (rows < rows[main]) & (ndimage.mean(sureness, pieces, numbers) < SURE_PIECE)
    others = (doubtful | (headed & headed[main])) & (numbers != numbers[main])
    return mask & ~torch.tensor(np.isin(pieces, numbers[others]))
