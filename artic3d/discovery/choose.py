"""The skeleton stage: try candidates on the ensemble, keep the one that explains it best, and grow what it lacks."""

import copy
import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from artic3d.config import Phase, Settings
from artic3d.discovery.candidates import examine, rank_references
from artic3d.discovery.cues import Cues
from artic3d.discovery.growth import grown
from artic3d.discovery.lift import lift
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import new_model, on_skeleton
from artic3d.fitting.search import Facings, SearchSettings, first_views
from artic3d.fitting.stages import fit_reference
from artic3d.fitting.targets import Targets
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import track

LEG_WEIGHT = 0.07  # for each pair: where legs are often hidden, a skeleton without them is a little cheaper
CONTENDING = 3.0  # a count of legs is tried if its best photo ranks within this of the very best
RANK_WEIGHT = 0.02  # a brief fit cannot tell costs a few percent apart, and then the better photo should win


@dataclass(frozen=True)
class DiscoverySettings:
    seed: int
    candidates: int
    validation_photos: int
    subdivisions: int
    reference: Phase
    search: SearchSettings
    validation: Phase

    @staticmethod
    def of(settings: Settings) -> DiscoverySettings:
        phases = settings.fit.phases
        return DiscoverySettings(
            settings.seed,
            settings.skeleton.candidates,
            settings.skeleton.jury,
            settings.surface.subdivisions,
            phases.reference,
            SearchSettings.of(settings.fit),
            phases.audition,
        )


@dataclass(frozen=True)
class Candidate:
    photo: int
    fit: Fit  # to that photo alone
    cost: float | None  # the mean over the validation photos, where there was a choice to make


def choose_skeleton(
    seen: Observations,
    cues: list[Cues],
    targets: Targets,
    facings: Facings,
    given: Skeleton | None,
    reference: int | None,
    settings: DiscoverySettings,
) -> tuple[Fit, list[Candidate]]:
    """A first fit to all the photos, and the candidates, best first. A skeleton that the user gives keeps its bones."""
    if reference is None and given and given.reference in seen.ids:
        reference = seen.ids.index(given.reference)
    # Where the user and the cues put the head at opposite ends, a skeleton could come out back to front.
    disputed = {n for n, azimuth in facings.items() if round(math.sin(azimuth)) == -cues[n].facing}
    if reference is not None and reference in disputed and not given:
        raise Artic3dError(
            f"the head of {seen.ids[reference]} seems to be opposite its `facing`; take another reference"
        )
    anatomies = examine(seen, cues, [] if reference is None else [reference])
    ranks = rank_references(seen, anatomies) if reference is None else {reference: 0.0}
    ranks = {n: rank for n, rank in ranks.items() if n not in disputed} or ranks
    # The best photo for each number of legs that is in the running comes first.
    leaders = {len(anatomies[n].legs): n for n in reversed(ranks) if ranks[n] > max(ranks.values()) - CONTENDING}
    photos = sorted(ranks, key=lambda n: n not in leaders.values())[: settings.candidates]

    # Every candidate's photo is among those that it is tried on, so that each has the same one easy case.
    others = np.random.default_rng(settings.seed).permutation(np.flatnonzero(~seen.strange.numpy())).tolist()
    sample = list(dict.fromkeys(photos + others))[: max(settings.validation_photos, len(photos))]
    sample_facings = {sample.index(n): azimuth for n, azimuth in facings.items() if n in sample}

    candidates = []
    for photo in track(photos, "Skeletons"):
        skeleton = given or lift(anatomies[photo], seen.ids[photo])
        model = new_model(skeleton, len(seen), settings.subdivisions, settings.seed, targets.masks.device)
        side = cues[photo].facing * (-1 if given and photo in disputed else 1)
        first, cost = fit_reference(model, targets, photo, side, settings.reference), None
        if len(photos) > 1:
            cost = float(_brief_fit(first.of_photos(sample), targets[sample], sample_facings, settings)[1].mean())
        candidates.append(Candidate(photo, first, cost))

    def handicapped(candidate: Candidate) -> float:
        favour = RANK_WEIGHT * ranks[candidate.photo] + LEG_WEIGHT * len(anatomies[candidate.photo].legs)
        return (candidate.cost or 0) * math.exp(-favour)

    candidates.sort(key=handicapped)

    fit, _ = _brief_fit(copy.deepcopy(candidates[0].fit), targets, facings, settings)
    if given is None:
        fit, _ = optimise(on_skeleton(fit, grown(fit, targets, anatomies), settings.seed), targets, settings.validation)
    return fit, candidates


def _brief_fit(fit: Fit, targets: Targets, facings: Facings, settings: DiscoverySettings) -> tuple[Fit, Tensor]:
    return optimise(first_views(fit, targets, facings, settings.search), targets, settings.validation)
