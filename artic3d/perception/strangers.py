"""What is not the ensemble's animal, though it stands out: a rider, a perch, or a photo of something else.

Every patch of the animal has a likeness in nearly every other photo. A rider has none in the photos without one.
"""

import math
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from artic3d.config import Settings
from artic3d.perception.locate import probe
from artic3d.perception.masks import CloseUp, main_body, sharpened
from artic3d.runtime.workers import shared_map

WITNESSES, SAMPLES = 40, 128  # photos that are asked, and patches of each
FEWEST_WITNESSES = 8
RARE = 0.12  # a patch is judged by the witness this far up from the least alike
FOREIGN, NATIVE = 0.73, 0.85  # of the usual likeness
LEANING = 1.0  # added to the logit: pixels that are wrongly called an intruder are only unknown
SMALLEST, LARGEST = 0.02, 0.65  # of the mask. A larger intruder is rather a photo of something else
ODD_COLOURS = 0.36
STRANGE = 0.78  # of the usual likeness between a photo and those most like it


Patches = tuple[Tensor, Tensor]  # a photo's (H, W, C) tokens, and the (H, W) share of each that its mask covers


def find_intruders(
    views: list[CloseUp], masks: list[Tensor], learned: dict[str, Tensor], settings: Settings
) -> list[Tensor]:
    """The part of each mask that is something else. What `learned` lacks for that is added to it."""
    if "witnesses" not in learned and len(views) >= FEWEST_WITNESSES:
        patches = [view.patches(mask) for view, mask in zip(views, masks)]
        samples = [_sample(*row) for row in patches]
        kinships = _kinships(samples, _some(samples))
        ours = (kinships > STRANGE * kinships.median()).nonzero()[:, 0].tolist()
        witnesses = _some([samples[n] for n in ours])
        learned |= {"witnesses": witnesses.half(), "kinship": kinships.median()}
        if settings.masks.intruders:
            taught = [patches[n] for n in ours[:: 1 + len(ours) // (2 * WITNESSES)]]
            supports = list(shared_map(partial(_support, witnesses), taught, "Intruders"))
            learned |= _learn_foreign([tokens for tokens, _ in taught], supports)
    if "foreign_weight" not in learned:
        return [torch.zeros_like(mask) for mask in masks]
    return list(shared_map(partial(_intruder, learned, settings), list(zip(views, masks)), "Intruders"))


def find_strangers(patches: list[Patches], learned: dict[str, Tensor]) -> Tensor:
    """(N,) which photos show something else than the others do."""
    if "witnesses" not in learned:
        return torch.zeros(len(patches), dtype=torch.bool)
    return _kinships([_sample(*row) for row in patches], learned["witnesses"].float()) < STRANGE * learned["kinship"]


def without(view: CloseUp, mask: Tensor, intruder: Tensor) -> Tensor:
    """The mask less the intruder, and less the shreds that this leaves."""
    if not intruder.any():
        return mask
    rest, width = (mask & ~intruder).numpy(), len(mask) // 40
    shreds = ~ndimage.grey_opening(rest, width) & ndimage.maximum_filter(intruder.numpy(), 2 * width)
    return main_body(torch.tensor(rest & ~shreds), intruder | view.cover)


def _sample(tokens: Tensor, shares: Tensor) -> Tensor:
    """(SAMPLES, C) unit tokens, evenly from the patches that the mask fills."""
    inside = tokens[shares >= 0.9 * shares.max()]
    return F.normalize(inside[torch.linspace(0, len(inside) - 1, SAMPLES).long()].float(), dim=1)


def _some(samples: list[Tensor]) -> Tensor:
    return torch.stack(samples[:: math.ceil(len(samples) / WITNESSES)])


def _likeness(tokens: Tensor, witnesses: Tensor) -> Tensor:
    """(P, W): each token's cosine with its best match in each witness."""
    return (tokens @ witnesses.flatten(0, 1).T).unflatten(1, (len(witnesses), -1)).amax(2)


def _kinships(samples: list[Tensor], witnesses: Tensor) -> Tensor:
    """Each photo's likeness to the witnesses that are most like it. The first may be the photo itself."""
    likeness = torch.stack([_likeness(tokens, witnesses).mean(0) for tokens in samples])
    return likeness.topk(min(6, len(witnesses))).values[:, 1:].mean(1)


def _support(witnesses: Tensor, patches: Patches) -> np.ndarray:
    """(H, W): about even over the animal, lower on an intruder, and NaN off the mask."""
    tokens, shares = patches
    inside = shares >= 0.5 * shares.max()
    likeness = _likeness(F.normalize(tokens[inside].float(), dim=1), witnesses)
    support = (likeness / likeness.quantile(0.7, 0)).quantile(RARE, 1)
    return torch.full(shares.shape, torch.nan).masked_scatter(inside, support).numpy()


def _intruder(learned: dict[str, Tensor], settings: Settings, row: tuple[CloseUp, Tensor]) -> Tensor:
    view, mask = row
    logits = view.spread(probe(view.embedding, learned, "foreign") + LEANING)
    if view.given is not None or not SMALLEST < (mask & (logits > 0)).sum() / mask.sum() < LARGEST:
        return torch.zeros_like(mask)
    suspect = mask & (sharpened(view.image, logits.clamp(-4, 4), settings) > 0)
    pieces, _ = ndimage.label(suspect.numpy())
    large = np.flatnonzero(np.bincount(pieces.ravel())[1:] > SMALLEST * int(mask.sum())) + 1

    coat, (tokens, shares) = mask & ~suspect, view.patches(mask)
    scene = F.normalize(tokens[~ndimage.binary_dilation(shares > 0)].float(), dim=1)

    def foreign(piece: Tensor) -> bool:
        """A rump that few photos show has poor support too. But it has the coat's colours, and is no scenery."""
        patches, own = _sample(*view.patches(piece)), _sample(*view.patches(coat))
        scenery = len(scene) and (patches @ scene.T).amax(1).median() > (patches @ own.T).amax(1).median()
        return bool(scenery) or _odd_colours(view.image, piece, coat) > ODD_COLOURS

    return torch.tensor(np.isin(pieces, [n for n in large if foreign(torch.tensor(pieces == n))]))


def _odd_colours(image: Tensor, piece: Tensor, coat: Tensor) -> float:
    """The share of the piece that the coat's colours cannot account for."""
    red, green, blue = (image + 8.0).log().unbind(2)
    hues = torch.stack([12 * (red - green + 1), 12 * (blue - green + 1), (red + green + blue) / 1.2], 2)

    def histogram(pixels: Tensor) -> np.ndarray:
        counts, _ = np.histogramdd(hues[pixels].clamp(0, 23).numpy(), 24, [(-0.5, 23.5)] * 3)
        return ndimage.gaussian_filter(counts, 0.5) / max(int(pixels.sum()), 1)

    return float((histogram(piece) - 2 * histogram(coat)).clip(0).sum())


def _learn_foreign(tokens: list[Tensor], supports: list[np.ndarray]) -> dict[str, Tensor]:
    """A probe for foreign patches. It learns only from broad areas of poor support: a thin tail has little too."""
    usual = np.nanmedian(np.concatenate([values.ravel() for values in supports]))
    rows, labels = [], []
    for grid, values in zip(tokens, supports):
        inside, values = np.isfinite(values), np.nan_to_num(values / usual, nan=1)
        poor = ndimage.binary_opening(inside & (ndimage.median_filter(values, 3) < FOREIGN), np.ones((3, 3)))
        poor &= values < NATIVE
        native = inside & ((values > NATIVE) | ~ndimage.binary_dilation(poor, iterations=6))
        native &= np.arange(native.size).reshape(native.shape) % (2 + len(tokens) // 30) == 0
        rows += [grid[poor], grid[native]]
        labels += [np.ones(poor.sum()), np.zeros(native.sum())]
    inputs, foreign = F.normalize(torch.cat(rows).float(), dim=1).numpy(), np.concatenate(labels)
    if foreign.sum() < 20:
        return {}
    linear = LogisticRegression(alpha=len(inputs) / 30_000, class_weight={0: 1, 1: 3}, max_iter=200).fit(
        inputs, foreign
    )
    return {
        "foreign_weight": torch.tensor(linear.coef_[0]).float(),
        "foreign_bias": torch.tensor(linear.intercept_).float(),
    }
