"""What a first fit says about the masks: where the animal is hidden, and where it is simply not."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.fitting.targets import Evidence, Targets
from artic3d.model.body_plans import LIMB_OF_PART, LIMBS
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster

FOOTLESS = 0.72  # of the usual likeness between the model's feet and a photo's best patches
SAMPLED_PHOTOS = 15  # that say how clearly feet usually show
FOOT_QUANTILE = 0.6  # of the feet's vertices, since some are hidden in any photo
# Divisors of the crop's side: the least overlap; the reach around it; beside the body.
OVERLAP, NEEDED, GRASS = 60, 6, 20


@torch.no_grad()
def reviewed(evidence: Evidence, fit: Fit, usual: Tensor | None = None) -> Evidence:
    """A cover that hides nothing of the model is background, and below an animal with no feet is grass.

    The latter is a guess for want of the anatomy probe, which can tell grass from an animal that lies.
    Photos that are added later are judged against the ensemble's `usual_feet`.
    """
    seen, fit = evidence.seen, fit.to(evidence.device)
    feet = torch.ones(len(seen)) if seen.readings else _foot_likeness(evidence.targets, fit)
    lacking = feet < FOOTLESS * (feet.median() if usual is None else usual)
    size, model = seen.masks.shape[-1], fit.model
    pixels = model.pose(model.shape(fit.poses.photo), fit.poses).pixels(size).cpu()
    known = seen.known.clone()
    for n, footless in enumerate(lacking):
        mask, hiding = seen.masks[n].numpy(), seen.hiding(n).numpy()
        if hiding.any():
            ours = Raster.of(pixels[n, None], model.surface.faces.cpu(), size).mask()[0].numpy() > 0
            needed = ndimage.maximum_filter(ndimage.grey_opening(ours & hiding, size // OVERLAP), size // NEEDED)
            known[n] |= torch.tensor(hiding & ~needed)
        if footless:
            below = np.maximum.accumulate(mask) & ~np.maximum.accumulate(mask[::-1])[::-1]
            low = np.arange(size)[:, None] > ndimage.center_of_mass(mask)[0]
            known[n] &= ~torch.tensor(ndimage.maximum_filter(below, size // GRASS) & low & ~mask)
    return _without_spare_limbs(evidence.knowing(known), model.skeleton)


SPARE_LIMBS = 0.4, 0.8  # of the mask: the body can take in less, and more would leave it nothing


def _without_spare_limbs(evidence: Evidence, skeleton: Skeleton) -> Evidence:
    """One crow in thirty may spread its wings. A model that has none must not put its tail there."""
    seen, ours = evidence.seen, {stretch and stretch.limb for stretch in skeleton.stretches}
    if not seen.readings or None in ours:
        return evidence
    lacking = torch.tensor([limb not in ours and LIMBS[limb].role in ("wing", "horn") for limb in LIMB_OF_PART])
    shares = seen.readings.parts[..., lacking].sum(3)[:, None] / 255
    spare = seen.masks & (F.interpolate(shares, seen.masks.shape[-1], mode="bilinear")[:, 0] > 0.5)
    share = spare.sum((1, 2), keepdim=True) / seen.masks.sum((1, 2), keepdim=True)
    if not (spare := spare & (share > SPARE_LIMBS[0]) & (share < SPARE_LIMBS[1])).any():
        return evidence
    spared = tuple(id for id, pixels in zip(seen.ids, spare) if pixels.any())
    seen = replace(seen, masks=seen.masks & ~spare, known=seen.known & ~spare)
    return replace(evidence, seen=seen, before=None, spared=spared)


def usual_feet(seen: Observations, fit: Fit) -> Tensor:
    sample = seen[list(range(min(len(seen), SAMPLED_PHOTOS)))]
    return _foot_likeness(Targets.of(sample, torch.device("cpu")), fit).median()


def _foot_likeness(targets: Targets, fit: Fit) -> Tensor:
    """(N,) how like a foot each photo's best patches are, wherever the fit has put the feet."""
    features, feet = fit.features, [leg[-1] for leg in fit.model.skeleton.legs]
    on_foot = np.isin(fit.model.surface.part[features.vertices[0]].cpu(), feet)
    if len(feet) < 3 or not on_foot.any():
        return torch.ones(len(targets))
    costs = features.costs(targets, targets.token_points.shape[1], len(on_foot))
    return (1 - costs.amin(1)).cpu()[:, torch.tensor(on_foot)].quantile(FOOT_QUANTILE, 1)
