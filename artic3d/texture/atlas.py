"""Which point of the surface each texel is."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.model.surface import Surface
from artic3d.render.raster import Raster


class Atlas:
    """The T texels that a face covers, in a list. The rest of the image repeats the nearest of them."""

    def __init__(self, surface: Surface, size: int) -> None:
        corners = F.pad(surface.uvs.flatten(0, 1) * size, (0, 1))
        faces = torch.arange(len(corners)).view(-1, 3)
        raster = Raster.of(corners[None], torch.cat([faces, faces.flip(1)]), size)  # charts lie either way up
        covered = raster.fragments.face >= 0
        self.surface = surface
        self.faces, self.weights = raster.barycentric(*covered.nonzero(as_tuple=True))
        self.pixels = covered.flatten().nonzero()[:, 0]
        self.corners = torch.cat([surface.faces, surface.faces.flip(1)])[self.faces]
        y, x = ndimage.distance_transform_edt(~covered[0].numpy(), return_distances=False, return_indices=True)
        self.nearest = torch.tensor((np.cumsum(covered.numpy()) - 1).reshape(size, size)[y, x])

    def __len__(self) -> int:
        return len(self.corners)

    def spread(self, values: Tensor, texels: Tensor | None = None) -> Tensor:
        """(T, C), or at the given texels only, from (V, C) values at the vertices."""
        corners, weights = (t if texels is None else t.index_select(0, texels) for t in (self.corners, self.weights))
        return F.embedding_bag(corners, values.contiguous(), per_sample_weights=weights, mode="sum")

    def spread_split(self, values: Tensor) -> Tensor:
        """(T, C) from (W, C) values at the vertices as `Surface.split` gives them."""
        corners = torch.cat([faces := self.surface.split[2], faces.flip(1)])[self.faces]
        return F.embedding_bag(corners, values, per_sample_weights=self.weights, mode="sum")

    def image(self, texels: Tensor) -> Tensor:
        """(size, size, C) from (T, C)."""
        return texels.index_select(0, self.nearest.flatten()).unflatten(0, self.nearest.shape)
