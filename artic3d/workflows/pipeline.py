"""The steps of a fit in their order: for photos or a sequence, from scratch or from a species."""

from dataclasses import dataclass, replace

from artic3d.config import Settings
from artic3d.data.corrections import Correction
from artic3d.data.photos import Photo
from artic3d.discovery.choose import DiscoverySettings
from artic3d.fitting.fit import Fit
from artic3d.fitting.losses.shape import bones_near
from artic3d.fitting.losses.term import Loss
from artic3d.fitting.pins import legs_named
from artic3d.fitting.review import reviewed
from artic3d.fitting.stages import SharedSettings
from artic3d.fitting.targets import Evidence
from artic3d.geometry.sampling import evenly
from artic3d.inputs.ensemble import Ensemble
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError
from artic3d.store.draft import Draft
from artic3d.store.run import Run
from artic3d.store.species import Species
from artic3d.workflows import sequence, steps
from artic3d.workflows.animals import Newcomers, NewcomerSettings, fit_animals, take_species
from artic3d.workflows.masks import find_masks
from artic3d.workflows.newcomers import pinned
from artic3d.workflows.painting import paint
from artic3d.workflows.publishing import publish
from artic3d.workflows.scenes import keep_scenes


@dataclass(frozen=True)
class Job:
    """All that a fit is given."""

    ensemble: Ensemble
    settings: Settings
    species: Species | None
    losses: tuple[Loss, ...]  # the user's own


def fit_photos(draft: Draft, job: Job) -> None:
    seen = _masks(draft, job.ensemble.photos, job)
    reconstruct(draft, seen, job)
    finish(draft, dress(draft, seen, job), job)


def fit_sequence(draft: Draft, job: Job) -> None:
    """Its key frames are fitted as an individual's photos are, and give the others their shape and coat."""
    ensemble, settings, times = job.ensemble, job.settings, job.ensemble.times or {}
    coarse = job.species.learned.coarse if job.species else None
    followed = sequence.follow_animal(draft, ensemble.photos, times, settings.perception, coarse)
    frames = followed.of(ensemble.photos)
    keys = evenly(frames, settings.sequence.key_frames)
    stills = replace(job, ensemble=replace(ensemble, given=keys))
    seen = _masks(draft, keys, job)
    reconstruct(draft, seen, stills)
    run = dress(draft, seen, stills)
    tracking = sequence.Tracking(times, followed.cuts, ensemble.corrections, settings, job.losses)
    run = sequence.track_frames(draft, run, frames, tracking)
    draft.manifest.skipped |= followed.skipped
    finish(draft, sequence.film(draft, run, ensemble.given, times), job)


def _masks(draft: Draft, photos: list[Photo], job: Job) -> Observations:
    learned = job.species.learned if job.species else None
    return find_masks(draft, photos, job.settings.perception, learned)


def reconstruct(draft: Draft, seen: Observations, job: Job) -> Run:
    """From observations to bare animals."""
    ensemble, settings, photos = job.ensemble, job.settings, seen_photos(job.ensemble, seen)
    teachers, alone = _teachers(photos, seen, job), NewcomerSettings.of(settings, job.losses)
    evidence = Evidence.of(photos, seen.only(teachers), choose_device(settings.device), ensemble.corrections)
    evidence = replace(evidence, losses=job.losses, individual=settings.individual)
    if job.species:
        fit, evidence = _from_species(draft, job.species, evidence, job)
        own = replace(alone.own, detail=replace(alone.own.detail, triangles=0))  # its skin is fine enough
    else:
        (fit, evidence), own = _from_scratch(draft, evidence, job), alone.own
    facings = {id: Correction(facing=wanted.facing) for id, wanted in ensemble.corrections.items()}
    others = Newcomers(seen, [photo for photo in photos if photo.id not in teachers], facings, alone.for_many)
    run = fit_animals(draft, fit, evidence, photos, own, others, None if settings.individual else job.species)
    # Joints and legs are spoken of as a finished animal shows them, so they are corrected last.
    posed = [p for p in photos if ensemble.corrections[p.id].joints or ensemble.corrections[p.id].swap_legs]
    return pinned(draft, run, posed, alone) if posed else run


