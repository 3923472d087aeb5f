"""A species' model, and what it looks like in a pose."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from artic3d.model.pose import Poses, joint_rotations, swing_axes
from artic3d.model.shape import RestParts, Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.skinning import posed_from_rest, skin
from artic3d.model.surface import Surface


@dataclass(frozen=True)
class Posed:
    """M posed animals. Vertices run along the last axis, where the CPU's arithmetic is fastest."""

    camera: Tensor  # (M, 3, V) in the camera's axes, about the model's origin
    crop: Tensor  # (M, 3, V) projected, from -1 to 1 across the crop

    def pixels(self, size: int) -> Tensor:
        """(M, V, 3), for a render of the crop."""
        return ((self.crop + 1) * (size / 2)).mT


@dataclass(frozen=True)
class Model:
    shape: Shape
    surface: Surface

    @property
    def skeleton(self) -> Skeleton:
        return self.shape.skeleton

    @cached_property
    def axes(self) -> Tensor:
        return swing_axes(self.skeleton).to(self.surface.weights.device)

    def transforms(self, rest: RestParts, joints: Tensor) -> Tensor:
        """(M, B, 3, 4) posed from rest."""
        return posed_from_rest(joint_rotations(joints, self.axes), rest.starts, self.skeleton.parents)

    def camera_from_rest(self, rest: RestParts, poses: Poses) -> Tensor:
        return torch.einsum("mij,mbjk->mbik", poses.camera_from_model(), self.transforms(rest, poses.joints))

    def pose(self, rest: RestParts, poses: Poses) -> Posed:
        camera = skin(self.surface.vertices(rest), self.surface.weight_table, self.camera_from_rest(rest, poses))
        return Posed(camera, poses.project(camera))

    def outer_vertices(self, rest: RestParts) -> Tensor:
        """(V,) which vertices of the shared shape are not buried in another part."""
        points = self.surface.vertices(rest)[0].T
        if self.surface.fused:
            return torch.ones_like(points[:, 0], dtype=torch.bool)
        depth = self.shape.depth_in_parts(rest, points)
        return (depth * (self.surface.weight_table == 0)).amax(0) < 0.1
