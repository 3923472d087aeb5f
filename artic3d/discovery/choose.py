"""The skeleton stage: try candidates on the ensemble, keep the one that explains it best, and grow what it lacks."""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from artic3d.config import Phase, Settings
from artic3d.discovery.anatomy import Anatomy
from artic3d.discovery.candidates import examine, rank_references
from artic3d.discovery.cues import find_cues
from artic3d.discovery.growth import grown
from artic3d.discovery.lift import lift
from artic3d.discovery.plans import grafted, planned, take_census
from artic3d.discovery.sizes import measured
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import new_model, on_skeleton
from artic3d.fitting.search import SearchSettings, as_read, first_views
from artic3d.fitting.stages import fit_reference
from artic3d.fitting.targets import Targets
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import track

LEG_WEIGHT = 0.07  # for each pair: where legs are often hidden, a skeleton without them is a little cheaper
CONTENDING = 3.0  # a count of legs is tried if its best photo ranks within this of the very best
PLAN_WEIGHT = 0.05  # for a body plan that all the photos show, whose bones end at real joints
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
    outlines: bool = True  # whether they compete even with a body plan that is recognised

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
    plan: str | None = None  # the body plan that it was made from, if not from that photo's outline
    handicap: float = 0.0  # the logarithm of what its cost is multiplied by
    cost: float | None = None  # the mean over the validation photos, where there was a choice to make


@dataclass(frozen=True)
class SkeletonHints:
    """What the user said. At most a skeleton and a reference go together."""

    skeleton: Skeleton | None = None
    reference: int | None = None
    plan: str | None = None


NO_PROBE = "a body plan needs the anatomy probe: features.anatomy=true, with the default features.model"
RIVAL = 0.25  # a second body plan is tried if it has this share of the photos
RECOGNISED = 0.5  # with less than this, no body plan says which limbs the animal must have
WRONG_LIMB_HANDICAP = 0.1  # for each that a skeleton lacks, or has too many
MEASUREMENTS = 2  # of the ears, horns and fins; the head hides more of a small ear than of a large one
KNOWN_BONES = 0.8  # the probe places a user's skeleton if it knows this share of its bones


def choose_skeleton(
    seen: Observations, targets: Targets, hints: SkeletonHints, settings: DiscoverySettings
) -> tuple[Fit, list[Candidate]]:
    """A first fit to all the photos, and the candidates, best first. A skeleton that the user gives keeps its bones."""
    plans, recognised = _plans(seen, hints)
    candidates = [_from_the_probe(skeleton, plan, share, targets, settings) for skeleton, plan, share in plans]
    expected = plans[0][0] if recognised else None
    anatomies: dict[int, Anatomy] = {}
    settled = (plans and (hints.plan or hints.skeleton)) or (recognised and not settings.outlines)
    if (room := settings.candidates - len(candidates)) > 0 and not settled:
        outlined, anatomies = _from_outlines(seen, targets, hints, expected, room, settings)
        candidates += outlined

    if len(candidates) > 1:
        # Every candidate's photo is among those that it is tried on, so that each has the same one easy case.
        others = np.random.default_rng(settings.seed).permutation(np.flatnonzero(~seen.strange.numpy())).tolist()
        sample = list(dict.fromkeys([candidate.photo for candidate in candidates] + others))
        sample = sample[: max(settings.validation_photos, len(candidates))]
        theirs = targets[sample]
        candidates = [
            replace(candidate, cost=float(_brief_fit(candidate.fit.of_photos(sample), theirs, settings)[1].mean()))
            for candidate in track(candidates, "Skeletons")
        ]
    candidates.sort(key=lambda candidate: (candidate.cost or 0) * math.exp(candidate.handicap))

    fit = _brief_fit(copy.deepcopy(candidates[0].fit), targets, settings)[0]
    if hints.skeleton is None:
        complete = recognised or candidates[0].plan
        for _ in range(MEASUREMENTS if complete else 1):
            skeleton = measured(fit, seen) if complete else grown(fit, targets, anatomies)
            fit = optimise(on_skeleton(fit, skeleton, settings.seed), targets, settings.validation)[0]
    return fit, candidates


