"""What the ensemble as a whole says about each patch: whether it is a head, or a foot."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from sklearn.cluster import KMeans
from torch import Tensor

from artic3d.perception.observations import Observations

WORDS = 48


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


def find_cues(seen: Observations, seed: int) -> list[Cues]:
    """Average each cue over like patches of all photos. A grazing muzzle is low in some photos; a hoof in all."""
    grid = seen.features.shape[1]
    inside = F.adaptive_avg_pool2d(seen.masks.float(), grid)
    animal = seen.features[inside > 0.3][:: 1 + len(seen) // 40]
    centres = KMeans(min(WORDS, len(animal)), random_state=seed).fit(animal.numpy()).cluster_centers_
    words = (15 * seen.features @ F.normalize(torch.tensor(centres), dim=1).T).softmax(-1)
    shares, say = words * inside[..., None], seen.votes()

    def pooled(values: Tensor) -> Tensor:
        means = torch.einsum("nyxk,nyx,n->k", shares, values, say) / (say @ shares.sum((1, 2)) + 0.5)
        return words @ ((means - means.median()) / (means.max() - means.median() + 1e-9)).clamp_min(0)

    axis = (torch.arange(grid) + 0.5) * 2 / grid - 1
    x, y = torch.meshgrid(axis, axis, indexing="xy")
    area = inside.sum((1, 2), keepdim=True)
    # A saddle draws attention too, but a head lies further from the middle.
    radii = sum((v - (inside * v).sum((1, 2), keepdim=True) / area).square() for v in (x, y))
    outlying = (radii * area / (radii * inside).sum((1, 2), keepdim=True)).clamp(0.1, 1) ** 0.5
    heads = pooled(outlying * seen.saliency * area / (seen.saliency * inside).sum((1, 2), keepdim=True))
    bottom = torch.where(inside > 0.1, y, -1).amax((1, 2), keepdim=True)
    top = torch.where(inside > 0.1, y, 1).amin((1, 2), keepdim=True)
    feet = pooled(((y - bottom) / (bottom - top + 0.05) / 0.12).clamp_max(0).exp())

    def across(weights: Tensor) -> Tensor:
        return x - (weights * x).sum((1, 2), keepdim=True) / weights.sum((1, 2), keepdim=True)

    def profile(weights: Tensor) -> Tensor:
        """From the front, each kind of patch lies on both sides, so that all their centres fall on one upright line."""
        amounts, total = torch.einsum("nyxk,nyx->nk", words, weights), weights.sum((1, 2))
        centres = torch.einsum("nyxk,nyx->nk", words, weights * across(weights)) / (amounts + 0.5)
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


def _strongest_blob(values: np.ndarray) -> np.ndarray:
    strength = ndimage.gaussian_filter(values, 1.2) + 1e-9
    blobs, _ = ndimage.label(strength > 0.5 * strength.max())
    return strength * (blobs == blobs.flat[strength.argmax()])
