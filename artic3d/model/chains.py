"""Forward kinematics from rotation vectors: the torch form, and its Numba twin for the CPU."""

from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from numpy import float32 as f32
from numpy import ndarray
from torch import Tensor

from artic3d.geometry.rotations import from_vectors
from artic3d.model.skinning import posed_from_rest
from artic3d.runtime.compiled import arrays, own_row, parallel, serial


def chains(turns: Tensor, joints: Tensor, base: Tensor, parents: list[int]) -> Tensor:
    """(M, B, 3, 4) from (M, B, 3) turns about (M or 1, B, 3) rest joints, and then by (M, 3, 3) rotations of all."""
    return (chains_numba if turns.is_cpu else chains_torch)(turns, joints, base, parents)


def chains_torch(turns: Tensor, joints: Tensor, base: Tensor, parents: list[int]) -> Tensor:
    return base[:, None] @ posed_from_rest(from_vectors(turns), joints, parents)


def chains_numba(turns: Tensor, joints: Tensor, base: Tensor, parents: list[int]) -> Tensor:
    return _Chains.apply(turns, joints, base, np.array(parents))


class _Chains(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, turns: Tensor, joints: Tensor, base: Tensor, parents: ndarray) -> Tensor:
        out = np.empty((len(turns), len(parents) + 1, 3, 4), f32)
        ctx.inputs = *arrays(turns, joints), parents, out
        _forward(*ctx.inputs, *arrays(base))
        return torch.from_numpy(out[:, :-1].copy())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        pulls = F.pad(gradient, (0, 0, 0, 0, 0, 1)).contiguous()
        by_turn, by_joint = torch.empty(2, *ctx.inputs[0].shape)
        _backward(*ctx.inputs, *arrays(pulls, by_turn, by_joint))
        return by_turn, by_joint.sum_to_size(ctx.inputs[1].shape), pulls[:, -1, :, :3], None


@serial
def rodrigues(vector: ndarray, rotation: ndarray) -> tuple[float, float]:
    """Fills in the rotation, and returns the two coefficients of its left Jacobian."""
    x, y, z = np.float64(vector[0]), np.float64(vector[1]), np.float64(vector[2])
    square = x * x + y * y + z * z + 1e-8
    angle = np.sqrt(square)
    a, b = np.sin(angle) / angle, (1 - np.cos(angle)) / square
    rotation[0] = 1 - b * (y * y + z * z), b * x * y - a * z, b * x * z + a * y
    rotation[1] = b * x * y + a * z, 1 - b * (x * x + z * z), b * y * z - a * x
    rotation[2] = b * x * z - a * y, b * y * z + a * x, 1 - b * (x * x + y * y)
    return b, (1 - a) / square


@parallel
def _forward(turns: ndarray, joints: ndarray, parents: ndarray, out: ndarray, base: ndarray) -> None:
    """`out` is (M, B + 1, 3, 4), and its last row gets the base."""
    for m in numba.prange(len(turns)):
        own, rotation, rest = out[m], np.empty((3, 3), f32), own_row(joints, m)
        own[-1, :, :3], own[-1, :, 3] = base[m], 0
        for b, parent in enumerate(parents):
            rodrigues(turns[m, b], rotation)
            for i in range(3):
                shift = own[parent, i, 3]
                for k in range(3):
                    entry = f32(0)
                    for j in range(3):
                        entry += own[parent, i, j] * rotation[j, k]
                    own[b, i, k] = entry
                    shift += (own[parent, i, k] - entry) * rest[b, k]
                own[b, i, 3] = shift


@parallel
def _backward(
    turns: ndarray, joints: ndarray, parents: ndarray, out: ndarray, pulls: ndarray, by_turn: ndarray, by_joint: ndarray
) -> None:
    """`pulls` is the gradient of `out`. It is passed up the tree in place, so that its last row ends as the base's."""
    for m in numba.prange(len(turns)):
        own, pull, rest = out[m], pulls[m], own_row(joints, m)
        rotation, local = np.empty((3, 3), f32), np.empty((3, 3), f32)
        for b in range(len(parents) - 1, -1, -1):
            parent = parents[b]
            first, second = rodrigues(turns[m, b], rotation)
            local[:], by_joint[m, b] = 0, 0
            for i in range(3):
                along = pull[b, i, 3]
                pull[parent, i, 3] += along
                for k in range(3):
                    entry = pull[b, i, k] - along * rest[b, k]
                    pull[parent, i, k] += along * rest[b, k]
                    by_joint[m, b, k] += along * (own[parent, i, k] - own[b, i, k])
                    for j in range(3):
                        pull[parent, i, j] += entry * rotation[j, k]
                        local[j, k] += entry * own[parent, i, j]
            # The torque on the rotation's columns, taken back through the Jacobian of the exponential map.
            tx = ty = tz = 0.0
            for k in range(3):
                tx += rotation[1, k] * local[2, k] - rotation[2, k] * local[1, k]
                ty += rotation[2, k] * local[0, k] - rotation[0, k] * local[2, k]
                tz += rotation[0, k] * local[1, k] - rotation[1, k] * local[0, k]
            x, y, z = turns[m, b, 0], turns[m, b, 1], turns[m, b, 2]
            ux, uy, uz = y * tz - z * ty, z * tx - x * tz, x * ty - y * tx
            by_turn[m, b, 0] = tx - first * ux + second * (y * uz - z * uy)
            by_turn[m, b, 1] = ty - first * uy + second * (z * ux - x * uz)
            by_turn[m, b, 2] = tz - first * uz + second * (x * uy - y * ux)
