"""What a body cannot do: bend a joint too far, or the wrong way, or pass through itself."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from artic3d.fitting.losses.term import State, loss
from artic3d.model.skeleton import Skeleton
from artic3d.model.skinning import carried
from artic3d.runtime.devices import constant, indices

STRAIGHTEST, MOST_FOLDED = -0.4, 2.9  # radians
REACH = {"body": 3.5, "neck": 2.5, "head": 3, "ear": 2.5, "horn": 2}  # in a joint's usual swings
USUAL_REACH = 4.5  # for the other roles
HINGE_COST = 4  # of a radian past a hinge's range, against a swing past a joint's reach


@loss("limits", "joints", ranks_views=True)
def limits_loss(state: State) -> Tensor:
    skeleton, joints = state.model.skeleton, state.poses.joints
    reach = constant([REACH.get(bone.role, USUAL_REACH) for bone in skeleton.bones], joints)
    total = (joints.abs() - reach[:, None]).relu().square().sum((1, 2))
    if skeleton.hinges:
        bones, ways = zip(*skeleton.hinges.items())
        rows, above = indices(bones, joints), indices([skeleton.parents[bone] for bone in bones], joints)
        vectors = state.rest.ends - state.rest.starts
        pitches = torch.atan2(-vectors[..., 2], -vectors[..., 1])
        turns = torch.einsum("bj,mbj->mb", state.model.axes[rows, 0], joints[:, rows])
        folds = constant(ways, joints) * (pitches[:, rows] - pitches[:, above] + turns)
        total = total + HINGE_COST * (folds - folds.clamp(STRAIGHTEST, MOST_FOLDED)).square().sum(1)
    return total


CORE = 0.85  # of a part's radius, which nothing else may enter


@cache
def _pairs(skeleton: Skeleton) -> tuple[list[int], list[int]]:
    """Bones whose ends must keep out of others: those of feet, head and tail out of the body, and legs out of twins."""
    bones, depths = skeleton.bones, skeleton.lineage.sum(1)
    far = [n for n, bone in enumerate(bones) if bone.role in ("leg", "tail") and depths[n] > depths[skeleton.limbs[n]]]
    pairs = [(n, m) for n in far + skeleton.face for m, bone in enumerate(bones) if bone.role == "body"]
    pairs += [(n, skeleton.twins[n]) for n in far if bones[n].side]
    ends, others = np.reshape(pairs, (-1, 2)).astype(int).T.tolist()
    return ends, others


@loss("collision", "joints", ranks_views=True)
def collision_loss(state: State) -> Tensor:
    """Only the pose gives way: a body is not thinned to let a leg through."""
    rest, transforms = state.rest, state.posed.transforms
    movers, others = (indices(bones, transforms) for bones in _pairs(state.model.skeleton))
    starts, ends = (carried(joints.detach(), transforms) for joints in (rest.starts, rest.ends))
    radii, offsets, axes = rest.radii.detach(), ends[:, movers] - starts[:, others], (ends - starts)[:, others]
    shares = ((offsets * axes).sum(2) / axes.square().sum(2)).detach().clamp(0, 1)
    distances = ((offsets - shares[..., None] * axes).square().sum(2) + 1e-8).sqrt()
    room = CORE * (torch.lerp(radii[:, others, 0], radii[:, others, 1], shares) + radii[:, movers, 1] / 2)
    return (1 - distances / room).relu().square().sum(1)
