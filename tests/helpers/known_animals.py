"""Animals whose true shape and pose are known, for tests that need no photo and no DINO."""

import torch

from artic3d.model.shape import Shape
from artic3d.synthetic.creature import Breed, skeleton_of

FLIP = torch.tensor([-1.0, 1, 1])


def disturbed(amount, breed=None):
    generator = torch.Generator().manual_seed(1)
    shape = Shape(skeleton_of(breed or Breed()), 2, 2, generator).requires_grad_(False)
    for parameter in shape.parameters():
        parameter += amount * torch.randn(parameter.shape, generator=generator)
    return shape


def close(a, b, share=1e-3):
    return (a - b).norm() <= share * b.norm() and b.norm() > 0
