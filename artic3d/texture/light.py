"""A photo's large-scale light, so that it can be taken out of the coat."""

import torch
from torch import Tensor

from artic3d.texture.views import View

MOST_LIGHT = 0.4  # a logarithm of 8-bit levels: a larger change is more likely the coat's own
DAMPING = 0.02  # added to the variance of the normals
LIT = 0.5  # in deviations of the light above its mean: where the photo shows the coat's own colour


def light_of(view: View, areas: Tensor) -> Tensor:
    """(V, 1) logarithms, linear in the normal. A belly that is paler than the back is not lit from below."""
    weights = view.trust() * areas
    weights = weights / (weights.sum() + 1e-9)
    normals = view.normals[:, :2] - weights @ view.normals[:, :2]
    weighted = normals.T * weights
    slope = torch.linalg.solve(weighted @ normals + DAMPING * torch.eye(2), weighted @ view.colours.mean(1))
    slope[1] = slope[1].clamp_max(0)
    light = (normals @ slope).clamp(-MOST_LIGHT, MOST_LIGHT)
    return light[:, None] - LIT * (weights @ light.square()).sqrt()
