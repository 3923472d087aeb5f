"""The two-label dense CRF of Krähenbühl and Koltun (2011), in torch and through pydensecrf."""

import math
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.runtime.errors import Artic3dError

ITERATIONS = 5
SMOOTH_SIGMA, SMOOTH_WEIGHT = 1 / 256, 1.5  # sigmas in image sides
APPEARANCE_SIGMA, COLOUR_SIGMA, APPEARANCE_WEIGHT = 1 / 20, 10.0, 5.0


class Lattice:
    """Gaussian filtering in a feature space, on the permutohedral lattice (Adams, Baek and Davis, 2010)."""

    def __init__(self, features: Tensor) -> None:
        """features: (N, P, D) in standard deviations. The N images do not mix."""
        images, points, d = features.shape
        device = features.device
        # The basis maps features isometrically into the plane x . 1 = 0, scaled so that the blur has sigma 1.
        i = torch.arange(1, d + 1, device=device)
        row = torch.arange(d + 1, device=device)[:, None]
        basis = ((row < i) * 1.0 - i * (row == i)) / (i * (i + 1)).sqrt() * (d + 1) * math.sqrt(2 / 3)
        position = basis @ features.reshape(-1, d).T / (d + 1)

        # The enclosing simplex is the nearest multiple of d + 1, and the order of the remainders.
        base = position.round()
        remainder = position - base
        rank = base.sum(0).to(torch.int8).repeat(d + 1, 1)
        for a in range(d):
            smaller = (remainder[a] < remainder[a + 1 :]).to(torch.int8)
            rank[a] += smaller.sum(0, dtype=torch.int8)
            rank[a + 1 :] += 1 - smaller
        wrap = (rank < 0).to(torch.int8) - (rank > d).to(torch.int8)
        base, order = base + wrap, (d - rank - (d + 1) * wrap).long()
        ascending = torch.empty_like(position).scatter_(0, order, position - base)
        self.weights = torch.cat([1 + ascending[:1] - ascending[-1:], ascending.diff(dim=0)])

        # A corner's key packs its first d coordinates and its image into one integer, so steps are additions.
        strides = torch.tensor([2 ** (10 * a) for a in range(d)] + [0], device=device)
        steps = strides.sum() - (d + 1) * strides
        image = torch.arange(images, device=device).repeat_interleave(points)
        first = (base.long() * strides[:, None]).sum(0) * (d + 1) + image * 2 ** (10 * d + 2)
        walk = torch.empty_like(order).scatter_(0, order, steps[:, None].expand_as(order))
        keys, self.corners = torch.unique(first + walk.cumsum(0) - walk, return_inverse=True)
        wanted = keys + torch.stack([steps, -steps], 1)[..., None]
        found = torch.searchsorted(keys, wanted).clamp_max(len(keys) - 1)
        self.neighbours = torch.where(keys[found] == wanted, found, len(keys))

    def __call__(self, values: Tensor) -> Tensor:
        """Filter (N, H, W) values, up to a constant factor."""
        corners = self.corners.flatten()
        grid = values.new_zeros(self.neighbours.shape[-1])
        grid.scatter_add_(0, corners, (self.weights * values.flatten()).flatten())
        for neighbours in self.neighbours:
            grid = grid + 0.5 * F.pad(grid, (0, 1))[neighbours].sum(0)
        return (grid.index_select(0, corners).view_as(self.weights) * self.weights).sum(0).view_as(values)


def torch_crf(images: Tensor, logits: Tensor) -> Tensor:
    """Sharpen (N, S, S) foreground logits along the edges of 8-bit (N, S, S, 3) images."""
    count, size, _ = logits.shape
    axis = torch.arange(size, device=logits.device) / size
    position = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).expand(count, -1, -1, -1)
    appearance = Lattice(torch.cat([position / APPEARANCE_SIGMA, images / COLOUR_SIGMA], -1).flatten(1, 2))
    gaussian = (-0.5 * ((axis[:, None] - axis) / SMOOTH_SIGMA).square()).clamp_min(-30).exp()
    kernels: list[tuple[float, Callable[[Tensor], Tensor]]]
    kernels = [(APPEARANCE_WEIGHT, appearance), (SMOOTH_WEIGHT, lambda values: gaussian @ values @ gaussian)]
    norms = [kernel(torch.ones_like(logits)).rsqrt() for _, kernel in kernels]
    belief = logits
    for _ in range(ITERATIONS):
        # With two labels and a Potts model, mean field needs only Q(animal) - Q(background) = tanh(logit / 2).
        vote = (belief / 2).tanh()
        belief = logits + sum(weight * norm * kernel(norm * vote) for (weight, kernel), norm in zip(kernels, norms))
    return belief


def pydensecrf_crf(images: Tensor, logits: Tensor) -> Tensor:
    """The same CRF by its authors' code."""
    try:
        from pydensecrf.densecrf import DenseCRF2D
    except ImportError as error:
        raise Artic3dError(
            "masks.crf=pydensecrf needs a compiler, `pip install cython setuptools`, "
            "and then `pip install --no-build-isolation pydensecrf2`"
        ) from error
    size, beliefs = logits.shape[-1], []
    for image, logit in zip(images.cpu().numpy(), logits.cpu().numpy()):
        crf = DenseCRF2D(size, size, 2)
        crf.setUnaryEnergy(np.stack([logit.ravel(), -logit.ravel()]) / 2)
        crf.addPairwiseGaussian(SMOOTH_SIGMA * size, SMOOTH_WEIGHT)
        crf.addPairwiseBilateral(APPEARANCE_SIGMA * size, COLOUR_SIGMA, image.copy(), APPEARANCE_WEIGHT)
        beliefs.append(np.array(crf.inference(ITERATIONS))[1].reshape(size, size))
    return torch.as_tensor(np.stack(beliefs), device=logits.device).logit(1e-6)
