"""What a first fit says about the masks: where the animal is hidden, and where it is simply not."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.fitting.targets import Evidence, Targets
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster

FOOTLESS = 0.72  # of the usual likeness between the model's feet and a photo's best patches
SAMPLED_PHOTOS = 15  # that say how clearly feet usually show
FOOT_QUANTILE = 0.6  # of the feet's vertices, since some are hidden in any photo
OVERLAP, NEEDED, GRASS = (
    60,
    6,
    20,
)  # divisors of the crop's side: the least overlap; the reach around it; beside the body


@torch.no_grad()
def reviewed(evidence: Evidence, fit: Fit, usual: Tensor | None = None) -> Evidence:
    """A cover that hides nothing of the model is background, and below an animal with no feet is grass.

    Photos that are added later are judged against the ensemble's `usual_feet`.
    """
    seen, fit = evidence.seen, fit.to(evidence.device)
    feet = _foot_likeness(evidence.targets, fit)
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
    return evidence.knowing(known)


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
