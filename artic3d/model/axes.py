"""Each bone's own axes, and how freely its joint turns about them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.model.skeleton import Skeleton
from artic3d.runtime.devices import constant

# How far a joint usually turns, in radians: bending, twisting, sideways. As in BITE, legs mostly bend.
SWING = {
    "root": (0.3, 0.03, 0.03),
    "body": (0.2, 0.1, 0.2),
    "neck": (0.45, 0.3, 0.45),
    "head": (0.45, 0.3, 0.45),
    "muzzle": (0.06, 0.02, 0.03),
    "hip": (0.55, 0.08, 0.1),
    "leg": (0.55, 0.04, 0.05),
    "tail": (0.55, 0.08, 0.3),
    "wing": (0.55, 0.15, 0.4),
    "fin": (0.2, 0.1, 0.2),
    "ear": (0.45, 0.15, 0.35),
    "horn": (0.12, 0.05, 0.12),
    "other": (0.45, 0.15, 0.35),
}


def bone_axes(vectors: Tensor, across: Tensor) -> Tensor:
    """(..., 3, 3) frames whose columns are: sideways (nearest to `across`), along the bone, and the third."""
    along = F.normalize(vectors, dim=-1)
    sideways = F.normalize(across - (across * along).sum(-1, keepdim=True) * along, dim=-1)
    return torch.stack([sideways, along, torch.linalg.cross(sideways, along)], -1)


SIDEWAYS = 0.8  # the x of a bone's direction, past which it points sideways


def across_of(vectors: Tensor) -> Tensor:
    """The axis that each bone mainly bends about: the animal's left, or forward for a bone that points sideways."""
    sideways = F.normalize(vectors, dim=-1)[:, :1].abs() > SIDEWAYS
    return torch.where(sideways, constant((0, 0, 1), vectors), constant((1, 0, 0), vectors))


def swing_axes(skeleton: Skeleton) -> Tensor:
    """(B, 3, 3) from a joint's parameters to its rotation vector in the model's frame."""
    vectors = torch.tensor([bone.end for bone in skeleton.bones]) - torch.tensor([b.start for b in skeleton.bones])
    hips = [leg[0] for leg in skeleton.legs]
    special = {skeleton.muzzle: "muzzle", 0: "root"} | dict.fromkeys(hips, "hip")
    kinds = [special.get(i, bone.role) for i, bone in enumerate(skeleton.bones)]
    return bone_axes(vectors, across_of(vectors)) * torch.tensor([SWING[kind] for kind in kinds])[:, None]
