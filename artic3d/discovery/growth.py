"""Ears, horns, tusks and flippers: limbs that no single side view can place, found across the ensemble."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from artic3d.discovery.anatomy import Anatomy
from artic3d.discovery.lift import chain
from artic3d.fitting.fit import Fit
from artic3d.fitting.targets import Targets
from artic3d.geometry.sampling import sample_crop
from artic3d.geometry.sphere import sphere
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.skeleton import Bone, Skeleton
from artic3d.model.skinning import skin


@dataclass(frozen=True)
class Sighting:
    photo: int
    ends: np.ndarray  # (2, 2): where it leaves the body, and its tip
    radius: float
    feature: Tensor
    rear: bool  # it passed for a tail, as a flipper can from the front


ALIKE = 0.5  # cosine between the features of two sightings of one limb
QUORUM, FEWEST_PHOTOS = 0.13, 3  # a limb must show in this share of the examined photos, and in this many
MOST_PAIRS = 3
SPENT = 0.3  # a sighting that is like more than this share of a group goes with it
TAIL_SHARE = 0.4  # a group is the tail if more of it than this passed for one


def grown(fit: Fit, targets: Targets, anatomies: dict[int, Anatomy]) -> Skeleton:
    """The fitted skeleton, with a pair of limbs for each kind of branch that enough photos show and it lacks."""
    skeleton = fit.model.shape.fitted_skeleton()
    sightings = _sightings(fit, targets, anatomies)
    bones, quorum = skeleton.half, max(FEWEST_PHOTOS, QUORUM * len(anatomies))
    pairs = 0
    while sightings and pairs < MOST_PAIRS:
        features = torch.stack([sighting.feature for sighting in sightings])
        alike = (features @ features.T > ALIKE).cpu().numpy()
        members = alike[np.argmax([len({s.photo for s, same in zip(sightings, row) if same}) for row in alike])]
        group = [sighting for sighting, member in zip(sightings, members) if member]
        if len({sighting.photo for sighting in group}) < quorum:
            break
        sightings = [sighting for sighting, near in zip(sightings, alike[members].mean(0) > SPENT) if not near]
        if np.mean([sighting.rear for sighting in group]) > TAIL_SHARE:
            continue
        limb, earlier = _triangulate(group, fit, skeleton, bones), bones[len(skeleton.half) :]
        if limb and not any(np.linalg.norm(np.subtract(b.start, limb[0].start)) < limb[0].length for b in earlier):
            bones, pairs = bones + limb, pairs + 1
    return Skeleton.from_half(bones, skeleton.reference)


SAME_PLACE = 0.1  # in half-sides of the crop: a tip this near to a slender part of the model is that part
SLENDER = 0.9  # a branch's least length, in its radius halfway along


def _sightings(fit: Fit, targets: Targets, anatomies: dict[int, Anatomy]) -> list[Sighting]:
    """The slender branches with no role, but for those that look like a leg, or lie at a tail or a nose."""
    skeleton, features = fit.model.skeleton, fit.features
    known = torch.nn.functional.normalize(features.sums.sum(0), dim=1)
    parts = fit.model.surface.part[features.vertices[0]].tolist()
    bones = [skeleton.bones[part] for part in parts]
    is_slender = [
        bone.role in ("tail", "ear", "horn", "other") or part == skeleton.muzzle for bone, part in zip(bones, parts)
    ]
    slender = known.new_tensor(is_slender).bool()
    theirs = fit.model.pose(fit.model.shape(), fit.poses).crop[:, :2, features.vertices[:, slender].flatten()].mT
    found = []
    for photo, anatomy in anatomies.items():
        for branch in [*anatomy.others, *filter(None, [anatomy.tail])]:
            points, radii = anatomy.tree.points[branch.nodes], anatomy.tree.radii[branch.nodes]
            outer = targets.features.new_tensor(points[len(points) // 2 :])
            feature = sample_crop(targets.features[photo, None], outer[None])[0].mean(1)
            feature = feature / feature.norm()
            leglike = bones[int((known @ feature).argmax())].role == "leg"
            taken = leglike or ((theirs[photo] - outer[-1]).norm(dim=1) < SAME_PLACE).any()
            if branch.length > SLENDER * radii[len(radii) // 2] and not taken:
                radius = float(radii[len(radii) // 3])
                found.append(Sighting(photo, points[[0, -1]], radius, feature, branch is anatomy.tail))
    return found


LENGTH_QUANTILE = 0.8  # of the sightings' lengths: above the median, since a view can only shorten a limb

# The socket's cost, in the model's units.
LARGEST_MISS = 0.2  # that one sighting counts for
APART_WEIGHT = 0.3
APART_GIRTHS, APART_RADII = 0.45, 1.3  # the x that the pull aims for: in the part's radius, or else in the limb's
WRONG_PART_COST = 10  # it rules out the tail and the paired limbs
MOST_COST, MOST_COST_A_LENGTH = 0.06, 0.25  # past their sum, the sightings agree on no socket
SKULL_REACH = 2  # in the skull's radii: a socket on the neck that is this near belongs to the head

# The tip's.
LEAST_OUTWARDS = 0.15  # the x of the limb's direction
TIP_CLEARANCE = 0.3  # in a part's radii: a tip that is nearer to it than this counts as buried
BURIED_WEIGHT = 0.3  # in the limb's lengths


@torch.no_grad()
def _triangulate(group: list[Sighting], fit: Fit, skeleton: Skeleton, bones: list[Bone]) -> list[Bone]:
    """Search the surface for the socket, and the space around it for the tip. A photo may show either twin."""
    model, rest = fit.model, fit.model.shape()
    poses = fit.poses[[sighting.photo for sighting in group]]
    posed = model.pose(rest, poses)
    seen = posed.lens.new_tensor(np.array([sighting.ends for sighting in group]))
    scale = poses.zoom.exp()

    def misses(points: Tensor, carriers: Tensor, end: int) -> Tensor:
        """(sightings, P) in the model's units, for (P, 3) left points carried by these bones."""
        weights = torch.eye(len(skeleton), device=points.device)[:, carriers]
        twins = (points.T[None] * points.new_tensor(flip)[:, None] for flip in ((1, 1, 1), MIRROR))
        crops = torch.stack([posed.project(skin(twin, weights, posed.transforms))[:, :2] for twin in twins])
        return (crops - seen[:, end, :, None]).square().sum(2).amin(0).sqrt() / scale[:, None]

    places, parts = fit.features.places, model.surface.part[fit.features.vertices[0]]
    girth = rest.radii[0, parts].mean(1)
    on_midline = places.new_tensor([bone.side == 0 and bone.role != "tail" for bone in skeleton.bones])[parts]
    length = float(((seen[:, 1] - seen[:, 0]).norm(dim=1) / scale).cpu().quantile(LENGTH_QUANTILE))
    radius = float((seen.new_tensor([sighting.radius for sighting in group]) / scale).median())
    # Side views say nothing of x, so a weak pull keeps the twins apart.
    wanted_x = torch.maximum(APART_GIRTHS * girth, girth.new_tensor(APART_RADII * radius))
    apart = APART_WEIGHT * (wanted_x - places[:, 0]).relu()
    cost = misses(places, parts, 0).clamp_max(LARGEST_MISS).mean(0) + apart + WRONG_PART_COST * (1 - on_midline)
    socket, parent = places[cost.argmin()], parts[cost.argmin()]
    if cost.min() > MOST_COST + MOST_COST_A_LENGTH * length:
        return []
    head = skeleton.face[0]
    near_skull = (socket - rest.starts[0, head]).norm() < SKULL_REACH * rest.radii[0, head].max()
    if parent == skeleton.parents[head] and near_skull:
        parent = parent.new_tensor(head)

    around = rest.points.new_tensor(sphere(2).points)
    around = around[around[:, 0] > LEAST_OUTWARDS]
    tips = (socket + length * around).contiguous()
    buried = model.shape.depth_in_parts(rest, tips).amax(0).add(TIP_CLEARANCE).relu()
    tip = tips[(misses(tips, parent.expand(len(tips)), 1).mean(0) + BURIED_WEIGHT * length * buried).argmin()]
    return _limb(skeleton.bones[int(parent)], socket, tip, length, radius, bones)


DEEPEST_ROOT = 0.2  # of its length: a limb starts one radius under the surface, but no deeper than this
ROOT_RADIUS, TIP_RADIUS = 1.1, 0.55  # times the radius that was seen
LOWEST_EAR = 0.3  # of its length: a limb on the head that ends further below its socket is a tusk
LONGEST_SINGLE_BONE = 0.25  # in the model's units


def _limb(holder: Bone, socket: Tensor, tip: Tensor, length: float, radius: float, bones: list[Bone]) -> list[Bone]:
    """The bones of a left limb, under a name that none of the others has."""
    start = socket - (tip - socket) * min(DEEPEST_ROOT, radius / length)
    line = np.array([[*start.tolist(), ROOT_RADIUS * radius], [*tip.tolist(), TIP_RADIUS * radius]])
    name = "arm" if holder.role == "body" else "ear" if tip[1] > socket[1] - LOWEST_EAR * length else "tusk"
    role = {"ear": "ear", "tusk": "horn", "arm": "other"}[name]
    if earlier := {bone.name[:-2].split("_")[0] for bone in bones if bone.name.startswith(name)}:
        name += str(len(earlier) + 1)
    return chain(name, holder, role, line, 2 if length > LONGEST_SINGLE_BONE else 1, ".L")
