"""What is known of each photo's camera before the fit."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from artic3d.data.images import focal_length
from artic3d.data.photos import Photo
from artic3d.fitting.anatomy import AnatomyTargets
from artic3d.geometry.camera import USUAL_PERSPECTIVE
from artic3d.model.pose import LENS_LIMITS
from artic3d.perception.observations import Observations
from artic3d.runtime.devices import constant

LEVEL = 0.14, 0  # radians: the usual elevation and roll
LEVEL_SPREADS = 0.2, 0.07
READ_ERROR = 0.7  # of the spread of the probe's angles over the ensemble
TELLING = 0.32  # radians: angles that spread this much are believed in full. Less is mostly the probe's own error


def focal_lengths(photos: list[Photo], seen: Observations) -> Tensor | None:
    """(N,) in half-sides of each crop, and NaN where a file does not say."""
    focals = {photo.id: photo.focal or focal_length(photo.path) for photo in photos if photo.id in seen.ids}
    lengths = [2 * (focals[id] or math.nan) / crop.side for id, crop in zip(seen.ids, seen.crops)]
    return None if all(map(math.isnan, lengths)) else torch.tensor(lengths)


def lens_of(zoom: Tensor, focals: Tensor | None) -> Tensor:
    """An animal that is large in the picture of a short lens is near."""
    if focals is None:
        return torch.zeros_like(zoom)
    return (zoom.detach() - (focals * USUAL_PERSPECTIVE).log()).clamp(*LENS_LIMITS).nan_to_num()


@dataclass(frozen=True)
class LikelyCameras:
    """Of M views."""

    tilts: Tensor  # (M or 1, 2) elevation and roll
    spreads: Tensor  # (2,)
    azimuths: Tensor | None  # (M,)
    focals: Tensor | None  # (M,)

    @staticmethod
    def of(anatomy: AnatomyTargets | None, focals: Tensor | None, photos: Tensor) -> LikelyCameras:
        """People hold cameras level. But birds in flight and insects are seen from any angle, as the probe can tell."""
        level, spreads = (constant(values, torch.empty(0, device=photos.device)) for values in (LEVEL, LEVEL_SPREADS))
        focals = None if focals is None else focals[photos]
        if not anatomy:
            return LikelyCameras(level[None], spreads, None, focals)
        variance = (anatomy.angles[:, 1:] - level).square().mean(0)
        tilts = torch.lerp(level, anatomy.angles[photos, 1:], (variance / TELLING**2).clamp_max(1))
        return LikelyCameras(tilts, spreads.maximum(READ_ERROR * variance.sqrt()), anatomy.angles[photos, 0], focals)
