"""Pixel masks from patch features."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from torch import Tensor

from artic3d.config import Settings
from artic3d.geometry.crops import Crop
from artic3d.perception.crf import pydensecrf_crf, torch_crf
from artic3d.perception.dino import Embedding
from artic3d.perception.locate import HALO, probe, training_stride, unit_rows
from artic3d.runtime.devices import choose_device
from artic3d.runtime.workers import shared_map

SUBCELLS = 4  # across a patch: a token also says where in its patch the outline runs
EROSION = 0.4  # each pass of the CRF wears thin parts down, so the second probe gets this much back
SURE = 8.0
COLOUR_WEIGHT = 0.7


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


def segment(views: list[CloseUp], learned: dict[str, Tensor], settings: Settings) -> list[Tensor]:
    """Probe and CRF; then learn a finer probe from those masks, which is added to `learned`, and CRF again."""
    if "finer_weight" not in learned:
        masks = list(shared_map(partial(_mask, learned, settings), views, "Rough masks"))
        if not any(mask.any() for mask in masks):
            return masks
        learned |= _learn_finer_probe(views, masks, settings.seed)
    return list(shared_map(partial(_mask, learned, settings), views, "Masks"))


def _mask(learned: dict[str, Tensor], settings: Settings, view: CloseUp) -> Tensor:
    if view.given is not None:
        return view.given
    if "finer_weight" in learned:
        cells = _rows(view.embedding) @ learned["finer_weight"] + learned["finer_bias"] + EROSION
        logits = view.spread(F.pixel_shuffle(cells.T.reshape(-1, *view.embedding.saliency.shape), SUBCELLS)[0])
    else:
        logits = view.spread(probe(view.embedding, learned) - HALO)
    belief = sharpened(view.image, with_colour(view.image, logits), settings)
    return main_body((belief > 0) & view.allowed, (logits > -2) | view.cover)


def sharpened(image: Tensor, logits: Tensor, settings: Settings) -> Tensor:
    crf, device = torch_crf if settings.masks.crf == "torch" else pydensecrf_crf, choose_device(settings.device)
    return crf(image[None].to(device), logits[None].to(device))[0].cpu()


def _rows(embedding: Embedding) -> Tensor:
    return torch.cat([unit_rows(embedding.tokens), unit_rows(embedding.keys)], 1)


def _learn_finer_probe(views: list[CloseUp], masks: list[Tensor], seed: int) -> dict[str, Tensor]:
    stride = training_stride([view.embedding for view in views])
    inputs = torch.cat([_rows(view.embedding)[::stride] for view in views]).numpy()
    labels = torch.cat(
        [view.shares(mask, SUBCELLS).flatten(1).T[::stride] > 0.5 for view, mask in zip(views, masks)]
    ).numpy()
    pca = PCA(min(256, *inputs.shape), svd_solver="covariance_eigh").fit(inputs)
    whitening = pca.components_.T * (pca.explained_variance_ + 0.3 * inputs.var(0).mean()) ** -0.5
    # With no hidden layer this is logistic regression for all the subcells at once.
    linear = MLPClassifier((), solver="lbfgs", alpha=2e-3 * len(inputs), max_iter=30, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        linear.fit((inputs - pca.mean_) @ whitening, labels)
    weight = whitening @ linear.coefs_[0]
    return {
        "finer_weight": torch.tensor(weight).float(),
        "finer_bias": torch.tensor(linear.intercepts_[0] - pca.mean_ @ weight).float(),
    }


def with_colour(image: Tensor, logits: Tensor) -> Tensor:
    """Add how much commoner each pixel's colour is on this animal than just around it.

    Within a patch of the outline the probe cannot know the side, however sure it is, so there colour can outvote it.
    """
    colour = (image.long() // 16 * torch.tensor([256, 16, 1])).sum(-1)
    near = torch.tensor(ndimage.maximum_filter(logits.numpy() > 0, len(image) // 7))
    depth = torch.tensor(ndimage.distance_transform_edt(logits.numpy() > 0), dtype=torch.float32) / (len(image) / 30)

    def histogram(weights: Tensor) -> Tensor:
        counts = colour.flatten().bincount(weights.flatten(), 16**3).view(16, 16, 16).numpy()
        return torch.tensor(ndimage.gaussian_filter(counts, 0.6)).flatten() / weights.sum().clamp_min(1)

    # A colour that is rare on both, as a hoof's is, more likely belongs to the animal.
    animal, around = histogram((logits > 2) * depth.clamp_max(1) ** 2), histogram((near & (logits < -1)).float())
    odds = ((animal + 1.5e-3) / (around + 3e-4)).log().clamp(-4, 3)[colour]
    return logits.minimum(2 + 2 * depth**2) + COLOUR_WEIGHT * odds


def main_body(mask: Tensor, possible: Tensor) -> Tensor:
    """Drop specks and other animals, but keep a leg that only grass or a rail cuts off from the body."""
    bridged = ndimage.maximum_filter(mask.numpy(), len(mask) // 40) | possible.numpy()
    groups, _ = ndimage.label(bridged)
    sizes = np.bincount(groups[mask.numpy()], minlength=groups.max() + 1)
    main = groups == sizes.argmax()
    below = groups[ndimage.maximum_filter(np.roll(main & mask.numpy(), len(mask) // 20, 0), (len(mask) // 8, 3))]
    kept = mask.numpy() & (main | np.isin(groups, below[sizes[below] < 0.12 * sizes.max()]))
    pieces, _ = ndimage.label(kept, np.ones((3, 3)))
    return torch.tensor(kept & (np.bincount(pieces.ravel())[pieces] > 0.002 * kept.sum()))


def gaps(mask: Tensor) -> Tensor:
    """What lies between the mask's pieces. An animal is one piece, so something there hides it."""
    pieces, count = ndimage.label(mask.numpy(), np.ones((3, 3)))
    width = len(mask) // 12
    between = ndimage.maximum_filter(pieces, width) > ndimage.minimum_filter(np.where(pieces, pieces, count), width)
    closed = ndimage.grey_closing(mask.numpy(), (width, 1)) | ndimage.grey_closing(mask.numpy(), (1, width // 2))
    return torch.tensor(closed & ndimage.maximum_filter(between, width // 2)) & ~mask
