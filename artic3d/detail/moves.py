"""From pulls to moves of the skin at rest: one for the species, and one more for each animal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from artic3d.detail.pulls import Pulls
from artic3d.geometry.membrane import Membrane, Solver, blocks
from artic3d.geometry.mesh import vertex_normals
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.animal import Model

SHARED_BENDING, SHARED_REACH, SHARED_STEPS = 0.026, 0.15, 25  # two lengths, as `Membrane.stiffness` takes them
OWN_BENDING, OWN_REACH, OWN_STEPS = 0.04, 0.08, 6
SYMMETRY = 0.06  # the length over which one side of a face follows the other


@dataclass(frozen=True)
class Demands:
    """What photos ask of the shared skin."""

    pulls: Pulls
    tilts: Tensor  # (V, 4): the normal that they show less ours, times a weight; and that weight

    def __add__(self, other: Demands) -> Demands:
        return Demands(self.pulls + other.pulls, self.tilts + other.tilts)

    def __mul__(self, weight: float) -> Demands:
        return Demands(self.pulls * weight, self.tilts * weight)


class Clay:
    def __init__(self, model: Model) -> None:
        self.surface, self.vertices = model.surface, model.surface.vertices(model.shape())[0].T
        self.membrane = Membrane(self.vertices.double().numpy(), self.surface.faces.numpy())
        self.shared_stiffness = self.membrane.stiffness(SHARED_BENDING, SHARED_REACH)
        self.own_stiffness = self.membrane.stiffness(OWN_BENDING, OWN_REACH)
        self.areas = torch.tensor(self.membrane.areas).float()
        self.face = self.surface.weight_table[model.skeleton.face].sum(0)

    def shared(self, demands: Demands, moves: Tensor) -> Tensor:
        """(V, 3) symmetric moves, from those so far."""
        mirror, flip, membrane = self.surface.mirror, torch.tensor(MIRROR).float(), self.membrane
        pulls = demands.pulls + Pulls(*(t[mirror] for t in vars(demands.pulls).values())).through(flip.diag()[None])
        tilts = demands.tilts + demands.tilts[mirror] * F.pad(flip, (0, 1), value=1)

        # An edge e is to lie across the normal n + t. To first order, its change d must then have n . d = -t . e.
        points, (tilts, weights) = self.vertices + moves, tilts[membrane.ends].mean(0).split([3, 1], 1)
        normals = F.normalize(vertex_normals(points, self.surface.faces)[membrane.ends].sum(0), dim=1)
        tilts = (tilts - normals * (tilts * normals).sum(1, keepdim=True)) / (weights + 1e-9).sqrt()
        edge, vertex, slope = sparse.find(membrane.slopes)
        columns = (3 * vertex[:, None] + np.arange(3)).ravel()
        entries = (slope[:, None] * (weights.sqrt() * normals).numpy()[edge]).ravel()
        across = sparse.csr_array((entries, (edge.repeat(3), columns)))
        wanted = across @ moves.flatten().numpy() - (membrane.slopes @ points.numpy() * tilts.numpy()).sum(1)

        solver = Solver(self.shared_stiffness, _mean_stiffness(pulls))
        forces = pulls.force.flatten().numpy() + across.T @ wanted
        moves = solver(blocks(pulls.stiffness.numpy()) + across.T @ across, forces, moves, SHARED_STEPS)
        return (moves + moves[mirror] * flip) / 2

    def adapter(self, usual: Pulls) -> Callable[[Pulls, Tensor], Tensor]:
        """From one animal's pulls and its (V, 3) moves so far, its new ones."""
        count, weights = len(self.areas), (self.face * self.areas / SYMMETRY**2).numpy()
        swap = sparse.eye_array(count, format="csr")[self.surface.mirror.numpy()]
        lopsided = sparse.eye_array(3 * count) - sparse.kron(swap, np.diag(MIRROR))
        symmetry = sparse.csr_array(sparse.diags_array(weights.repeat(3)) @ lopsided)
        solver = Solver(self.own_stiffness, _mean_stiffness(usual) + weights)
        return lambda pulls, moves: solver(
            symmetry + blocks(pulls.stiffness.numpy()), pulls.force.flatten().numpy(), moves, OWN_STEPS
        )


def _mean_stiffness(pulls: Pulls) -> np.ndarray:
    return pulls.stiffness.diagonal(dim1=1, dim2=2).mean(1).numpy()
