"""The skeleton stage: try candidates on the ensemble, keep the one that explains it best, and grow what it lacks."""

import copy
import math
from dataclasses import dataclass

import numpy as np

from artic3d.config import Settings
from artic3d.discovery.candidates import examine, rank_references
from artic3d.discovery.cues import Cues
from artic3d.discovery.growth import grown
from artic3d.discovery.lift import lift
from artic3d.fitting.fit import Fit
from artic3d.fitting.stages import audition, start, with_skeleton
from artic3d.fitting.targets import Targets
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import track

LEG_WEIGHT = 0.07  # for each pair: where legs are often hidden, a skeleton without them is a little cheaper
CONTENDING = 3.0
RANK_WEIGHT = 0.02  # a brief fit cannot tell costs a few percent apart, and then the better photo should win


@dataclass(frozen=True)
class Candidate:
    photo: int
    fit: Fit  # to that photo alone
    cost: float | None  # the mean over the jury, where there was a choice to make


def choose_skeleton(
    seen: Observations,
    cues: list[Cues],
    targets: Targets,
    facing: dict[int, float],
    given: Skeleton | None,
    reference: int | None,
    settings: Settings,
) -> tuple[Fit, list[Candidate]]:
    """A first fit to all the photos, and the candidates, best first. A skeleton that the user gives keeps its bones."""
    if reference is None and given and given.reference in seen.ids:
        reference = seen.ids.index(given.reference)
    # Where the user and the cues put the head at opposite ends, a skeleton could come out back to front.
    disputed = {n for n, azimuth in facing.items() if round(math.sin(azimuth)) == -cues[n].facing}
    if reference is not None and reference in disputed and not given:
        raise Artic3dError(
            f"the head of {seen.ids[reference]} seems to be opposite its `facing`; take another reference"
        )
    anatomies = examine(seen, cues, [] if reference is None else [reference])
    ranks = rank_references(seen, anatomies) if reference is None else {reference: 0.0}
    ranks = {n: rank for n, rank in ranks.items() if n not in disputed} or ranks
    # The best photo for each number of legs that is in the running comes first.
    leaders = {len(anatomies[n].legs): n for n in reversed(ranks) if ranks[n] > max(ranks.values()) - CONTENDING}
    photos = sorted(ranks, key=lambda n: n not in leaders.values())[: settings.skeleton.candidates]

    candidates = []
    for photo in track(photos, "Skeletons"):
        skeleton = given or lift(anatomies[photo], seen.ids[photo])
        side = cues[photo].facing * (-1 if given and photo in disputed else 1)
        first, cost = start(skeleton, targets, photo, side, settings), None
        if len(photos) > 1:
            # Every candidate's photo is on the jury, so that each has the same one easy case.
            others = np.random.default_rng(settings.seed).permutation(np.flatnonzero(~seen.strange.numpy())).tolist()
            jury = list(dict.fromkeys(photos + others))[: max(settings.skeleton.jury, len(photos))]
            known = {jury.index(n): azimuth for n, azimuth in facing.items() if n in jury}
            panel = targets[jury]
            cost = float(audition(first.of_photos(jury), panel, known, settings)[1].mean())
        candidates.append(Candidate(photo, first, cost))

    def handicapped(candidate: Candidate) -> float:
        favour = RANK_WEIGHT * ranks[candidate.photo] + LEG_WEIGHT * len(anatomies[candidate.photo].legs)
        return (candidate.cost or 0) * math.exp(-favour)

    candidates.sort(key=handicapped)

    fit, _ = audition(copy.deepcopy(candidates[0].fit), targets, facing, settings)
    if given is None:
        fit = with_skeleton(fit, grown(fit, targets, anatomies), targets, settings)
    return fit, candidates
