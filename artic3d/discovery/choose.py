"""The skeleton stage: try candidates on the ensemble, keep the one that explains it best, and grow what it lacks."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from artic3d.config import Settings
from artic3d.discovery.candidates import examine, rank_references
from artic3d.discovery.cues import find_cues
from artic3d.discovery.growth import grown
from artic3d.discovery.lift import lift
from artic3d.fitting.loop import Fit
from artic3d.fitting.stages import audition, start, with_skeleton
from artic3d.fitting.targets import Targets
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.progress import track

RANK_WEIGHT = 0.02  # a brief fit cannot tell costs a few percent apart, and then the better photo should win


@dataclass(frozen=True)
class Candidate:
    photo: int
    fit: Fit  # to that photo alone
    cost: float | None  # the mean over the jury, where there was a choice to make


def choose_skeleton(
    seen: Observations,
    targets: Targets,
    facing: dict[int, float],
    given: Skeleton | None,
    reference: int | None,
    settings: Settings,
) -> tuple[Fit, list[Candidate]]:
    """A first fit to all the photos, and the candidates, best first. A skeleton that the user gives keeps its bones."""
    cues = find_cues(seen, settings.seed)
    if reference is None and given and given.reference in seen.ids:
        reference = seen.ids.index(given.reference)
    for photo, azimuth in facing.items():
        cues[photo] = replace(cues[photo], facing=float(np.sign(np.sin(azimuth).round()) or cues[photo].facing))
    anatomies = examine(seen, cues, [] if reference is None else [reference])
    ranks = rank_references(seen, anatomies) if reference is None else {reference: 0.0}
    photos = list(ranks)[: settings.skeleton.candidates]

    candidates = []
    for photo in track(photos, "Skeletons"):
        skeleton, side = given or lift(anatomies[photo], seen.ids[photo]), cues[photo].facing
        cost = None
        if len(photos) > 1:
            # Every candidate's photo is on the jury, so that each has the same one easy case.
            others = np.random.default_rng(settings.seed).permutation(len(seen)).tolist()
            jury = list(dict.fromkeys(photos + others))[: max(settings.skeleton.jury, len(photos))]
            known = {jury.index(n): azimuth for n, azimuth in facing.items() if n in jury}
            panel = targets[jury]
            cost = float(
                audition(start(skeleton, panel, jury.index(photo), side, settings), panel, known, settings)[1].mean()
            )
        candidates.append(Candidate(photo, start(skeleton, targets, photo, side, settings), cost))
    candidates.sort(key=lambda candidate: (candidate.cost or 0) * (1 - RANK_WEIGHT * ranks[candidate.photo]))

    fit, _ = audition(copy.deepcopy(candidates[0].fit), targets, facing, settings)
    if given is None:
        fit = with_skeleton(fit, grown(fit, targets, anatomies), targets, settings)
    return fit, candidates