def _plans(seen: Observations, hints: SkeletonHints) -> tuple[list[tuple[Skeleton, str | None, float]], bool]:
    """The skeletons that the probe can place, each with its plan and its share; and whether the first is sure."""
    if not seen.readings:
        if hints.plan:
            raise Artic3dError(NO_PROBE)
        return [], False
    if hints.reference is not None:
        return [], False
    if given := hints.skeleton:
        known = np.mean([stretch is not None for stretch in given.stretches]) >= KNOWN_BONES
        return [(given, None, 1.0)] * bool(known), False
    census = take_census(seen)
    shares = {hints.plan: 1.0} if hints.plan else census.plans
    plans = [(plan, share) for n, (plan, share) in enumerate(shares.items()) if not n or share >= RIVAL]
    return [(planned(plan, census, seen), plan, share) for plan, share in plans], plans[0][1] >= RECOGNISED


def _from_the_probe(
    skeleton: Skeleton, plan: str | None, share: float, targets: Targets, settings: DiscoverySettings
) -> Candidate:
    """It needs no reference, since the parts alone place it. It is shown on the most nearly side-on photo."""
    assert targets.anatomy
    model = new_model(skeleton, len(targets), settings.subdivisions, settings.seed, targets.masks.device)
    photo = int((targets.anatomy.angles[:, 0].sin().abs() * targets.influence).argmax())
    features = VertexFeatures.empty(model, len(targets), targets.features.shape[1])
    return Candidate(photo, Fit(model, as_read(model, targets)[[photo]], features), plan, -PLAN_WEIGHT * share)


def _from_outlines(
    seen: Observations,
    targets: Targets,
    hints: SkeletonHints,
    expected: Skeleton | None,
    count: int,
    settings: DiscoverySettings,
) -> tuple[list[Candidate], dict[int, Anatomy]]:
    """Hi-LASSIE's skeletons, each from one photo's medial axis; or the user's, placed on those photos."""
    cues, given, reference = find_cues(seen, settings.seed), hints.skeleton, hints.reference
    if reference is None and given and given.reference in seen.ids:
        reference = seen.ids.index(given.reference)
    # Where the user and the cues put the head at opposite ends, a skeleton could come out back to front.
    disputed = {n for n, azimuth in targets.given_facings().items() if round(math.sin(azimuth)) == -cues[n].facing}
    if reference is not None and reference in disputed and not given:
        raise Artic3dError(
            f"the head of {seen.ids[reference]} seems to be opposite its `facing`; take another reference"
        )
    anatomies = examine(seen, cues, [] if reference is None else [reference])
    ranks = rank_references(seen, anatomies) if reference is None else {reference: 0.0}
    ranks = {n: rank for n, rank in ranks.items() if n not in disputed} or ranks
    # The best photo for each number of legs that is in the running comes first.
    leaders = {len(anatomies[n].legs): n for n in reversed(ranks) if ranks[n] > max(ranks.values()) - CONTENDING}

    candidates = []
    for photo in sorted(ranks, key=lambda n: n not in leaders.values())[:count]:
        skeleton = given or lift(anatomies[photo], seen.ids[photo])
        handicap = RANK_WEIGHT * (max(ranks.values()) - ranks[photo])
        if expected:
            skeleton = grafted(skeleton, expected)
            handicap += (
                WRONG_LIMB_HANDICAP
                * ((skeleton.census - expected.census) + (expected.census - skeleton.census)).total()
            )
        else:
            handicap -= LEG_WEIGHT * len(anatomies[photo].legs)
        model = new_model(skeleton, len(seen), settings.subdivisions, settings.seed, targets.masks.device)
        side = cues[photo].facing * (-1 if given and photo in disputed else 1)
        candidates.append(
            Candidate(photo, fit_reference(model, targets, photo, side, settings.reference), None, handicap)
        )
    return candidates, anatomies


def _brief_fit(fit: Fit, targets: Targets, settings: DiscoverySettings) -> tuple[Fit, Tensor]:
    return optimise(first_views(fit, targets, settings.search), targets, settings.validation)
