"""Differentiable images of a batch of meshes: masks, parts, colours and visibility."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.render.zbuffer import DEPTH_TOLERANCE, Fragments, edge_areas, rasterize


@dataclass(frozen=True)
class Raster:
    """Meshes as a camera sees them. Every image it returns carries gradients to the vertices' x and y."""

    vertices: Tensor  # (N, V, 3), in pixels
    faces: Tensor  # (F, 3)
    fragments: Fragments

    @staticmethod
    def of(
        vertices: Tensor, faces: Tensor, height: int, width: int | None = None, capacity: int | None = None
    ) -> Raster:
        return Raster(vertices, faces, rasterize(vertices, faces, height, width or height, capacity))

    def mask(self) -> Tensor:
        """(N, H, W): 1 on the mesh, 0 beside it."""
        return self.moving((self.fragments.face >= 0).float()[..., None])[..., 0]

    def parts(self, part_of_face: Tensor) -> Tensor:
        """(N, H, W, parts): one visible mask a part."""
        one_hot = F.pad(F.one_hot(part_of_face).float(), (0, 0, 0, 1))
        return self.moving(one_hot[self.fragments.face])

    def colours(self, values: Tensor, background: float = 0.0) -> Tensor:
        """(N, H, W, C) from (N, V, C) values at the vertices."""
        return self.moving(self.interpolate(values[:, self.faces], background))

    def interpolate(self, corners: Tensor, background: float = 0.0) -> Tensor:
        """(N, H, W, C) from (N, F, 3, C) values at the face corners, with gradients to the values alone."""
        pixel = (self.fragments.face >= 0).nonzero(as_tuple=True)
        face, weights = self.barycentric(*pixel)
        values = (corners[pixel[0], face] * weights[..., None]).sum(1)
        return values.new_full((*self.fragments.face.shape, values.shape[1]), background).index_put(pixel, values)

    def moving(self, image: Tensor) -> Tensor:
        """The same (N, H, W, C) image, now known to move with the vertices."""
        return _Moving.apply(image, self.vertices, self) if self.vertices.requires_grad else image

    def barycentric(self, image: Tensor, y: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        """The face at each of P covered pixels, and the (P, 3) weights of its corners."""
        face = self.fragments.face[image, y, x].long()
        areas = edge_areas(self.vertices.detach()[image[:, None], self.faces[face]], x + 0.5, y + 0.5)
        return face, areas / areas.sum(1, keepdim=True)

    def visible(self, points: Tensor, tolerance: float = DEPTH_TOLERANCE) -> Tensor:
        """(N, P): whether points in pixels are inside the image, and no more than `tolerance` behind a surface."""
        _, height, width = self.fragments.depth.shape
        x, y, z = points.detach().unbind(-1)
        pixel = y.long().clamp(0, height - 1) * width + x.long().clamp(0, width - 1)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        return inside & (z <= self.fragments.depth.flatten(1).gather(1, pixel) + tolerance)


def _worth_visiting(wanted: Tensor) -> Tensor:
    """Indices that include the wanted ones. A GPU takes them all, since counting them would make the CPU wait."""
    return wanted.nonzero()[:, 0] if wanted.is_cpu else torch.arange(len(wanted), device=wanted.device)


class _Moving(torch.autograd.Function):
    """Position gradients from pairs of neighbouring pixels, after Pidhorskyi et al. (2024).

    Between pixel a and the next one along an axis, b, lies an edge that belongs to the nearer of their two
    surfaces. Moving it by d towards b turns a share d of a pixel from I_b into I_a, in a or in b with equal
    chance. So dL/dd = (I_a - I_b) . (g_a + g_b) / 2, where g = dL/dI. At an occlusion that is the outline's
    gradient; inside one surface it is the optical flow equation, so one rule serves both. Where two surfaces
    cut through each other, the line's motion with depth is left out.
    """

    @staticmethod
    def forward(ctx: Any, image: Tensor, vertices: Tensor, raster: Raster) -> Tensor:
        ctx.raster = raster
        ctx.save_for_backward(image)
        return image.view_as(image)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        raster: Raster = ctx.raster
        (image,) = ctx.saved_tensors
        images, height, width, channels = image.shape
        values, pulls = image.reshape(-1, channels), gradient.reshape(-1, channels)
        depth, count = raster.fragments.depth.flatten(), raster.vertices.shape[1]
        result = gradient.new_zeros(images * 3 * count)
        for axis, (step, length) in enumerate(((1, width), (width, height))):
            differ = values[:-step] != values[step:]
            a = _worth_visiting(differ.any(1) if channels > 1 else differ[:, 0])
            b = a + step
            force = ((values[a] - values[b]) * (pulls[a] + pulls[b])).sum(1) / 2
            front = torch.where(depth[a] <= depth[b], a, b)
            real = (a // step % length < length - 1) & depth[front].isfinite() & (force != 0)
            kept = _worth_visiting(real)
            front = front[kept]
            n = front // (height * width)
            face, weights = raster.barycentric(n, front // width % height, front % width)
            slots = (n[:, None] * 3 + axis) * count + raster.faces[face]
            forces = torch.where(real[kept, None], force[kept, None] * weights, 0)
            result.index_add_(0, slots.flatten(), forces.flatten())
        return gradient, result.view(images, 3, count).mT, None
