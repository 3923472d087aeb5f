"""The observations, prepared for the losses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.data.corrections import Correction
from artic3d.data.photos import Photo
from artic3d.fitting.anatomy import AnatomyTargets
from artic3d.fitting.cameras import focal_lengths
from artic3d.fitting.keypoints import Keypoints
from artic3d.fitting.losses.term import Loss
from artic3d.fitting.pins import Facings, JointPins, heeding
from artic3d.geometry.distances import depth_in
from artic3d.geometry.sampling import farthest_first, sample_crop
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.perception.observations import Observations
from artic3d.runtime.workers import shared_map

TOKENS, CONTOUR_POINTS, DISTANCE_SIZE = 448, 128, 96
OUTLIER_INFLUENCE = 1e-3
INSIDE = 0.3  # a cell of the distance map with this share of mask counts as animal, which keeps thin legs
THICKNESS_WINDOW, SALIENCY_BLUR = 12, 50  # as divisors of the crop's side
SALIENT_DENSITY = 0.65  # against a thin limb's
LIMB_QUANTILE = 0.75  # of the photos, as limbs hide more often than they are imagined
POOL = 12  # candidates for each point that is kept


@dataclass(frozen=True)
class Targets:
    """Points are in the crop, from -1 to 1. Any prefix of a photo's points is evenly spread."""

    masks: Tensor  # (N, 2, S, S): animal, and known
    outside: Tensor  # (N, 1, s, s): the distance to where the animal is or may be
    contour: Tensor  # (N, C, 2)
    features: Tensor  # (N, D, G, G)
    token_points: Tensor  # (N, P, 2)
    token_features: Tensor  # (N, P, D)
    influence: Tensor  # (N,) on the shared model. Adam ignores a gradient's scale, so every photo is still fitted
    anatomy: AnatomyTargets | None = field(default=None, kw_only=True)
    keypoints: Keypoints | None = field(default=None, kw_only=True)
    joints: JointPins | None = field(default=None, kw_only=True)
    facings: Tensor | None = field(default=None, kw_only=True)  # (N,) the azimuths that the user gave, or NaN
    focals: Tensor | None = field(default=None, kw_only=True)  # (N,) as `focal_lengths` gives them
    losses: tuple[Loss, ...] = field(default=(), kw_only=True)  # beside the usual ones, or in place of their namesakes

    def __len__(self) -> int:
        return len(self.masks)

    def __getitem__(self, rows: list[int]) -> Targets:
        columns = {name: values for name, values in vars(self).items() if values is not None and name != "losses"}
        return replace(self, **{name: values[rows] for name, values in columns.items()})

    @staticmethod
    def of(seen: Observations, device: torch.device) -> Targets:
        saliency = F.interpolate(seen.saliency[:, None], seen.masks.shape[-1], mode="bilinear")[:, 0].numpy()
        points = torch.stack(list(shared_map(_tokens, list(zip(seen.masks.numpy(), saliency)), "Tokens")))
        features = seen.features.permute(0, 3, 1, 2).float().contiguous()
        tokens = F.normalize(sample_crop(features, points).mT, dim=2).contiguous()
        values = *_outlines(seen), features, points, tokens, torch.where(seen.strange, OUTLIER_INFLUENCE, 1.0)
        anatomy = AnatomyTargets.of(seen.readings, points, tokens, device) if seen.readings else None
        return Targets(*(value.to(device) for value in values), anatomy=anatomy)

    def given_facings(self) -> Facings:
        azimuths = [] if self.facings is None else self.facings.tolist()
        return {n: azimuth for n, azimuth in enumerate(azimuths) if not math.isnan(azimuth)}

    def placing_keypoints(self, model: Model, poses: Poses) -> Targets:
        """From one view a photo."""
        return replace(self, keypoints=self.keypoints and self.keypoints.placed(model, poses))

    def knowing(self, seen: Observations) -> Targets:
        """For the same photos, of which other pixels are known."""
        masks, outside, contour = (value.to(self.masks.device) for value in _outlines(seen))
        return replace(self, masks=masks, outside=outside, contour=contour)


