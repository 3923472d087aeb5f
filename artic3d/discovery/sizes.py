"""Ears, horns and fins at the size that the photos show.

The fit holds such parts near the skeleton's size, since whatever is thin and often misplaced would rather shrink away.
So their size is measured instead, by an area, which does not mind where they lie.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F

from artic3d.fitting.fit import Fit
from artic3d.model.body_plans import PARTS
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster

# Of the areas' ratio. Tines that have no bone add to a horn's area.
POWERS = {"ear": 1 / 2, "fin": 1 / 2, "horn": 1 / 3}
SCALES = 0.75, 1.7  # the least and the most, in one step
SIZE = 128  # of the renders


@torch.no_grad()
def measured(fit: Fit, seen: Observations) -> Skeleton:
    """The fitted skeleton, with each such limb scaled about its root towards the area that the probe reads for it."""
    assert seen.readings
    model, skeleton = fit.model, fit.model.shape.fitted_skeleton()
    pixels, surface = model.pose(model.shape(), fit.poses).pixels(SIZE).cpu(), model.surface.to(torch.device("cpu"))
    faces = Raster.of(pixels, surface.faces, SIZE).fragments.face
    known = F.adaptive_avg_pool2d(seen.known.float(), SIZE) * (faces >= 0) * seen.votes()[:, None, None]
    ours = surface.part[surface.faces[:, 0]][faces].flatten().bincount(known.flatten(), len(skeleton)) / SIZE**2
    cells = seen.readings.parts.shape[1]
    inside = F.adaptive_avg_pool2d(seen.masks.float(), cells) * seen.votes()[:, None, None]
    theirs = torch.stack([m.flatten() @ p.flatten(0, 1).float() for m, p in zip(inside, seen.readings.parts)]).sum(0)

    bones = skeleton.half
    for first in {limb for limb in skeleton.limbs[: len(bones)] if bones[limb].role in POWERS}:
        own = [n for n, limb in enumerate(skeleton.limbs) if limb == first]
        names = {stretch.limb for n in own if (stretch := skeleton.stretches[n])}
        read = sum(theirs[PARTS[name]].sum() for name in names) / 255 / cells**2
        drawn = ours[list({*own, *(skeleton.twins[n] for n in own)})].sum()
        scale = float(((read / drawn.clamp_min(1e-6)) ** POWERS[bones[first].role]).clamp(*SCALES)) if names else 1.0
        root = np.array(bones[first].start)
        for n in own:
            start, end = (root + scale * (np.array([bones[n].start, bones[n].end]) - root)).round(4).tolist()
            near, far = bones[n].radii
            bones[n] = replace(bones[n], start=tuple(start), end=tuple(end), radii=(scale * near, scale * far))
    return Skeleton.from_half(bones, skeleton.reference)
