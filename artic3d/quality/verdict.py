"""What may be wrong with a whole run, which no correction of one animal would mend."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch.nn.functional as F
from scipy.cluster.hierarchy import fcluster, linkage

from artic3d.model.body_plans import PLANS
from artic3d.model.rig import Animal, Doubt
from artic3d.perception.observations import Observations
from artic3d.runtime.progress import listed

MOST_LISTED = 5


@dataclass(frozen=True)
class Verdict:
    doubts: list[Doubt]  # about the whole run
    poor: list[Animal]  # the worst first
    animals: int
    notes: list[str] | None = None  # a sequence has these, and no command that mends it

    @property
    def doubtful(self) -> bool:
        return bool(self.doubts)

    def __str__(self) -> str:
        lines = [f"Poor fits: {len(self.poor)} of {self.animals}."]
        lines += [f"  {animal.summary()}" for animal in self.poor[:MOST_LISTED]]
        lines += [f"  Also {listed([a.id for a in self.poor[MOST_LISTED:]], 10)}."] * (len(self.poor) > MOST_LISTED)
        if self.notes is not None:
            lines += self.notes
        elif self.poor:
            lines += [
                "The report shows each beside its photo, and builds the `artic3d correct` command for your changes."
            ]
        lines += [f"Doubtful run: {doubt.reason}. {doubt.advice}" for doubt in self.doubts]
        return "\n".join(lines if self.doubts else [*lines, "Nothing about the run as a whole is doubtful."])


def verdict_on(
    seen: Observations, animals: list[Animal], plan: str | None, individual: bool = False, species: str | None = None
) -> Verdict:
    """`plan` is the body plan that the skeleton was made from, and `species` the one that the fit started from."""
    poor = sorted((animal for animal in animals if animal.faults), key=lambda animal: animal.standing)
    # What is wrong with the photos explains the rest.
    doubts = [*_not_animals(seen), *(() if individual or species else _mixed(seen)), *_unlike(seen, species)]
    if not doubts:
        doubts = [*_skeleton(seen, plan, len(poor) / len(animals), species), *(() if species else _side_views(animals))]
    return Verdict([*doubts, *_unchecked(seen, individual, species)], poor, len(animals))


def _unlike(seen: Observations, species: str | None) -> Iterator[Doubt]:
    if species and seen.mostly_strange:
        yield Doubt(
            f"the photos do not look like the given species ({species}), which fills in what they do not show",
            "Use a closer species, or fit about 30 photos without one.",
        )


ANIMAL_LIKE = 0.57  # the probe's surest plan times its surest parts: above 0.63 in sets of animals, and below 0.52 else


def _not_animals(seen: Observations) -> Iterator[Doubt]:
    if readings := seen.readings:
        inside = F.normalize(F.adaptive_avg_pool2d(seen.masks.float(), readings.parts.shape[1]).flatten(1), p=1)
        parts = (inside * readings.parts.amax(3).flatten(1) / 255).sum(1)
        if (parts * readings.plans[:, :-1].amax(1)).median() < ANIMAL_LIKE:
            yield Doubt(
                "the photos do not seem to show animals, or none with four legs, two, six, wings or fins",
                "Check the folder, and stages/1-masks.jpg. If the wrong things were found, pass --boxes.",
            )


UNRELATED = 0.52  # the median distance between two photos' looks: up to 0.43 in one species, and from 0.58 in eight
APART, LEAST_APART, LEAST_GROUP = 2.3, 0.25, 3  # two groups' distance: over their widths, and in itself; and photos
MANY_STRANGE = 0.1  # of the photos


def _mixed(seen: Observations) -> Iterator[Doubt]:
    advice = "Give each species a folder of its own, or correct the others with leave_out=true; then fit again."
    strange = [id for id, odd in zip(seen.ids, seen.strange) if odd]
    if len(strange) >= MANY_STRANGE * len(seen):
        yield Doubt(f"some photos seem to show another species ({listed(strange, MOST_LISTED)})", advice)
        return
    if not seen.learned.exemplars or len(looks := seen.learned.exemplars.looks.numpy()) < 2:
        return
    distances, others = 1 - looks @ looks.T, ~np.eye(len(looks), dtype=bool)
    first = fcluster(linkage(looks, "ward"), 2, "maxclust") == 1
    width = max(
        distances[np.outer(group, group) & others].sum() / max(group.sum() ** 2 - group.sum(), 1)
        for group in (first, ~first)
    )
    two_groups = LEAST_GROUP <= first.sum() <= len(looks) - LEAST_GROUP
    if two_groups and distances[np.outer(first, ~first)].mean() > max(APART * width, LEAST_APART):
        yield Doubt("the photos seem to show two species", advice)
    elif np.median(distances[others]) > UNRELATED:
        yield Doubt("the photos seem to show several species", advice)


SURE_PLAN = 0.6  # of the photos


def _skeleton(seen: Observations, plan: str | None, poor: float, species: str | None) -> Iterator[Doubt]:
    advice = "Look at stages/2-skeleton.jpg. If its limbs are wrong, fit again with --body-plan or --reference."
    shares = dict(zip(PLANS, seen.readings.plans.mean(0).tolist())) if seen.readings else {}
    if shares and (share := shares[plan := plan or max(shares, key=shares.__getitem__)]) < SURE_PLAN:
        yield Doubt(f"the skeleton may be wrong, as only {share:.0%} of the photos show the {plan} body plan", advice)
    elif poor > 0.5 and not species:
        yield Doubt(
            "most animals fit poorly, so the skeleton or the shared shape may be wrong",
            f"{advice} If they are right, add photos of whole animals that stand.",
        )


SIDE_ON, FEWEST_SIDE_VIEWS = 0.7, 3  # the sine of the angle between a view and the animal's length; and photos


def _side_views(animals: list[Animal]) -> Iterator[Doubt]:
    count = sum(1 - float(animal.camera.rotation[2, 2]) ** 2 > SIDE_ON**2 for animal in animals)
    if count < FEWEST_SIDE_VIEWS:
        yield Doubt(
            f"there are too few side views ({count}), so the length of the body is a guess",
            "Fit again with a few photos of whole animals from the side.",
        )


FEWEST_PHOTOS = 3  # from which a shape is learned


def _unchecked(seen: Observations, individual: bool, species: str | None) -> Iterator[Doubt]:
    if len(seen) < FEWEST_PHOTOS and not (species or seen.learned.exemplars):
        yield Doubt(
            "one or two photos say little about a shape, so it is mostly that of a generic body plan",
            "Fit again with more photos, or with --species and a file that was learned from more.",
        )
    elif not seen.learned.exemplars and not individual:
        yield Doubt(
            "it was fitted to under 8 photos, so nothing checked for riders, owners or other species",
            "Fit again with more photos; about 30 are best.",
        )
    if not seen.readings:
        yield Doubt(
            "the anatomy probe was off, so nothing checked the depth, the skeleton, or that the photos show animals",
            "Fit again with the default features.",
        )
