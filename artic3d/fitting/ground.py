"""Ground contact, after BITE: feet that touch lie in one plane, and nothing lies below it.

The plane is level in the model's frame, so a photo's camera says how it is tilted and only its height is left.
BITE learns which vertices touch from labels. Here a foot touches if it is about as low as the lowest one.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from artic3d.fitting.targets import sample_crop
from artic3d.model.animal import Model, Posed
from artic3d.model.pose import Poses

SOLE = 0.01  # the softness of "lowest", in the model's units
LIFT = 0.07  # a foot this much above the ground is as likely to be lifted as to be misplaced


@dataclass(frozen=True)
class Ground:
    height: Tensor  # (M,)
    contact: Tensor  # (M, legs) from 0 to 1; all 0 for an animal that is left free
    clearance: Tensor  # (M, legs) of each foot above the plane
    depth: Tensor  # (M, K) of the given vertices below it


def find_ground(model: Model, posed: Posed, poses: Poses, vertices: Tensor, masks: Tensor) -> Ground:
    up = poses.camera_from_model()[:, :, 1:2]
    heights = (posed.camera.index_select(2, vertices) * up).sum(1)
    on_foot = model.surface.part[vertices] == vertices.new_tensor([leg[-1] for leg in model.skeleton.legs])[:, None]
    sole = (-heights.detach()[:, None] / SOLE - 1e3 * ~on_foot).softmax(2)
    feet = (sole * heights[:, None]).sum(2)
    with torch.no_grad():
        # A foot that the photo does not show, past its edge or in tall grass, says nothing.
        places = sole @ posed.crop[:, :2, vertices].mT
        shown = sample_crop(masks[:, 1:], places)[:, 0] > 0.5
        contact = shown / (1 + ((feet - feet.amin(1, keepdim=True)) / LIFT).square()) ** 2
        # Whatever perches, flies or jumps has much of itself below its feet, or no two feet level.
        level = (contact * feet).sum(1) / contact.sum(1).clamp_min(1e-6)
        hanging = (level[:, None] - heights > 2 * LIFT).any(1)
        contact = contact * ~hanging[:, None]
    height = (contact * feet).sum(1) / contact.sum(1).clamp_min(1e-6)
    return Ground(height, contact, feet - height[:, None], (height[:, None] - heights).relu())


def plane_loss(ground: Ground) -> Tensor:
    """(M,). It levels off, so that a lifted foot pays a fixed price and is not pulled down."""
    squared = (ground.clearance / LIFT).square()
    return (squared / (1 + squared) * (ground.contact > 0)).mean(1)


def below_loss(ground: Ground) -> Tensor:
    return 10 * (ground.depth / LIFT).square().mean(1) * (ground.contact > 0).any(1)
