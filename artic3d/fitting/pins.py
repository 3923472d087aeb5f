"""Corrections as the fit needs them: a photo's azimuth, and the pixels at which its bones end."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artic3d.data.corrections import Correction
from artic3d.fitting.anatomy import AnatomyTargets
from artic3d.model.rig import Animal
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.runtime.errors import Artic3dError

type Facings = dict[int, float]  # the azimuths that the user gave, by photo

EXCHANGED_WEIGHT = 0.25  # against a pixel that the user gave, since these are only as exact as the fit was
LEEWAY = 0.6  # radians: how far from the user's word the probe may put a photo's azimuth


@dataclass(frozen=True)
class JointPins:
    points: Tensor  # (N, 2, B) in the crop
    weights: Tensor  # (N, B), and 0 for a bone that is free
    sided: Tensor  # (N,) bool: whether the user has said which leg is which

    def __getitem__(self, rows: list[int] | Tensor) -> JointPins:
        return JointPins(*(values[rows] for values in vars(self).values()))

    def to(self, device: torch.device) -> JointPins:
        return JointPins(*(values.to(device) for values in vars(self).values()))

    @staticmethod
    def of(corrections: Mapping[str, Correction], seen: Observations, skeleton: Skeleton) -> JointPins | None:
        """A bone that the skeleton lacks is passed over."""
        points, weights = torch.zeros(len(seen), 2, len(skeleton)), torch.zeros(len(seen), len(skeleton))
        for n, (id, crop) in enumerate(zip(seen.ids, seen.crops)):
            wanted = corrections.get(id, Correction())
            for pins, weight in ((wanted.exchanged, EXCHANGED_WEIGHT), (wanted.joints, 1)):
                for name, x, y in pins:
                    if (bone := skeleton.named(name)) is not None:
                        points[n, :, bone], weights[n, bone] = torch.tensor(crop.place(x, y)), weight
        sided = weights[:, [bone for leg in skeleton.legs for bone in leg]].any(1)
        return JointPins(points, weights, sided) if weights.any() else None


def heeding(anatomy: AnatomyTargets, facings: Facings, joints: JointPins | None) -> AnatomyTargets:
    """The probe's readings, less those that would draw an animal back from where the user put it."""
    if not (facings or joints):
        return anatomy
    angles, sides = anatomy.angles.clone(), anatomy.sides * (1 if joints is None else ~joints.sided[:, None])
    for photo, azimuth in facings.items():
        gap = math.remainder(float(angles[photo, 0]) - azimuth, math.tau)
        misread = abs(gap) > math.pi / 2
        angles[photo, 0] = azimuth + (0 if misread else min(max(gap, -LEEWAY), LEEWAY))
        sides[photo] *= not misread
    return replace(anatomy, angles=angles, sides=sides)


def legs_named(skeleton: Skeleton, names: tuple[str, ...]) -> list[list[int]]:
    """The left legs whose names start with any of these. The empty name means all, if any."""
    for name in filter(None, names):
        if not any(pair.startswith(name) for pair in skeleton.leg_pairs):
            known = ", ".join(skeleton.leg_pairs) or "none found"
            raise Artic3dError(f"swap_legs: {name!r} starts none of the legs' names ({known})")
    return [leg for pair, leg in skeleton.leg_pairs.items() if pair.startswith(names)]


def still_to_exchange(wanted: Correction, skeleton: Skeleton) -> list[list[int]]:
    """The left legs of the pairs that `swap_legs` names, and that have not been given their places."""
    placed = {skeleton.named(name) for name, *_ in wanted.exchanged}
    pairs = skeleton.leg_pairs.items()
    return [leg for pair, leg in pairs if pair.startswith(wanted.swap_legs) and placed.isdisjoint(leg)]


def with_legs_exchanged(wanted: Correction, animal: Animal) -> Correction:
    """The lower half of each such leg is pinned to where this animal has its twin's."""
    skeleton, pixels = animal.rig.skeleton, animal.camera.pixels(animal.joints())[:, :2].tolist()
    bones = [bone for leg in still_to_exchange(wanted, skeleton) for bone in leg[(len(leg) - 1) // 2 :]]
    bones += [skeleton.twins[bone] for bone in bones]
    places = {skeleton.bones[bone].name: pixels[skeleton.twins[bone]] for bone in bones}
    pins = tuple((name, round(x, 1), round(y, 1)) for name, (x, y) in places.items())
    return replace(wanted, exchanged=wanted.exchanged + pins)
