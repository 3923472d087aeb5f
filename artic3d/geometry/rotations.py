"""Rotation matrices from and to other forms. Only the first two functions carry gradients."""

import scipy  # it loads each part on first use
import torch
from torch import Tensor

from artic3d.runtime.devices import constant


def from_vectors(vectors: Tensor) -> Tensor:
    """(..., 3, 3) by Rodrigues' formula, with sinc for the ratios that are 0 / 0 at no turn."""
    angle = (vectors.square().sum(-1) + 1e-12).sqrt()[..., None, None] / torch.pi
    identity = torch.eye(3, dtype=vectors.dtype, device=vectors.device)
    cross = torch.linalg.cross(identity.expand(*vectors.shape, 3), vectors[..., None, :])
    return identity + angle.sinc() * cross + (angle / 2).sinc().square() / 2 * (cross @ cross)


def from_angles(angles: Tensor, axes: tuple[int, int, int]) -> Tensor:
    """(..., 3, 3) from three turns in a row, each about one of the fixed axes: 0 is x."""
    directions = constant([[float(axis == k) for k in range(3)] for axis in axes], angles)
    first, second, third = from_vectors(angles[..., None] * directions).unbind(-3)
    return third @ second @ first


def turn_between(first: Tensor, second: Tensor) -> Tensor:
    """(..., 3) the shortest rotation vectors that take the first directions to the second."""
    normal = torch.linalg.cross(first, second)
    sine = normal.norm(dim=-1, keepdim=True).clamp_min(1e-20)
    return normal / sine * torch.atan2(sine, (first * second).sum(-1, keepdim=True))


def as_vectors(matrices: Tensor) -> Tensor:
    return matrices.new_tensor(_rotations(matrices).as_rotvec()).view(*matrices.shape[:-2], 3)


def as_angles(matrices: Tensor, axes: str) -> Tensor:
    """(N, 3) turns about fixed axes such as "yxz", of the rotations that are nearest to any (N, 3, 3) matrices."""
    left, _, right = torch.linalg.svd(matrices.double())
    left[..., 2] *= torch.det(left @ right)[:, None]
    return matrices.new_tensor(_rotations(left @ right).as_euler(axes, suppress_warnings=True))


def as_quaternions(matrices: Tensor) -> Tensor:
    """x, y, z, w"""
    return matrices.new_tensor(_rotations(matrices).as_quat()).view(*matrices.shape[:-2], 4)


def _rotations(matrices: Tensor) -> scipy.spatial.transform.Rotation:
    return scipy.spatial.transform.Rotation.from_matrix(matrices.reshape(-1, 3, 3).double().numpy(), assume_valid=True)
