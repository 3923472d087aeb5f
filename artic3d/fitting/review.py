"""What a first fit says about the masks: where the animal is hidden, and where it is simply not."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.fitting.targets import Targets
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster

FOOTLESS = 0.72  # of the usual likeness between the model's feet and a photo's best patches


@torch.no_grad()
def reviewed(seen: Observations, targets: Targets, fit: Fit, usual_feet: Tensor | None = None) -> Tensor:
    """A new `known`. A cover that hides nothing of the model is background; below an animal with no feet is grass.

    Photos that are added later are judged against the ensemble's `foot_likeness`.
    """
    feet = foot_likeness(targets, fit)
    lacking = feet < FOOTLESS * (feet if usual_feet is None else usual_feet).median()
    size, model = seen.masks.shape[-1], fit.model
    pixels = model.pose(model.shape(fit.poses.photo), fit.poses).pixels(size).cpu()
    known = seen.known.clone()
    for n, footless in enumerate(lacking):
        mask, hiding = seen.masks[n].numpy(), seen.hiding(n).numpy()
        if hiding.any():
            ours = Raster.of(pixels[n, None], model.surface.faces.cpu(), size).mask()[0].numpy() > 0
            needed = ndimage.maximum_filter(ndimage.grey_opening(ours & hiding, size // 60), size // 6)
            known[n] |= torch.tensor(hiding & ~needed)
        if footless:
            below = np.maximum.accumulate(mask) & ~np.maximum.accumulate(mask[::-1])[::-1]
            low = np.arange(size)[:, None] > ndimage.center_of_mass(mask)[0]
            known[n] &= ~torch.tensor(ndimage.maximum_filter(below, size // 20) & low & ~mask)
    return known


def foot_likeness(targets: Targets, fit: Fit) -> Tensor:
    """(N,) how like a foot each photo's best patches are, wherever the fit has put the feet."""
    features, feet = fit.features, [leg[-1] for leg in fit.model.skeleton.legs]
    on_foot = np.isin(fit.model.surface.part[features.vertices[0]].cpu(), feet)
    if len(feet) < 3 or not on_foot.any():
        return torch.ones(len(targets))
    costs = features.costs(targets, targets.token_points.shape[1], len(on_foot))
    return (1 - costs.amin(1)).cpu()[:, torch.tensor(on_foot)].quantile(0.6, 1)