def _teachers(photos: list[Photo], seen: Observations, job: Job) -> list[str]:
    """The photos that shape the model: those that the user has singled out, and then some of every kind."""
    count, ensemble = job.settings.fit.teachers, job.ensemble
    if len(photos) <= count:
        return seen.ids
    with_keypoints = {photo.id for photo in photos if photo.keypoints}
    labelled = [id for id in seen.ids if id in with_keypoints]
    chosen = {id for id in seen.ids if id == ensemble.reference} | {*evenly(labelled, count)}
    usual = [id for id, strange in zip(seen.ids, seen.strange) if id not in chosen and not strange]
    chosen |= {*evenly(usual or seen.ids, max(count - len(chosen), 0))}
    return [id for id in seen.ids if id in chosen]


def _from_scratch(draft: Draft, evidence: Evidence, job: Job) -> tuple[Fit, Evidence]:
    ensemble, settings, ids = job.ensemble, job.settings, evidence.seen.ids
    if ensemble.reference and ensemble.reference not in ids:
        cause = draft.manifest.skipped.get(ensemble.reference, "it is no key frame")
        raise Artic3dError(f"the reference photo cannot be used: {cause}")
    reference = ids.index(ensemble.reference) if ensemble.reference else None
    discovery = replace(DiscoverySettings.of(settings), outlines=not ensemble.times)  # a clip has few to choose from
    fit = steps.find_skeleton(draft, evidence, ensemble.skeleton_file, reference, ensemble.body_plan, discovery)
    _check_legs(draft, fit.model.skeleton)
    evidence = reviewed(evidence, fit) if settings.masks.intruders else evidence
    fit = steps.fit_shared(draft, fit, evidence, SharedSettings.of(settings))
    return steps.fit_skin(draft, fit, evidence, settings.first_skin, settings.phases.skin), evidence


def _from_species(draft: Draft, species: Species, evidence: Evidence, job: Job) -> tuple[Fit, Evidence]:
    settings, options = job.settings, NewcomerSettings.of(job.settings)
    _check_legs(draft, species.fit.model.skeleton)
    evidence = replace(evidence, losses=(*evidence.losses, bones_near(species.fit.model.shape)))
    fit = take_species(draft, species, evidence, options, settings.phases.skin)
    return fit, reviewed(evidence, fit, species.feet) if settings.masks.intruders else evidence


def _check_legs(draft: Draft, skeleton: Skeleton) -> None:
    """A wrong name is refused before the long work."""
    for record in draft.manifest.corrections.values():
        legs_named(skeleton, record.described.swap_legs)


def dress(draft: Draft, seen: Observations, job: Job) -> Run:
    ensemble, settings, typical = job.ensemble, job.settings, job.species.coat if job.species else None
    commanded = [p for p in ensemble.given if (kept := draft.manifest.corrections.get(p.id)) and kept.commands]
    run = keep_scenes(draft, list({photo.id: photo for photo in ensemble.photos + commanded}.values()))
    photos = seen_photos(ensemble, seen)
    return paint(draft, run.species, run.animals, seen, photos, settings.texture, None, typical, settings.individual)


def finish(draft: Draft, run: Run, job: Job) -> None:
    ids = set(run.ids)
    draft.manifest.absent = {photo.id: photo.name for photo in job.ensemble.given if photo.id not in ids}
    run = Run(draft.snapshot())
    publish(draft, run, run.ids)
    draft.finish()


def seen_photos(ensemble: Ensemble, seen: Observations) -> list[Photo]:
    return [photo for photo in ensemble.photos if photo.id in seen.ids]
