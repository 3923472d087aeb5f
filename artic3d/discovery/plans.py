"""Skeletons from generic body plans, with the limbs and the proportions that the probe read in all the photos."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F

from artic3d.discovery.lift import NECK, TAIL, THINNEST_BONE, distance_to
from artic3d.geometry.mesh import unit
from artic3d.model.body_plans import JOINTS, LIMBS, PARTS, PLANS
from artic3d.model.skeleton import LEAST_X, NAPE, Bone, Skeleton
from artic3d.perception.observations import Observations


@dataclass(frozen=True)
class Census:
    """The ensemble's anatomy, as the probe sees it."""

    plans: dict[str, float]  # each one's share of the photos, the largest first. The rest fit none
    sightings: dict[str, np.ndarray]  # (N,) from 0 to 1: how clearly each photo shows each limb
    votes: np.ndarray  # (N,)

    def shows(self, limb: str) -> bool:
        return bool(np.average(self.sightings[limb], weights=self.votes) >= QUORUM)


QUORUM = 0.2  # limbs hide more often than they are imagined, so this share of the photos settles that one exists
CLEAR_AREA = 0.002  # of the animal: a part that covers this much is clearly there


def take_census(seen: Observations) -> Census:
    assert seen.readings
    readings, votes = seen.readings, seen.votes() + 1e-6
    inside = F.adaptive_avg_pool2d(seen.masks.float(), readings.parts.shape[1])
    areas = torch.stack(
        [p.argmax(2).flatten().bincount(m.flatten(), p.shape[2]) / m.sum() for p, m in zip(readings.parts, inside)]
    )
    sightings = {
        name: ((areas[:, PARTS[name]].sum(1) / CLEAR_AREA).clamp_max(1) * has).numpy()
        for name, has in zip(LIMBS, readings.limbs.T)
    }
    shares = dict(zip(PLANS, (votes @ readings.plans / votes.sum()).tolist()))
    return Census(dict(sorted(shares.items(), key=lambda item: -item[1])), sightings, votes.numpy())


SPAN = 1.67  # the model's longest side, which is an animal's in its crop
ANY_PHOTO = 0.02  # added to each photo's say on a limb
THINNEST_BLADE = 0.85  # as a flatness
ROUND = 0.35  # a part that is less flat than this is left to the fit, which widens and narrows each by itself


def planned(plan: str, census: Census, seen: Observations) -> Skeleton:
    assert seen.readings
    names = {*PLANS[plan].always, *filter(census.shows, PLANS[plan].maybe)}
    index, lines = list(PLANS).index(plan), {}
    builds, fits = seen.readings.builds[:, index].double().numpy(), seen.readings.plans[:, index].numpy()
    for name, limb in LIMBS.items():
        if name in names and (limb.parent is None or limb.parent in lines):
            # Each limb is measured from its anchor, in the photos that show it.
            weights = census.votes * (fits + ANY_PHOTO) * (census.sightings[name] + ANY_PHOTO)
            mean = np.average(builds, 0, weights)
            lines[name] = mean[JOINTS[name]].copy()
            if limb.parent:
                lines[name][:, :3] += (lines[limb.parent] - mean[JOINTS[limb.parent]])[limb.anchor, :3]
    lines["neck"][-1, 3] = min(lines["neck"][-1, 3], NAPE * lines["head"][0, 3])
    joints = np.concatenate(list(lines.values()))
    low, high = (joints[:, :3] - joints[:, 3:4]).min(0), (joints[:, :3] + joints[:, 3:4]).max(0)
    low[0] = -high[0]

    bones: dict[str, list[Bone]] = {}
    for name, line in lines.items():
        line[:, :3] -= (low + high) / 2
        line[:, :4] *= SPAN / (high - low).max()
        label = "leg" if name == "hind_leg" and "front_leg" not in lines else name
        bones[name] = _bones(name, label, line, bones)
    return Skeleton.from_half([bone for limb in bones.values() for bone in limb])


