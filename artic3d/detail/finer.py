"""A fit on a skin with more triangles on its head and feet."""

from dataclasses import replace

import numpy as np
import torch

from artic3d.detail.regions import regions
from artic3d.fitting.fit import Fit
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.animal import Model
from artic3d.skin.subdivide import subdivided

PASSES = 2  # each of which may halve an edge
FEET_NEED, BEND_NEED = 0.6, 0.5  # against the head's; and what a radian between neighbouring normals adds


def on_finer_skin(fit: Fit, triangles: int) -> Fit:
    """With up to so many more."""
    for _ in range(PASSES):
        model, surface = fit.model, fit.model.surface
        vertices = surface.vertices(model.shape())[0].T
        bend = (1 - surface.neighbour_mean(vertex_normals(vertices, surface.faces)).square().sum(1)).relu().sqrt()
        need = sum((region.share * (1 if region.is_head else FEET_NEED) for region in regions(model)), 0 * bend)
        finer, carry = subdivided(surface, vertices, need * (1 + BEND_NEED * bend), triangles // PASSES)
        kept = np.flatnonzero(np.diff(carry.indptr) == 1)  # in their old order
        features = replace(fit.features, vertices=torch.tensor(kept)[fit.features.vertices])
        warps = None if fit.warps is None else torch.tensor(np.array([warp @ carry.T for warp in fit.warps.numpy()]))
        fit = replace(fit, model=Model(model.shape, finer), features=features, warps=warps)
    return fit
