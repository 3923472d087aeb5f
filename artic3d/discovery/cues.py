"""What the ensemble as a whole says about each patch: whether it is a head, or a foot."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.perception.observations import Observations


@dataclass(frozen=True)
class Cues:
    """For one photo. The maps are (G, G), and run from 0 to about 1."""

    head: np.ndarray  # patches like this one draw DINO's attention
    foot: np.ndarray  # patches like this one lie lowest on the animal
    head_centre: np.ndarray  # (2,) in the crop
    facing: float  # +1 to the right, -1 to the left
    profile: float  # how far apart unlike patches lie from left to right: low from the front or the back
    head_profile: float  # the same for the head alone and over its width, which is often turned to the camera
    complete: float  # how many of the ensemble's kinds of patch it shows, in their usual amounts


def sample(cue: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A map's values at (P, 2) points of the crop."""
    return ndimage.map_coordinates(cue, (points.T[::-1] + 1) * len(cue) / 2 - 0.5, order=1, mode="nearest")


PRIOR_PATCHES = 0.5  # added to a word's count, so that a mean over next to nothing stays near 0


def find_cues(seen: Observations, seed: int) -> list[Cues]:
    """Average each cue over like patches of all photos. A grazing muzzle is low in some photos; a hoof in all."""
    grid = seen.features.shape[1]
    inside = F.adaptive_avg_pool2d(seen.masks.float(), grid)
    words = _words(seen.features, inside, seed)
    shares, votes = words * inside[..., None], seen.votes()

    def pooled(values: Tensor) -> Tensor:
        means = torch.einsum("nyxk,nyx,n->k", shares, values, votes) / (votes @ shares.sum((1, 2)) + PRIOR_PATCHES)
        return words @ ((means - means.median()) / (means.max() - means.median() + 1e-9)).clamp_min(0)

    axis = (torch.arange(grid) + 0.5) * 2 / grid - 1
    x, y = torch.meshgrid(axis, axis, indexing="xy")
    heads, feet = pooled(_outlying_attention(seen.saliency, inside, x, y)), pooled(_lowness(inside, y))

    def across(weights: Tensor) -> Tensor:
        return x - (weights * x).sum((1, 2), keepdim=True) / weights.sum((1, 2), keepdim=True)

    def profile(weights: Tensor) -> Tensor:
        """From the front, each kind of patch lies on both sides, so that all their centres fall on one upright line."""
        amounts, total = torch.einsum("nyxk,nyx->nk", words, weights), weights.sum((1, 2))
        centres = torch.einsum("nyxk,nyx->nk", words, weights * across(weights)) / (amounts + PRIOR_PATCHES)
        return (amounts * centres**2).sum(1).sqrt() / total * grid / 2

    blobs = torch.tensor(np.stack([_strongest_blob(strength) for strength in (heads * inside).numpy()]))
    faces = inside * ((blobs > 0) + 1e-4)
    widths = (faces * across(faces).square()).sum((1, 2)).sqrt() / faces.sum((1, 2)) * grid / 2
    profiles, head_profiles = profile(inside).tolist(), (profile(faces) / (widths + 1e-6)).tolist()
    offsets, amounts = across(inside), F.normalize(shares.sum((1, 2)), p=1, dim=1)
    overlaps = (amounts * amounts.mean(0)).sqrt().sum(1)

    cues = []
    for n, (head, foot, blob) in enumerate(zip(heads.numpy(), feet.numpy(), blobs.numpy())):
        centre = (np.array(ndimage.center_of_mass(blob))[::-1] + 0.5) * 2 / grid - 1
        facing = 1.0 if (blob * offsets[n].numpy()).sum() > 0 else -1.0
        cues.append(Cues(head, foot, centre, facing, profiles[n], head_profiles[n], float(overlaps[n])))
    return cues


WORDS = 48
WORD_SHARPNESS = 15  # times a cosine, before the softmax
CLUSTERED_COVER = 0.3  # a patch is clustered if the mask covers more of it than this
CLUSTERED_PHOTOS = 40  # a larger ensemble is thinned out, to about as many patches as these have


def _words(features: Tensor, inside: Tensor, seed: int) -> Tensor:
    """(N, G, G, words): each patch's shares in the kinds of patch that the animals are made of."""
    from sklearn.cluster import KMeans

    animal = features[inside > CLUSTERED_COVER][:: 1 + len(features) // CLUSTERED_PHOTOS]
    centres = KMeans(min(WORDS, len(animal)), random_state=seed).fit(animal.numpy()).cluster_centers_
    return (WORD_SHARPNESS * features @ F.normalize(torch.tensor(centres), dim=1).T).softmax(-1)


LEAST_OUTLYING = 0.1  # of the mask's mean squared distance from its middle


def _outlying_attention(saliency: Tensor, inside: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """(N, G, G). A saddle draws attention too, but a head lies further from the middle."""
    area = inside.sum((1, 2), keepdim=True)
    radii = sum((v - (inside * v).sum((1, 2), keepdim=True) / area).square() for v in (x, y))
    outlying = (radii * area / (radii * inside).sum((1, 2), keepdim=True)).clamp(LEAST_OUTLYING, 1) ** 0.5
    return outlying * saliency * area / (saliency * inside).sum((1, 2), keepdim=True)


EXTENT_COVER = 0.1  # a patch counts towards the animal's height if the mask covers more of it than this
HEIGHT_MARGIN = 0.05  # in half-sides of the crop, so that a flat mask has a height too
FOOT_HEIGHT = 0.12  # of the animal's, over which lowness falls by a factor of e


def _lowness(inside: Tensor, y: Tensor) -> Tensor:
    """(N, G, G): 1 at the animal's lowest patch and below it."""
    bottom = torch.where(inside > EXTENT_COVER, y, -1).amax((1, 2), keepdim=True)
    top = torch.where(inside > EXTENT_COVER, y, 1).amin((1, 2), keepdim=True)
    return ((y - bottom) / (bottom - top + HEIGHT_MARGIN) / FOOT_HEIGHT).clamp_max(0).exp()


BLOB_BLUR = 1.2  # in patches
BLOB_LEVEL = 0.5  # of the peak


def _strongest_blob(values: np.ndarray) -> np.ndarray:
    strength = ndimage.gaussian_filter(values, BLOB_BLUR) + 1e-9
    blobs, _ = ndimage.label(strength > BLOB_LEVEL * strength.max())
    return strength * (blobs == blobs.flat[strength.argmax()])
