"""The two-label dense CRF of Krähenbühl and Koltun (2011), in torch and through pydensecrf."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from artic3d.perception.lattice import lattice
from artic3d.runtime.errors import Artic3dError

ITERATIONS = 5
SMOOTH_SIGMA, SMOOTH_WEIGHT = 1 / 256, 1.5  # sigmas in image sides
APPEARANCE_SIGMA, COLOUR_SIGMA, APPEARANCE_WEIGHT = 1 / 20, 10.0, 5.0


def torch_crf(images: Tensor, logits: Tensor) -> Tensor:
    """Sharpen (N, S, S) foreground logits along the edges of 8-bit (N, S, S, 3) images."""
    count, size, _ = logits.shape
    axis = torch.arange(size, device=logits.device) / size
    position = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).expand(count, -1, -1, -1)
    appearance = lattice(torch.cat([position / APPEARANCE_SIGMA, images / COLOUR_SIGMA], -1).flatten(1, 2))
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
