"""What is not the ensemble's animal, though it stands out: a rider, a perch, or a photo of something else.

Every patch of the animal has a likeness in nearly every other photo. A rider has none in the photos without one.
"""

import math
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.config import PerceptionSettings
from artic3d.geometry.pieces import large_pieces
from artic3d.perception.learned import Exemplars, Probe
from artic3d.perception.locate import patch_logits
from artic3d.perception.masks import CloseUp, main_body, sharpened
from artic3d.runtime.workers import shared_map

EXEMPLARS, SAMPLES = 40, 128  # photos that are asked, and patches of each
FEWEST_EXEMPLARS = 8
RARE = 0.12  # a patch is judged by the exemplar this far up from the least alike
FOREIGN, NATIVE = 0.73, 0.85  # of the usual likeness
LEANING = 1.0  # added to the logit: pixels that are wrongly called an intruder are only unknown
SMALLEST, LARGEST = 0.02, 0.65  # of the mask. A larger intruder is rather a photo of something else
ODD_COLOURS = 0.36  # the share of an intruder that the coat's colours cannot account for
SHRED = 40  # as a divisor of the crop's side
FILLED = 0.9  # the share of a patch that the mask covers, for it to be a sample
NEAREST_PHOTOS = 5
TYPICAL = 0.7  # the quantile of a photo's patches that sets the scale of its likeness to an exemplar
SUREST = 4  # logit, so that the CRF can still move the outline
STRANGE = 0.78  # of the usual likeness between a photo and those most like it, below which it is no exemplar
NEAREST_LOOKS, UNUSUAL = 3, 0.9  # exemplars that a photo is compared with; and a quantile of their own distances
FURTHER, FURTHER_STILL = 1.3, 0.05  # an outlier's distance is that one times the first, plus the second
RARE_VIEW = 0.25  # the distance that a rare view can reach. An ensemble must not lose those: it needs them most


Patches = tuple[Tensor, Tensor]  # a photo's (H, W, C) tokens, and the (H, W) share of each that its mask covers


