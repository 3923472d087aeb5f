"""A species' model, and what it looks like in a pose."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artic3d.geometry.camera import project
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.chains import chains
from artic3d.model.pose import Poses, joint_rotations
from artic3d.model.shape import RestParts, Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.skinning import posed_from_rest, skin
from artic3d.model.surface import Surface
from artic3d.runtime.devices import constant, indices


@dataclass(frozen=True)
class Posed:
    """M posed animals. Vertices run along the last axis, where the CPU's arithmetic is fastest."""

    surface: Surface
    rest: Tensor  # (M or 1, 3, V)
    transforms: Tensor  # (M, B, 3, 4) camera from rest
    lens: Tensor  # (M, 4): the perspective, the scale, and where the model's origin lies in the crop

    def camera(self, vertices: Tensor | slice = slice(None)) -> Tensor:
        """(M, 3, K) in the camera's axes, about the model's origin."""
        return skin(self.rest[..., vertices], self.surface.weight_table[:, vertices], self.transforms)

    def project(self, points: Tensor) -> Tensor:
        """From the camera's axes to the crop, which runs from -1 to 1."""
        return project(points, self.lens[:, 0], self.lens[:, 1], self.lens[:, 2:])

    @property
    def crop(self) -> Tensor:
        """Not cached: a first use without gradients would leave the next without them too."""
        return self.project(self.camera())

    def pixels(self, size: int) -> Tensor:
        """(M, V, 3), for a render of the crop."""
        return as_pixels(self.crop, size)


def as_pixels(points: Tensor, size: int) -> Tensor:
    """(M, V, 3) from (M, 3, V) that run from -1 to 1."""
    return ((points + 1) * (size / 2)).mT


BURIED = 0.1  # how deep a vertex must lie in another part, in that part's radii


@dataclass(frozen=True)
class Model:
    shape: Shape
    surface: Surface

    @property
    def skeleton(self) -> Skeleton:
        return self.shape.skeleton

    @property
    def axes(self) -> Tensor:
        return self.shape.swings

    def mirrored(self, joints: Tensor) -> Tensor:
        """The (M, B, 3) joints of the animals' mirror images."""
        twins = indices(self.skeleton.twins, joints)
        signs = -(self.axes * self.axes.index_select(0, twins) * constant(MIRROR, joints)[:, None]).sum(1).sign()
        return joints.index_select(1, twins) * signs

    def transforms(self, rest: RestParts, joints: Tensor) -> Tensor:
        """(M, B, 3, 4) posed from rest."""
        return posed_from_rest(joint_rotations(joints, self.axes), rest.starts, self.skeleton.parents)

    def pose(self, rest: RestParts, poses: Poses) -> Posed:
        turns = torch.einsum("bij,mbj->mbi", self.axes, poses.joints)
        transforms = chains(turns, rest.starts, poses.camera_from_model(), self.skeleton.parents)
        lens = torch.column_stack([poses.perspective, poses.zoom.exp(), poses.shift])
        vertices = self.surface.vertices(rest)
        if self.skeleton.optional:
            vertices = self.shrunk(vertices, self.surface.weight_table, rest, poses)
        return Posed(self.surface, vertices, transforms, lens)

    def shrunk(self, points: Tensor, weights: Tensor, rest: RestParts, poses: Poses) -> Tensor:
        """(M, 3, K) points at rest with (B, K) weights, drawn into the root of any limb that their animal lacks."""
        loss, roots = (1 - poses.sizes)[:, None], rest.starts.index_select(1, indices(self.skeleton.limbs, points))
        return points * (1 - loss @ weights) + (roots.mT * loss) @ weights

    def outer_vertices(self, rest: RestParts) -> Tensor:
        """(V,) which vertices of the shared shape are not buried in another part."""
        points = self.surface.vertices(rest)[0].T
        if self.surface.fused:
            return torch.ones_like(points[:, 0], dtype=torch.bool)
        depth = self.shape.depth_in_parts(rest, points)
        return (depth * (self.surface.weight_table == 0)).amax(0) < BURIED
