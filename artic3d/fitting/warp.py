"""A smooth change to each photo's own mesh that need not be symmetric: a turned ear, a tucked haunch, an open jaw."""

import math

import torch
from torch import Tensor

from artic3d.geometry.mesh import edges
from artic3d.model.animal import Model
from artic3d.runtime.devices import constant

HANDLES = 160  # pairs
APART = 0.1  # how far apart vertices of different bones count as lying
NEIGHBOURS = 3  # a handle reaches as far as these
STIFFNESS = 10  # of neighbouring handles against each other, over that of each against rest
SHEAR = 0.2  # of an edge's squared strain, without which thin legs and wings crumple
SLENDER = 0.035  # the half-thickness at which an edge has that cost
THINNEST, THICKEST = 0.01, 0.08  # past which it has no more, and no less


class Warp:
    """Each vertex follows the handles near it."""

    def __init__(self, model: Model, spread: Tensor, photos: int) -> None:
        keys = torch.cat([model.surface.vertices(model.shape())[0], APART * model.surface.weight_table]).T
        handles = spread[:, :HANDLES].flatten()
        gaps = torch.cdist(keys[handles], keys).square()
        spacing = gaps[:, handles].kthvalue(NEIGHBOURS + 1, 1, keepdim=True).values.clamp_min(1e-8)
        shares = (-gaps / spacing).softmax(0)
        shares = shares * (shares > 1e-6)  # denormal numbers are slow
        self.basis = shares * spacing.sqrt() / spacing.sqrt().mean()
        self.links = shares[:, handles] - torch.eye(len(handles), device=keys.device)
        starts, ends = edges(model.surface.faces)
        starts, ends = starts[once := starts < ends], ends[once]
        lengths = (keys[starts, :3] - keys[ends, :3]).norm(dim=1).clamp_min(1e-4)
        slopes = (self.basis[:, starts] - self.basis[:, ends]) / lengths
        halves = [sum(bone.radii) / 2 * (1 - math.hypot(*bone.flat)) for bone in model.skeleton.bones]
        thinness = SLENDER / (constant(halves, keys) @ model.surface.weight_table).clamp(THINNEST, THICKEST)
        self.shear = slopes * thinness[starts] @ slopes.T / len(lengths)
        self.moves = keys.new_zeros(photos, 3, len(handles))

    def offsets(self) -> Tensor:
        """(N, 3, V)"""
        return self.moves @ self.basis

    def strain(self) -> Tensor:
        moves = self.moves
        bending = (moves.square() + STIFFNESS * (moves @ self.links).square()).sum(1).mean(1)
        return bending + SHEAR * (moves @ self.shear * moves).sum((1, 2))