def learn_outliers(
    views: list[CloseUp], masks: list[Tensor], settings: PerceptionSettings
) -> tuple[Exemplars | None, Probe | None]:
    """What the species looks like, and a probe for intruders."""
    if len(views) < FEWEST_EXEMPLARS:
        return None, None
    patches = [view.patches(mask) for view, mask in zip(views, masks)]
    samples = [_sample(*row) for row in patches]
    similarities = _similarities(samples, _some(samples))
    ours = (similarities > STRANGE * similarities.median()).nonzero()[:, 0].tolist()
    tokens = _some([samples[n] for n in ours])
    exemplars = Exemplars(tokens.mean(1, keepdim=True).half())
    if not settings.masks.intruders:
        return exemplars, None
    taught = [patches[n] for n in ours[:: 1 + len(ours) // (2 * EXEMPLARS)]]
    supports = list(shared_map(partial(_support, tokens), taught, "Intruders"))
    return exemplars, _learn_intruder_probe([grid for grid, _ in taught], supports)


def find_intruders(
    views: list[CloseUp], masks: list[Tensor], probe: Probe | None, settings: PerceptionSettings
) -> list[Tensor]:
    """The part of each mask that is something else."""
    if probe is None:
        return [torch.zeros_like(mask) for mask in masks]
    return list(shared_map(partial(_intruder, probe, settings), list(zip(views, masks)), "Intruders"))


def find_outliers(patches: list[Patches], exemplars: Exemplars | None, added: bool) -> Tensor:
    """(N,) which photos lie further from their likest exemplars than those do from each other.

    The exemplars were taken from these photos, unless they are `added` later.
    """
    if exemplars is None:
        return torch.zeros(len(patches), dtype=torch.bool)

    def distances(looks: Tensor, first: int) -> Tensor:
        likest = (looks @ exemplars.looks.T).sort(descending=True).values
        return 1 - likest[:, first : first + NEAREST_LOOKS].mean(1)

    looks = F.normalize(torch.stack([_sample(*row).mean(0) for row in patches]), dim=1)
    furthest = FURTHER * distances(exemplars.looks, 1).quantile(UNUSUAL) + FURTHER_STILL
    return distances(looks, 0) > furthest if added else distances(looks, 1) > furthest.clamp_min(RARE_VIEW)


def without(view: CloseUp, mask: Tensor, intruder: Tensor) -> Tensor:
    """The mask less the intruder, and less the shreds that this leaves."""
    if not intruder.any():
        return mask
    rest, width = (mask & ~intruder).numpy(), len(mask) // SHRED
    shreds = ~ndimage.grey_opening(rest, width) & ndimage.maximum_filter(intruder.numpy(), 2 * width)
    return main_body(torch.tensor(rest & ~shreds), intruder | view.cover)


def _sample(tokens: Tensor, shares: Tensor) -> Tensor:
    """(SAMPLES, C) unit tokens, evenly from the patches that the mask fills."""
    inside = tokens[shares >= FILLED * shares.max()]
    return F.normalize(inside[torch.linspace(0, len(inside) - 1, SAMPLES).long()].float(), dim=1)


def _some(samples: list[Tensor]) -> Tensor:
    return torch.stack(samples[:: math.ceil(len(samples) / EXEMPLARS)])


def _likeness(tokens: Tensor, exemplars: Tensor) -> Tensor:
    """(P, W): each token's cosine with its best match in each exemplar."""
    return (tokens @ exemplars.flatten(0, 1).T).unflatten(1, (len(exemplars), -1)).amax(2)


def _similarities(samples: list[Tensor], exemplars: Tensor) -> Tensor:
    """Each photo's likeness to the exemplars that are most like it. The first may be the photo itself."""
    likeness = torch.stack([_likeness(tokens, exemplars).mean(0) for tokens in samples])
    return likeness.topk(min(NEAREST_PHOTOS + 1, len(exemplars))).values[:, 1:].mean(1)


def _support(exemplars: Tensor, patches: Patches) -> np.ndarray:
    """(H, W): about even over the animal, lower on an intruder, and NaN off the mask."""
    tokens, shares = patches
    inside = shares >= 0.5 * shares.max()
    likeness = _likeness(F.normalize(tokens[inside].float(), dim=1), exemplars)
    support = (likeness / likeness.quantile(TYPICAL, 0)).quantile(RARE, 1)
    return torch.full(shares.shape, torch.nan).masked_scatter(inside, support).numpy()


VOUCHED = 2.0  # a raised wing or a great antler is rare too, but the anatomy probe gives it this logit or more


def _intruder(probe: Probe, settings: PerceptionSettings, row: tuple[CloseUp, Tensor]) -> Tensor:
    view, mask = row
    logits = view.spread(patch_logits(view.embedding, probe) + LEANING)
    if view.given is not None or not SMALLEST < (mask & (logits > 0)).sum() / mask.sum() < LARGEST:
        return torch.zeros_like(mask)
    suspect = mask & (sharpened(view.image, logits.clamp(-SUREST, SUREST), settings) > 0)
    pieces = large_pieces(suspect.numpy(), SMALLEST * int(mask.sum()))
    large = np.unique(pieces[pieces > 0])

    coat, (tokens, shares) = mask & ~suspect, view.patches(mask)
    scene = F.normalize(tokens[~ndimage.binary_dilation(shares > 0)].float(), dim=1)

    def foreign(piece: Tensor) -> bool:
        """A rump that few photos show has poor support too. But it has the coat's colours, and is no scenery."""
        if view.scene and view.spread(view.scene.animal)[piece].median() > VOUCHED:
            return False
        patches, own = _sample(*view.patches(piece)), _sample(*view.patches(coat))
        scenery = len(scene) and (patches @ scene.T).amax(1).median() > (patches @ own.T).amax(1).median()
        return bool(scenery) or _odd_colours(view.image, piece, coat) > ODD_COLOURS

    return torch.tensor(np.isin(pieces, [n for n in large if foreign(torch.tensor(pieces == n))]))


BLACK, BINS, BIN_BLUR = 8.0, 24, 0.5  # the level added before logs are taken; of each axis of the histogram
LOG_A_BIN = 1.2  # of the three channels' sum: coarse, so that shade changes little
COAT_EXCESS = 2  # how many times commoner than on the coat a colour may be


def _odd_colours(image: Tensor, piece: Tensor, coat: Tensor) -> float:
    """The share of the piece that the coat's colours cannot account for."""
    red, green, blue = (image + BLACK).log().unbind(2)
    hues = torch.stack(
        [BINS / 2 * (red - green + 1), BINS / 2 * (blue - green + 1), (red + green + blue) / LOG_A_BIN], 2
    )

    def histogram(pixels: Tensor) -> np.ndarray:
        counts, _ = np.histogramdd(hues[pixels].clamp(0, BINS - 1).numpy(), BINS, [(-0.5, BINS - 0.5)] * 3)
        return ndimage.gaussian_filter(counts, BIN_BLUR) / max(int(pixels.sum()), 1)

    return float((histogram(piece) - COAT_EXCESS * histogram(coat)).clip(0).sum())


FAR = 6  # patches from a poorly supported area, past which any patch is taken for the animal's
PHOTOS_A_STRIDE = 30  # the animal's patches are thinned, and more so in a large ensemble
FEWEST_FOREIGN, FOREIGN_WEIGHT = 20, 3
TOKENS_A_PENALTY, MOST_ITERATIONS = 30_000, 200


def _learn_intruder_probe(tokens: list[Tensor], supports: list[np.ndarray]) -> Probe | None:
    """A probe for foreign patches. It learns only from broad areas of poor support: a thin tail has little too."""
    from sklearn.linear_model import LogisticRegression

    usual = np.nanmedian(np.concatenate([values.ravel() for values in supports]))
    rows, labels = [], []
    for grid, values in zip(tokens, supports):
        inside, values = np.isfinite(values), np.nan_to_num(values / usual, nan=1)
        poor = ndimage.binary_opening(inside & (ndimage.median_filter(values, 3) < FOREIGN), np.ones((3, 3)))
        poor &= values < NATIVE
        native = inside & ((values > NATIVE) | ~ndimage.binary_dilation(poor, iterations=FAR))
        native &= np.arange(native.size).reshape(native.shape) % (2 + len(tokens) // PHOTOS_A_STRIDE) == 0
        rows += [grid[poor], grid[native]]
        labels += [np.ones(poor.sum()), np.zeros(native.sum())]
    inputs, foreign = F.normalize(torch.cat(rows).float(), dim=1).numpy(), np.concatenate(labels)
    if foreign.sum() < FEWEST_FOREIGN:
        return None
    linear = LogisticRegression(
        alpha=len(inputs) / TOKENS_A_PENALTY, class_weight={0: 1, 1: FOREIGN_WEIGHT}, max_iter=MOST_ITERATIONS
    ).fit(inputs, foreign)
    return Probe.of(linear.coef_[0], linear.intercept_)
