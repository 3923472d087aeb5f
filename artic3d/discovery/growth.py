"""Ears, horns, tusks and flippers: limbs that no single side view can place, found across the ensemble."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from artic3d.discovery.anatomy import Anatomy
from artic3d.discovery.lift import chain
from artic3d.fitting.fit import Fit
from artic3d.fitting.targets import Targets, sample_crop
from artic3d.geometry.sphere import sphere
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.skeleton import Bone, Skeleton
from artic3d.model.skinning import skin

ALIKE = 0.5  # cosine between the features of two sightings of one limb
QUORUM = 0.13
MOST_PAIRS = 3


@dataclass(frozen=True)
class Sighting:
    photo: int
    ends: np.ndarray  # (2, 2): where it leaves the body, and its tip
    radius: float
    feature: Tensor
    rear: bool  # it passed for a tail, as a flipper can from the front


def grown(fit: Fit, targets: Targets, anatomies: dict[int, Anatomy]) -> Skeleton:
    """The fitted skeleton, with a pair of limbs for each kind of branch that enough photos show and it lacks."""
    skeleton = fit.model.shape.fitted_skeleton()
    sightings = _sightings(fit, targets, anatomies)
    bones, quorum = skeleton.half, max(3, QUORUM * len(anatomies))
    pairs = 0
    while sightings and pairs < MOST_PAIRS:
        features = torch.stack([sighting.feature for sighting in sightings])
        alike = (features @ features.T > ALIKE).cpu().numpy()
        members = alike[np.argmax([len({s.photo for s, same in zip(sightings, row) if same}) for row in alike])]
        group = [sighting for sighting, member in zip(sightings, members) if member]
        if len({sighting.photo for sighting in group}) < quorum:
            break
        sightings = [sighting for sighting, near in zip(sightings, alike[members].mean(0) > 0.3) if not near]
        limb = [] if np.mean([sighting.rear for sighting in group]) > 0.4 else _triangulate(group, fit, skeleton, bones)
        if limb and not any(
            np.linalg.norm(np.subtract(b.start, limb[0].start)) < limb[0].length for b in bones[len(skeleton.half) :]
        ):
            bones, pairs = bones + limb, pairs + 1
    return Skeleton.from_half(bones, skeleton.reference)


def _sightings(fit: Fit, targets: Targets, anatomies: dict[int, Anatomy]) -> list[Sighting]:
    """The slender branches with no role, but for those that look like a leg, or lie at a tail or a nose."""
    skeleton, features = fit.model.skeleton, fit.features
    known = torch.nn.functional.normalize(features.sums.sum(0), dim=1)
    parts = fit.model.surface.part[features.vertices[0]].tolist()
    bones = [skeleton.bones[part] for part in parts]
    slender = known.new_tensor(
        [b.role in ("tail", "other") or p == skeleton.muzzle for b, p in zip(bones, parts)]
    ).bool()
    theirs = fit.model.pose(fit.model.shape(), fit.poses).crop[:, :2, features.vertices[:, slender].flatten()].mT
    found = []
    for photo, anatomy in anatomies.items():
        for branch in [*anatomy.others, *filter(None, [anatomy.tail])]:
            points, radii = anatomy.tree.points[branch.nodes], anatomy.tree.radii[branch.nodes]
            outer = targets.features.new_tensor(points[len(points) // 2 :])
            feature = sample_crop(targets.features[photo, None], outer[None])[0].mean(1)
            feature = feature / feature.norm()
            taken = (
                bones[int((known @ feature).argmax())].role == "leg"
                or ((theirs[photo] - outer[-1]).norm(dim=1) < 0.1).any()
            )
            if branch.length > 0.9 * radii[len(radii) // 2] and not taken:
                found.append(
                    Sighting(photo, points[[0, -1]], float(radii[len(radii) // 3]), feature, branch is anatomy.tail)
                )
    return found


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
    length = float(((seen[:, 1] - seen[:, 0]).norm(dim=1) / scale).quantile(0.8))
    radius = float((seen.new_tensor([sighting.radius for sighting in group]) / scale).median())
    # Side views say nothing of x, so a weak pull keeps the twins apart.
    apart = 0.3 * (torch.maximum(0.45 * girth, girth.new_tensor(1.3 * radius)) - places[:, 0]).relu()
    cost = misses(places, parts, 0).clamp_max(0.2).mean(0) + apart + 10 * (1 - on_midline)
    socket, parent = places[cost.argmin()], parts[cost.argmin()]
    if cost.min() > 0.06 + 0.25 * length:
        return []
    head = skeleton.face[0]
    if parent == skeleton.parents[head] and (socket - rest.starts[0, head]).norm() < 2 * rest.radii[0, head].max():
        parent = parent.new_tensor(head)

    around = rest.points.new_tensor(sphere(2).points)
    around = around[around[:, 0] > 0.15]
    tips = (socket + length * around).contiguous()
    buried = model.shape.depth_in_parts(rest, tips).amax(0).add(0.3).relu()
    tip = tips[(misses(tips, parent.expand(len(tips)), 1).mean(0) + 0.3 * length * buried).argmin()]
    start = socket - (tip - socket) * min(0.2, radius / length)
    line = np.array([[*start.tolist(), 1.1 * radius], [*tip.tolist(), 0.55 * radius]])
    holder = skeleton.bones[int(parent)]
    name = "arm" if holder.role == "body" else "ear" if tip[1] > socket[1] - 0.3 * length else "tusk"
    if earlier := {bone.name[:-2].split("_")[0] for bone in bones if bone.name.startswith(name)}:
        name += str(len(earlier) + 1)
    return chain(name, holder, "other", line, 2 if length > 0.25 else 1, ".L")
