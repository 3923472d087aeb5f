"""Pixel masks from patch features."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.config import PerceptionSettings
from artic3d.geometry.crops import Crop
from artic3d.geometry.distances import depth_in
from artic3d.geometry.pieces import large_pieces
from artic3d.perception.crf import pydensecrf_crf, torch_crf
from artic3d.perception.dino import Embedding
from artic3d.perception.learned import Probe
from artic3d.perception.locate import HALO, patch_logits, training_stride, unit_rows
from artic3d.perception.neighbours import alone, count_heads, without_rivals
from artic3d.perception.readings import Readings, Scene
from artic3d.runtime.devices import choose_device, turn_on
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.workers import shared_map

SUBCELLS = 4  # across a patch: a token also says where in its patch the outline runs
EROSION = 0.4  # each pass of the CRF wears thin parts down, so the second probe gets this much back
RECOGNISED = 0.25  # the anatomy probe has no say on a creature of which it sees less than this share
KEPT_LOGIT = -1.5  # with colour, below which nothing is kept against the CRF: it is plainly the background
SURE, POSSIBLE = 8.0, -2  # logits


@dataclass(frozen=True)
class CloseUp:
    """A crop, of which only the patches near the animal were embedded."""

    crop: Crop
    image: Tensor  # (S, S, 3) uint8
    allowed: Tensor  # (S, S) bool: where the animal may be
    given: Tensor | None  # (S, S) bool: the user's mask
    cover: Tensor  # (S, S) bool: about where something stands in front of the animal
    embedding: Embedding
    padding: tuple[int, int, int, int]  # patches that were left out: left, right, top, bottom
    readings: Readings | None = None  # the anatomy probe's
    scene: Scene | None = None
    others: Tensor | None = None  # (S, S) bool: animals that an earlier look told from the main one

    def spread(self, logits: Tensor) -> Tensor:
        """(S, S) from logits over the embedded patches, at one or more cells a patch."""
        cells = len(logits) // len(self.embedding.saliency)
        whole = F.pad(logits[None, None], [cells * side for side in self.padding], mode="replicate")
        return F.interpolate(whole, len(self.image), mode="bilinear")[0, 0].masked_fill(~self.allowed, -SURE)

    def shares(self, mask: Tensor, cells: int = 1) -> Tensor:
        """(cells ** 2, H, W): how much of each cell of the embedded patches the mask covers."""
        left, right, top, _ = self.padding
        rows, columns = self.embedding.saliency.shape
        shares = F.adaptive_avg_pool2d(mask[None].float(), (left + columns + right) * cells)
        return F.pixel_unshuffle(shares, cells)[:, top : top + rows, left : left + columns]

    def patches(self, mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.embedding.tokens, self.shares(mask)[0]


def segment(views: list[CloseUp], fine: Probe, settings: PerceptionSettings) -> list[Tensor]:
    return list(shared_map(partial(_fine_mask, fine, settings), views, "Masks"))


def _rough_mask(coarse: Probe, settings: PerceptionSettings, view: CloseUp) -> Tensor:
    return _mask(view, patch_logits(view.embedding, coarse) - HALO, settings)


def _fine_mask(fine: Probe, settings: PerceptionSettings, view: CloseUp) -> Tensor:
    cells = fine(_rows(view.embedding)) + EROSION
    cells = F.pixel_shuffle(cells.T.reshape(-1, *view.embedding.saliency.shape), SUBCELLS)[0]
    if not (view.scene and view.readings) or (view.scene.animal > 0)[cells > 0].float().mean() < RECOGNISED:
        return _mask(view, cells, settings)
    if view.given is not None:
        return view.given
    mask = _read_mask(view, view.scene, view.readings, cells, settings)
    return mask if view.others is None else main_body(mask & ~view.others, view.cover)


OWN_PROBE, OWN_LOGIT = 0.6, 2  # the weight of the ensemble's own probe, and its most: to it, any animal is the main one
SURE_LOGIT, THIN_LOGIT = 2, -0.7  # of the anatomy probe, past which colour cannot overrule it: anywhere; on a thin part
CLEAR_LOGIT = -1  # that something stands in front, above which colour may overrule it after all
THIN = 22  # as a divisor of the crop's side
RIVALRY, USUAL_RIVAL = 12, 0.3  # logits for a neighbour's probability, above this quantile of it over the animal


def _read_mask(view: CloseUp, scene: Scene, readings: Readings, cells: Tensor, settings: PerceptionSettings) -> Tensor:
    """By the anatomy probe's logits, and the ensemble's own `cells`."""

    # To the ensemble's own probe a neighbour is the animal too. It is believed if that may be an odd tail instead.
    other = scene.neighbour.sigmoid()
    headless = count_heads(view.spread(scene.animal.maximum(scene.neighbour)) > 0, readings) < 2
    enclosed = max(other[[0, -1]].max(), other[:, [0, -1]].max()) < 0.5
    own = OWN_PROBE * cells.minimum(OWN_LOGIT * (1 + other if headless and enclosed else 1 - 2 * other))

    def mask_of(logits: Tensor) -> Tensor:
        spread = view.spread(logits)
        thick = ndimage.grey_opening((spread > THIN_LOGIT).numpy(), len(spread) // THIN)
        kept = spread > torch.where(torch.tensor(ndimage.binary_dilation(thick)), SURE_LOGIT, THIN_LOGIT)
        kept &= view.spread(scene.hiding) < CLEAR_LOGIT
        return _mask(view, logits + own, settings, kept)

    # The probe is seldom sure of a neighbour. A second head says that there is one, and then its doubt is enough.
    if count_heads(mask := mask_of(scene.animal), readings) > 1:
        usual = other[scene.animal >= scene.animal.max().clamp_max(0)].quantile(USUAL_RIVAL)
        doubtful = mask & ~mask_of(scene.animal - RIVALRY * (other - usual).relu())
        possible = (view.spread(scene.animal) > 0) & ~doubtful | view.cover
        mask = main_body(without_rivals(mask, doubtful, readings), possible)
    hidden = view.cover & (view.spread(scene.whole) > POSSIBLE)
    main = alone(mask, hidden, view.spread(scene.animal).sigmoid(), readings)
    return mask if torch.equal(main, mask) else main_body(main, view.cover)


def _mask(view: CloseUp, cells: Tensor, settings: PerceptionSettings, kept: Tensor | bool = False) -> Tensor:
    if view.given is not None:
        return view.given
    logits = view.spread(cells)
    belief = sharpened(view.image, coloured := with_colour(view.image, logits), settings)
    kept = kept & (coloured > KEPT_LOGIT)
    return main_body(((belief > 0) | kept) & view.allowed, (logits > POSSIBLE) | view.cover)


def sharpened(image: Tensor, logits: Tensor, settings: PerceptionSettings) -> Tensor:
    crf, device = torch_crf if settings.masks.crf == "torch" else pydensecrf_crf, choose_device(settings.device)
    with turn_on(device):
        return crf(image[None].to(device), logits[None].to(device))[0].cpu()


def _rows(embedding: Embedding) -> Tensor:
    return torch.cat([unit_rows(embedding.tokens), unit_rows(embedding.keys)], 1)


COMPONENTS, VARIANCE_FLOOR = 256, 0.3  # whitened inputs need few iterations; the floor keeps faint components faint
PENALTY, ITERATIONS = 2e-3, 30


def learn_fine_probe(views: list[CloseUp], coarse: Probe, settings: PerceptionSettings) -> Probe:
    """From the masks that the coarse probe and the CRF give."""
    from sklearn.decomposition import PCA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    masks = list(shared_map(partial(_rough_mask, coarse, settings), views, "Rough masks"))
    if not any(mask.any() for mask in masks):
        raise Artic3dError("no animal was found in any photo")
    stride = training_stride([view.embedding for view in views])
    inputs = torch.cat([_rows(view.embedding)[::stride] for view in views]).numpy()
    labels = torch.cat(
        [view.shares(mask, SUBCELLS).flatten(1).T[::stride] > 0.5 for view, mask in zip(views, masks)]
    ).numpy()
    pca = PCA(min(COMPONENTS, *inputs.shape), svd_solver="covariance_eigh").fit(inputs)
    whitening = pca.components_.T * (pca.explained_variance_ + VARIANCE_FLOOR * inputs.var(0).mean()) ** -0.5
    # With no hidden layer this is logistic regression for all the subcells at once.
    linear = MLPClassifier(
        (), solver="lbfgs", alpha=PENALTY * len(inputs), max_iter=ITERATIONS, random_state=settings.seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        linear.fit((inputs - pca.mean_) @ whitening, labels)
    weight = whitening @ linear.coefs_[0]
    return Probe.of(weight, linear.intercepts_[0] - pca.mean_ @ weight)


LEVELS, LEVEL_BLUR = 16, 0.6  # of each colour channel
AROUND, RIM = 7, 30  # as divisors of the crop's side: the surroundings that are compared; about one patch
ANIMAL_LOGIT, BACKGROUND_LOGIT = 2, -1  # past which a pixel teaches its colour
ANIMAL_PRIOR, BACKGROUND_PRIOR = 1.5e-3, 3e-4  # a colour that is rare on both, as a hoof's is, is rather the animal's
COLOUR_LOGITS, COLOUR_WEIGHT = (-4, 3), 0.7
RIM_LOGIT = 2  # the most that the probe may claim at the outline


def with_colour(image: Tensor, logits: Tensor) -> Tensor:
    """Add how much commoner each pixel's colour is on this animal than just around it.

    Within a patch of the outline the probe cannot know the side, however sure it is, so there colour can outvote it.
    """
    colour = (image.long() // (256 // LEVELS) * torch.tensor([LEVELS**2, LEVELS, 1])).sum(-1)
    inside = logits.numpy() > 0
    near = torch.tensor(ndimage.maximum_filter(inside, len(image) // AROUND))
    depth = torch.tensor(depth_in(inside), dtype=torch.float32) / (len(image) / RIM)

    def histogram(weights: Tensor) -> Tensor:
        counts = colour.flatten().bincount(weights.flatten(), LEVELS**3).view(LEVELS, LEVELS, LEVELS).numpy()
        return torch.tensor(ndimage.gaussian_filter(counts, LEVEL_BLUR)).flatten() / weights.sum().clamp_min(1)

    animal = histogram((logits > ANIMAL_LOGIT) * depth.clamp_max(1) ** 2)
    around = histogram((near & (logits < BACKGROUND_LOGIT)).float())
    odds = ((animal + ANIMAL_PRIOR) / (around + BACKGROUND_PRIOR)).log().clamp(*COLOUR_LOGITS)[colour]
    return logits.minimum(RIM_LOGIT + RIM_LOGIT * depth**2) + COLOUR_WEIGHT * odds


BRIDGE, DROP, DROP_SPAN = 40, 20, 8  # as divisors of the crop's side: a gap in the body; where a cut-off leg may lie
LARGEST_LEG, SPECK = 0.12, 0.002  # of the body


def main_body(mask: Tensor, possible: Tensor) -> Tensor:
    """Drop specks and other animals, but keep a leg that only grass or a rail cuts off from the body."""
    pixels, size = mask.numpy(), len(mask)
    groups, _ = ndimage.label(ndimage.maximum_filter(pixels, size // BRIDGE) | possible.numpy())
    sizes = np.bincount(groups[pixels], minlength=groups.max() + 1)
    main = groups == sizes.argmax()
    below = groups[ndimage.maximum_filter(np.roll(main & pixels, size // DROP, 0), (size // DROP_SPAN, 3))]
    kept = pixels & (main | np.isin(groups, below[sizes[below] < LARGEST_LEG * sizes.max()]))
    return torch.tensor(large_pieces(kept, SPECK * kept.sum()) > 0)


WIDEST_GAP = 12  # as a divisor of the crop's side


def gaps(mask: Tensor) -> Tensor:
    """What lies between the mask's pieces. An animal is one piece, so something there hides it."""
    pieces, count = ndimage.label(mask.numpy(), np.ones((3, 3)))
    width = len(mask) // WIDEST_GAP
    between = ndimage.maximum_filter(pieces, width) > ndimage.minimum_filter(np.where(pieces, pieces, count), width)
    closed = ndimage.grey_closing(mask.numpy(), (width, 1)) | ndimage.grey_closing(mask.numpy(), (1, width // 2))
    return torch.tensor(closed & ndimage.maximum_filter(between, width // 2)) & ~mask