@dataclass(frozen=True)
class Evidence:
    """Observations, with their targets made on first use."""

    seen: Observations
    device: torch.device = field(compare=False)
    before: Evidence | None = field(default=None, compare=False)  # of the same photos, with other pixels known
    facings: Facings = field(default_factory=dict)
    joints: JointPins | None = None
    keypoints: Keypoints | None = None
    focals: Tensor | None = None
    spared: tuple[str, ...] = ()  # the photos from whose masks limbs were taken, as the skeleton has none such
    losses: tuple[Loss, ...] = ()
    individual: bool = False  # whether the photos show one animal

    @staticmethod
    def of(
        photos: list[Photo], seen: Observations, device: torch.device, corrections: Mapping[str, Correction] = {}
    ) -> Evidence:
        """With what the user and the files say about the photos."""
        azimuths = {n: corrections[id].azimuth for n, id in enumerate(seen.ids) if id in corrections}
        facings = {n: azimuth for n, azimuth in azimuths.items() if azimuth is not None}
        return Evidence(
            seen, device, facings=facings, keypoints=Keypoints.of(photos, seen), focals=focal_lengths(photos, seen)
        )

    @property
    def unlike_species(self) -> bool:
        """Whether a species was knowingly given for an animal of another."""
        return self.individual and self.seen.mostly_strange

    @cached_property
    def targets(self) -> Targets:
        targets = self.before.targets.knowing(self.seen) if self.before else Targets.of(self.seen, self.device)
        keypoints = self.keypoints and self.keypoints.to(self.device)
        focals = None if self.focals is None else self.focals.to(self.device)
        joints = self.joints and self.joints.to(self.device)
        anatomy = targets.anatomy and heeding(targets.anatomy, self.facings, joints)
        azimuths = [self.facings.get(n, math.nan) for n in range(len(targets))]
        facings = torch.tensor(azimuths, device=self.device) if self.facings else None
        if anatomy and self.individual:  # it has its antlers in every photo, or in none
            limbs = anatomy.limbs.cpu().quantile(LIMB_QUANTILE, 0).to(self.device)
            anatomy = replace(anatomy, limbs=limbs.expand_as(anatomy.limbs))
        influence = torch.ones_like(targets.influence) if self.unlike_species else targets.influence
        targets = replace(targets, losses=self.losses, influence=influence)
        return replace(targets, anatomy=anatomy, keypoints=keypoints, joints=joints, facings=facings, focals=focals)

    def knowing(self, known: Tensor) -> Evidence:
        return replace(self, seen=replace(self.seen, known=known), before=self)


def _outlines(seen: Observations) -> tuple[Tensor, Tensor, Tensor]:
    masks = torch.stack([seen.masks, seen.known], 1).float()
    small = F.adaptive_avg_pool2d(masks, DISTANCE_SIZE).numpy()
    outside = np.array([depth_in((mask < INSIDE) & (known > 0.5)) for mask, known in small])
    contours = []
    for mask, known in zip(seen.masks.numpy(), seen.known.numpy()):
        edge = mask & ndimage.binary_dilation(~mask & known)
        contours.append(_spread(edge if edge.any() else mask, CONTOUR_POINTS))
    return masks, torch.tensor(outside, dtype=torch.float32)[:, None] * 2 / DISTANCE_SIZE, torch.stack(contours)


def _tokens(row: tuple[np.ndarray, np.ndarray]) -> Tensor:
    return _spread(row[0], TOKENS, _density(*row))


def _density(mask: np.ndarray, attention: np.ndarray) -> np.ndarray:
    """A flank is large and says little. Limbs and the face, where the joints are, get more of the tokens."""
    thickness = ndimage.maximum_filter(depth_in(mask), len(mask) // THICKNESS_WINDOW)
    thin = (1 - 2 * thickness / thickness.max()).clip(0)
    salient = (ndimage.gaussian_filter(attention, len(mask) / SALIENCY_BLUR) / attention[mask].mean() - 1).clip(0, 1)
    return 1 + np.maximum(thin, SALIENT_DENSITY * salient)


def _spread(pixels: np.ndarray, count: int, density: np.ndarray | None = None) -> Tensor:
    cells = np.random.default_rng(0).permutation(np.argwhere(pixels))[: POOL * count]
    order = farthest_first(cells, count, 1.0 if density is None else density[tuple(cells.T)])
    return torch.tensor((cells[order, ::-1] + 0.5) * 2 / len(pixels) - 1, dtype=torch.float32)
