"""A camera and a rotation a bone, for each of a batch of views."""

from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from artic3d.geometry.camera import USUAL_PERSPECTIVE, look
from artic3d.geometry.rotations import from_vectors
from artic3d.model.skeleton import Skeleton

LENS_LIMITS = -3, 1.4  # of `Poses.lens`


@dataclass(frozen=True)
class Poses:
    """M views. A photo has several while its viewpoint is searched for."""

    photo: Tensor  # (M,)
    angles: Tensor  # (M, 3): azimuth, elevation, roll
    zoom: Tensor  # (M,) log of the crop's half-sides a unit of the model
    shift: Tensor  # (M, 2), where the model's origin lies in the crop, from -1 to 1
    lens: Tensor  # (M,) log of the perspective over the usual one
    joints: Tensor  # (M, B, 3) rotation vectors in each bone's axes, in units of its swing
    sizes: Tensor  # (M, B) below 1 for the bones of an optional limb that this animal lacks

    def __len__(self) -> int:
        return len(self.photo)

    def __getitem__(self, rows: Tensor | slice | list[int]) -> Poses:
        return Poses(**{name: value.detach()[rows].clone() for name, value in vars(self).items()})

    @staticmethod
    def at_rest(photo: Tensor, azimuth: Tensor, bones: int) -> Poses:
        zeros = torch.zeros(len(photo), bones, 3, device=photo.device)
        angles = torch.nn.functional.pad(azimuth[:, None], (0, 2))
        return Poses(photo, angles, zeros[:, 0, 0], zeros[:, 0, :2], zeros[:, 0, 0], zeros, zeros[..., 0] + 1)[:]

    @staticmethod
    def join(*batches: Poses) -> Poses:
        return Poses(**{f.name: torch.cat([getattr(p, f.name).detach() for p in batches]) for f in fields(Poses)})

    def with_swapped(self, bones: list[int], skeleton: Skeleton) -> Poses:
        """Each of these bones bends as its twin did, and the twin as it did."""
        twins = [skeleton.twins[bone] for bone in bones]
        joints = self.joints.detach().clone()
        joints[:, bones + twins, 0] = joints[:, twins + bones, 0]
        return replace(self[:], joints=joints)

    @property
    def perspective(self) -> Tensor:
        return USUAL_PERSPECTIVE * self.lens.clamp(*LENS_LIMITS).exp()

    def camera_from_model(self) -> Tensor:
        return look(self.angles)


def joint_rotations(joints: Tensor, axes: Tensor) -> Tensor:
    """(M, B, 3, 3) from (M, B, 3) parameters."""
    return from_vectors(torch.einsum("bij,mbj->mbi", axes, joints))