LONGEST_NECK_BONE, MOST_NECK_BONES = 2.5, 6  # in the neck's radii


def _bones(name: str, label: str, line: np.ndarray, earlier: dict[str, list[Bone]]) -> list[Bone]:
    """From (J, 7) joints. A short neck or tail gets fewer bones, and a slender neck more, so that it can curve."""
    from scipy.interpolate import CubicSpline

    limb, flat = LIMBS[name], line[:, 4:].mean(0)
    if division := {"neck": NECK, "tail": TAIL}.get(name):
        thickest = max(max(bone.radii) for bone in earlier["spine"])
        length = np.linalg.norm(np.diff(line[:, :3], axis=0), axis=1).sum()
        count = min(int(length / line[:, 3].mean() / LONGEST_NECK_BONE), MOST_NECK_BONES) * (name == "neck")
        if count > limb.bones:
            line = CubicSpline(np.linspace(0, 1, len(line)), line, bc_type="natural")(np.linspace(0, 1, count + 1))
        else:
            line = line[np.linspace(0, limb.bones, division.count(length, thickest) + 1).round().astype(int)]
    line[:, 0], line[:, 3] = line[:, 0].clip(10 * LEAST_X) * limb.paired, line[:, 3].clip(THINNEST_BONE)
    if not limb.paired:  # it is its own mirror image
        flat = flat * ((1, 0, 0) if abs(flat[0]) > np.linalg.norm(flat[1:]) else (0, 1, 1))
    flat = unit(flat) * min(float(np.linalg.norm(flat)), THINNEST_BLADE) * (np.linalg.norm(flat) > ROUND)

    parent = None
    if limb.parent:
        holders = earlier[limb.parent]
        fixed = holders[min(limb.anchor, len(holders) - 1)]
        on_the_body = limb.parent == "spine" and limb.role in ("leg", "wing", "fin")
        parent = min(holders, key=lambda bone: distance_to(bone, line[0, :3] * (0, 1, 1))) if on_the_body else fixed
        if name == "head":
            line[:, :3] += parent.end - line[0, :3]
    bones = []
    for n, (start, end) in enumerate(pairwise((line[:, :4].round(4) + 0.0).tolist())):
        title = ("head", "muzzle")[n] if name == "head" else f"{label}_{n + 1}" if len(line) > 2 or division else label
        joints = tuple(start[:3]), tuple(end[:3]), (start[3], end[3]), tuple((flat.round(3) + 0.0).tolist())
        bones.append(parent := Bone(title + ".L" * limb.paired, parent.name if parent else None, limb.role, *joints))
    return bones


def grafted(skeleton: Skeleton, plan: Skeleton) -> Skeleton:
    """A skeleton that an outline gave, with what the plan has on its head, which no side view can place."""
    ours, theirs = (s.bones[s.face[0]] for s in (skeleton, plan))
    # Both heads lie in the plane of symmetry, where a turn and a scale are one complex factor.
    ours_at, theirs_at = (complex(bone.start[2], bone.start[1]) for bone in (ours, theirs))
    ours_tip, theirs_tip = (complex(*s.bones[s.face[-1]].end[:0:-1]) for s in (skeleton, plan))
    turn, scale = (ours_tip - ours_at) / (theirs_tip - theirs_at), max(ours.radii) / max(theirs.radii)

    def moved(point: tuple[float, float, float]) -> tuple[float, float, float]:
        place = ours_at + (complex(point[2], point[1]) - theirs_at) * turn / abs(turn) * scale
        return point[0] * scale, place.imag, place.real

    grafts = [
        replace(
            bone, start=moved(bone.start), end=moved(bone.end), radii=(scale * bone.radii[0], scale * bone.radii[1])
        )
        for n, bone in enumerate(plan.half)
        if plan.lineage[n, plan.face[0]] and n not in plan.face and bone.name not in skeleton.index
    ]
    return Skeleton.from_half(skeleton.half + grafts, skeleton.reference)
