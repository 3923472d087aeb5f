"""Telling the ensemble's species from whatever else stands out in a photo: its owner, a perch, another pet."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.perception.learned import Probe

FEWEST_PHOTOS, MOST_PHOTOS = 8, 40
MOST_PATCHES = 200  # of each photo


def learn_kinship(animals: list[Tensor]) -> Probe | None:
    """From each photo's (P, C) unit tokens that stand out. It gives about 1 on the species, and less on a stranger.

    A patch's kinship is its likeness to the most like one in a usual other photo.
    """
    from sklearn.linear_model import Ridge

    animals = [tokens[:: 1 + len(tokens) // MOST_PATCHES] for tokens in animals if len(tokens)]
    if len(animals) < FEWEST_PHOTOS:
        return None
    animals = animals[:: 1 + (len(animals) - 1) // MOST_PHOTOS]
    tokens = torch.cat(animals)
    likeness = torch.stack([(tokens @ other.T).amax(1) for other in animals]).sort(0).values[:-1].quantile(0.5, 0)
    linear = Ridge().fit(tokens.numpy(), (likeness / likeness.median()).numpy())
    return Probe.of(linear.coef_, linear.intercept_)


SUSPECT, DOUBTFUL, STRANGE = 0.62, 0.7, 0.5  # kinships: of a stranger's core, of its rim, and the most of its median
SMALLEST, FEWEST_LEFT = 0.1, 6  # of what stands out; and patches
UNRELATED = 0.3  # the cosine between a stranger and the animal. A rare pouch or crest is more like its bearer


def strangers(tokens: Tensor, standing_out: np.ndarray, kinship: Probe) -> np.ndarray:
    """(H, W) of the patches that stand out, those that are something else than the animal beside them."""
    tokens = F.normalize(tokens.float(), dim=2)
    kin, none = kinship(tokens).numpy(), np.zeros_like(standing_out)
    core = ndimage.binary_opening(standing_out & (kin < SUSPECT), np.ones((2, 2)))
    found = ndimage.binary_propagation(core, mask=standing_out & (kin < DOUBTFUL))
    rest = standing_out & ~found
    if core.sum() <= SMALLEST * standing_out.sum() or rest.sum() < FEWEST_LEFT or np.median(kin[found]) > STRANGE:
        return none
    surest = rest & (kin >= np.median(kin[rest]))
    return found if F.cosine_similarity(tokens[found].mean(0), tokens[surest].mean(0), 0) < UNRELATED else none
