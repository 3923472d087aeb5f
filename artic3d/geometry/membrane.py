"""A mesh as a stiff sheet: blurring over it, and how it gives way to pulls."""

import numpy as np
import torch.nn.functional as F
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, SuperLU, cg, splu
from torch import Tensor

from artic3d.geometry.mesh import edges, face_normals, far_corners

LEAST_COTANGENT, MOST_COTANGENT = 0.02, 3


class Membrane:
    """Its costs are integrals over the surface, so they do not depend on how fine the mesh is."""

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        (starts, ends), far = edges(faces), far_corners(faces)
        doubled = np.linalg.norm(face_normals(vertices, faces), axis=1).repeat(3).clip(1e-12)
        cotangents = ((vertices[starts] - vertices[far]) * (vertices[ends] - vertices[far])).sum(1) / doubled
        rows, self.ends = np.arange(len(starts)), np.stack([starts, ends])
        signs = np.outer([-1, 1], np.sqrt(cotangents.clip(LEAST_COTANGENT, MOST_COTANGENT) / 2)).ravel()
        self.slopes = sparse.csr_array((signs, (np.tile(rows, 2), self.ends.ravel())))  # a row an edge
        self.areas = np.bincount(starts, doubled / 6)

    def stiffness(self, bending: float, reach: float) -> sparse.csr_array:
        """Against stretching; against bends shorter than one length; and towards rest, over the other."""
        stretching = self.slopes.T @ self.slopes
        bends = stretching @ sparse.diags_array(bending**2 / self.areas) @ stretching
        return sparse.csr_array(stretching + bends + sparse.diags_array(self.areas / reach**2))


def factorised(system: sparse.sparray) -> SuperLU:
    """Of a symmetric, positive definite matrix."""
    options = {"SymmetricMode": True}
    return splu(sparse.csc_array(system), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


class Blur:
    """A weighted mean over the surface. Far from any weight, it carries on what is nearest."""

    def __init__(self, membrane: Membrane, lengths: np.ndarray) -> None:
        self.recipe, self.masses = (membrane, lengths), membrane.areas / lengths**2
        self.factors = factorised(membrane.slopes.T @ membrane.slopes + sparse.diags_array(self.masses))

    def __reduce__(self) -> tuple[type, tuple[Membrane, np.ndarray]]:
        return Blur, self.recipe

    def __call__(self, values: Tensor, weights: Tensor) -> Tensor:
        """(V, C) from (V, C) values with (V,) weights."""
        sums = self.factors.solve(F.pad(values, (0, 1), value=1).numpy() * (weights.numpy() * self.masses)[:, None])
        return values.new_tensor(sums[:, :-1] / (sums[:, -1:] + 1e-30))


class Solver:
    """Conjugate gradients for (V, 3) moves. One factorisation, for the usual pulls, speeds up those of every photo."""

    def __init__(self, stiffness: sparse.csr_array, usual: np.ndarray) -> None:
        self.stiffness, size = stiffness, 3 * len(usual)
        factors = factorised(stiffness + sparse.diags_array(usual))
        self.inverse = LinearOperator((size, size), lambda v: factors.solve(v.reshape(-1, 3)).ravel(), dtype=float)

    def __call__(self, more: sparse.sparray, forces: np.ndarray, start: Tensor, steps: int) -> Tensor:
        """With `more` stiffness, and forces, over the flattened moves."""

        def resistance(moves: np.ndarray) -> np.ndarray:
            return (self.stiffness @ moves.reshape(-1, 3)).ravel() + more @ moves

        system = LinearOperator(self.inverse.shape, resistance, dtype=float)
        moves, _ = cg(system, forces, start.flatten().numpy(), maxiter=steps, M=self.inverse)
        return start.new_tensor(moves).view(-1, 3)


def blocks(matrices: np.ndarray) -> sparse.bsr_array:
    """(V, 3, 3) along the diagonal."""
    count = len(matrices)
    return sparse.bsr_array((matrices.astype(float), np.arange(count), np.arange(count + 1)))
