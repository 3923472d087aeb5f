"""Ground contact, after BITE: feet that touch lie in one plane, and nothing lies below it.

The plane is level in the model's frame, so a photo's camera says how it is tilted and only its height is left.
BITE learns which vertices touch from labels. Here a foot touches if it is about as low as the lowest one.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting.losses.term import State, loss
from artic3d.geometry.sampling import sample_crop
from artic3d.model.animal import Model, Posed
from artic3d.model.pose import Poses
from artic3d.runtime.devices import constant, indices

PROBES = 96
SOLE = 0.01  # the softness of "lowest", in the model's units
LIFT = 0.07  # a foot this much above the ground is as likely to be lifted as to be misplaced
FOOTING = 0.1  # how far inside its feet a standing animal keeps its weight
HANGING = 2 * LIFT  # an animal with anything this far below its feet stands on no ground
PLANTED = 0.3  # the contact from which a foot bears weight
HIDDEN = 0.7  # the contact of a foot that the photo does not show, against one that it does
LIMB_MASS = 0.4  # of a limb's surface for its radius, against the body's
DEPTH_COST = 10
DIRECTIONS = 8  # in which balance is tested


@dataclass(frozen=True)
class Ground:
    height: Tensor  # (M,)
    contact: Tensor  # (M, legs) from 0 to 1; all 0 for an animal that is left free
    clearance: Tensor  # (M, legs) of each foot above the plane
    depth: Tensor  # (M, K) of the given vertices below it
    stance: Tensor  # (M, legs, 2): each foot's x and z from under the centre of mass


def probes(model: Model, spread: Tensor) -> Tensor:
    """Of (2, P) evenly spread vertices, those that `find_ground` needs: the first few, and then more on the feet."""
    on_foot = _on_foot(model, spread[0, PROBES // 2 :]).any(0).nonzero()[: PROBES // 2, 0]
    return torch.cat([spread[:, : PROBES // 2].flatten(), spread[:, PROBES // 2 + on_foot].flatten()])


def _on_foot(model: Model, vertices: Tensor) -> Tensor:
    return model.surface.part[vertices] == indices([leg[-1] for leg in model.skeleton.legs], vertices)[:, None]


def find_ground(model: Model, posed: Posed, poses: Poses, vertices: Tensor, known: Tensor, hidden: float = 0) -> Ground:
    in_camera = posed.camera(vertices)
    points = poses.camera_from_model().mT @ in_camera
    heights, parts, on_foot = points[:, 1], model.surface.part[vertices[:PROBES]], _on_foot(model, vertices)
    sole = (-heights.detach()[:, None] / SOLE - 1e3 * ~on_foot).softmax(2)
    feet = (sole * heights[:, None]).sum(2)
    with torch.no_grad():
        places = posed.project(in_camera @ sole.mT)[:, :2].mT
        shown = torch.where(sample_crop(known, places)[:, 0] > 0.5, 1, hidden)
        contact = shown / (1 + ((feet - feet.amin(1, keepdim=True)) / LIFT).square()) ** 2
        # Whatever perches, flies or jumps has much of itself below its feet, or no two feet level.
        level = (contact * feet).sum(1) / contact.sum(1).clamp_min(1e-6)
        hanging = (level[:, None] - heights > HANGING).any(1)
        contact = contact * ~hanging[:, None]
    height = (contact * feet).sum(1) / contact.sum(1).clamp_min(1e-6)
    # A patch of a part's surface holds a volume in proportion to the part's radius.
    radii = [sum(bone.radii) * (1 if bone.role == "body" else LIMB_MASS) for bone in model.skeleton.bones]
    mass = F.normalize(constant(radii, heights)[parts], p=1, dim=0)
    stance = sole @ points[:, ::2].mT - (points[:, ::2, :PROBES] @ mass)[:, None]
    return Ground(height, contact, feet - height[:, None], (height[:, None] - heights).relu(), stance)


@loss("ground", ranks_views=True)
def ground_loss(state: State) -> Tensor:
    if not state.model.skeleton.legs:
        return torch.zeros_like(state.poses.zoom)
    # A foot past the photo's edge or in tall grass has no say in the view. The last phase, which warps, sets it down.
    ground = find_ground(state.model, state.posed, state.poses, state.probes, state.known, HIDDEN * bool(state.warp))
    return plane_loss(ground) + below_loss(ground) + balance_loss(ground)


def plane_loss(ground: Ground) -> Tensor:
    """(M,). It levels off, so that a lifted foot pays a fixed price and is not pulled down."""
    squared = (ground.clearance / LIFT).square()
    return (squared / (1 + squared) * (ground.contact > 0)).mean(1)


def below_loss(ground: Ground) -> Tensor:
    return DEPTH_COST * (ground.depth / LIFT).square().mean(1) * (ground.contact > 0).any(1)


def balance_loss(ground: Ground) -> Tensor:
    """(M,). With three or more feet down, they should reach past the centre of mass in every direction."""
    angles = torch.arange(DIRECTIONS, device=ground.stance.device) * torch.pi / (DIRECTIONS / 2)
    reach = ground.stance @ torch.stack([angles.cos(), angles.sin()]) - (ground.contact < PLANTED)[..., None].float()
    short = ((FOOTING - reach.amax(1)) / FOOTING).relu().square()
    return (short / (1 + short)).mean(1) * ((ground.contact >= PLANTED).sum(1) >= 3)
