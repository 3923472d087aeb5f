"""From the signs to one figure an animal, with its reasons."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import torch

from artic3d.fitting.targets import Evidence
from artic3d.model.rig import Animal, Doubt
from artic3d.quality.signs import RIVAL, Signs


class Sign(NamedTuple):
    usual: float  # its mean over generated creatures
    weight: float  # the power by which the error grows with it
    doubt: Doubt


MOVE_JOINTS = "Move its joints to where the photo has them."
CHECK_FACING = "Check which way it faces."
CHECK_MASK = "Check its mask; if that takes in something else, give a box."

# benchmarks/calibrate_quality.py prints these numbers, and USUAL_ERROR.
SIGNS = {
    "misplaced": Sign(0.057, 0.74, Doubt("its parts do not lie where the other photos suggest", MOVE_JOINTS)),
    "strain": Sign(0.143, 0.65, Doubt("its joints are bent far from the usual pose", MOVE_JOINTS)),
    "distortion": Sign(0.027, 0.50, Doubt("its skin was pulled out of shape to reach the outline", CHECK_MASK)),
    "hidden": Sign(0.064, 0.21, Doubt("much of it is hidden or outside the photo", "Leave it out, if that matters.")),
    "depth": Sign(0.087, 0.27, Doubt("its depth is not what the photo suggests", CHECK_FACING)),
    "outline": Sign(0.049, 0.44, Doubt("its outline misses the animal's", CHECK_MASK)),
    "rivals": Sign(0.038, 0.26, Doubt("another pose fits the photo about as well", MOVE_JOINTS)),
}
USUAL_ERROR = 2.56  # in % of an animal's length, where every sign is at its usual level
POOR, POOR_ERROR, STEEPNESS = 0.5, 3.0, 3  # quality falls through the first at this error, and as this power of it
WORTH_SAYING, MOST_DOUBTS = 0.03, 3  # what a sign must add to the logarithm of the error
POOR_IOU, GRAVE = 0.75, 0.1  # the second is what a grave doubt leaves of the quality

STRANGE = Doubt("it seems to be another species than the model's", "If so, fit it with photos of its own kind.")
SPARED = Doubt("it shows wings or horns that the skeleton lacks", "Leave it out, or fit such photos by themselves.")


def pooled(signs: Signs, animals: list[Animal]) -> Signs:
    """As SIGNS has them. One that could not be measured is at its usual level."""
    rivals = sum(values for name, values in signs.items() if name.startswith(RIVAL))
    signs = signs | {"rivals": torch.as_tensor(rivals), "outline": torch.tensor([1 - a.iou for a in animals])}
    return {name: signs.get(name, torch.full((len(animals),), sign.usual)) for name, sign in SIGNS.items()}


def assessed(animals: list[Animal], signs: Signs, evidence: Evidence) -> list[Animal]:
    """All in the order of the evidence."""
    levels, result = pooled(signs, animals), []
    for n, animal in enumerate(animals):
        shares = {name: s.weight * math.log((1 + float(levels[name][n]) / s.usual) / 2) for name, s in SIGNS.items()}
        quality = 1 / (1 + (USUAL_ERROR * math.exp(sum(shares.values())) / POOR_ERROR) ** STEEPNESS)
        grave = list(_grave_doubts(animal, n, evidence))
        quality = round(quality * (GRAVE if grave else 1), 3)

        rivals = {name.removeprefix(RIVAL): float(risk[n]) for name, risk in signs.items() if name.startswith(RIVAL)}
        likeliest = _rival_doubt(max(rivals, key=rivals.__getitem__), animal)
        names = sorted(shares, key=lambda name: -shares[name])[:MOST_DOUBTS]
        names = [name for name in names if shares[name] > WORTH_SAYING] or names[: quality < POOR]
        doubts = grave + [likeliest if name == "rivals" else SIGNS[name].doubt for name in names]
        faults = [doubt.reason for doubt in doubts] if quality < POOR else []
        result.append(replace(animal, quality=quality, doubts=doubts, faults=faults))
    return result


def _grave_doubts(animal: Animal, n: int, evidence: Evidence) -> Iterator[Doubt]:
    """What makes a fit poor, whatever the signs say."""
    if evidence.seen.strange[n] and not evidence.unlike_species:
        yield STRANGE
    if animal.id in evidence.spared:
        yield SPARED
    if animal.iou < POOR_IOU:
        yield Doubt(f"its outline agrees with the mask by only {animal.iou:.0%}", CHECK_MASK)


def _rival_doubt(rival: str, animal: Animal) -> Doubt:
    if rival in (skeleton := animal.rig.skeleton).leg_pairs:
        advice = f"If so, correct it with swap_legs={skeleton.pair_word(rival)}."
        return Doubt(f"the {skeleton.pair_title(rival)} may be exchanged", advice)
    return {
        "turned head": Doubt("the head may be turned another way", "Move the muzzle to where the photo has it."),
        "reversed depth": Doubt("its near and far ends may be exchanged", CHECK_FACING),
    }.get(rival, SIGNS["rivals"].doubt)
