"""`fit`: a whole run without guidance first, which guidance may then improve."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from artic3d.config import Settings, as_stored
from artic3d.data.photos import Photo
from artic3d.discovery.choose import NO_PROBE, DiscoverySettings
from artic3d.fitting.losses.shape import bones_near
from artic3d.fitting.losses.term import Loss
from artic3d.fitting.pins import legs_named
from artic3d.fitting.review import reviewed
from artic3d.fitting.stages import SharedSettings
from artic3d.fitting.targets import Evidence
from artic3d.guidance.acceptance import refit_objection
from artic3d.inputs.ensemble import Ensemble
from artic3d.model.skeleton import Skeleton
from artic3d.perception.observations import Observations
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import file_digest
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map
from artic3d.store.corrections import carried_over
from artic3d.store.damage import Changes, set_aside
from artic3d.store.draft import Draft
from artic3d.store.keys import key_of
from artic3d.store.manifest import CorrectionRecord
from artic3d.store.records import read_observations
from artic3d.store.replacing import check_replaceable, is_own_skeleton
from artic3d.store.run import Run
from artic3d.store.sequence import whole
from artic3d.store.species import Species
from artic3d.workflows import sequence, steps
from artic3d.workflows.guidance import ENHANCEMENT, REFINEMENT, Guide, Plan, attempt, enhance_masks
from artic3d.workflows.newcomers import pinned
from artic3d.workflows.painting import paint
from artic3d.workflows.publishing import publish
from artic3d.workflows.refine import refine_into
from artic3d.workflows.scenes import keep_scenes


@dataclass(frozen=True)
class Job:
    """All that a fit is given."""

    ensemble: Ensemble
    settings: Settings
    species: Species | None
    losses: tuple[Loss, ...]  # the user's own


def fit_ensemble(
    ensemble: Ensemble,
    settings: Settings,
    out: Path,
    overwrite: bool,
    species: Species | None = None,
    losses: tuple[Loss, ...] = (),
) -> Run:
    if ensemble.body_plan and not settings.features.anatomy:
        raise Artic3dError(NO_PROBE)
    if settings.individual:  # guidance would give each photo a coat of its own
        settings = replace(settings, guidance=replace(settings.guidance, enhance="never", refine="never"))
    if settings.individual and not (species or ensemble.times):  # a video's frames mostly show one side
        settings = settings.seen_in(len(ensemble.photos))
    job = Job(ensemble, settings, species, losses)
    plan, paths = Plan.of(ensemble.name, settings), [photo.path for photo in ensemble.given]
    digests = dict(zip(paths, shared_map(file_digest, paths, "Checking"), strict=True))
    with Draft.of(out, repair=True) as draft:
        draft.digests.update(digests)
        changes = Changes.of(out, draft.previous)
        if not overwrite:
            refining = REFINEMENT in plan.uses
            check_replaceable(
                out, draft.previous, changes.edited, {*digests.values()}, ensemble.skeleton_file, refining
            )
        set_aside(out, changes.damaged)

        known = {photo.id: digests[photo.path] for photo in ensemble.given}
        corrections = carried_over(draft.previous.corrections, ensemble.corrections, known)
        wanted = ensemble.corrections | {id: record.wanted for id, record in corrections.items()}
        job = replace(job, ensemble=replace(ensemble, corrections=wanted))

        request = key_of([job, settings.perception, plan], draft.digests)
        if changes or request != draft.previous.request:
            _describe(draft, job, request, corrections)
            (_fit_sequence if ensemble.times else _fit_photos)(draft, job)
        else:
            log.info("%s: done before", out)

        if plan.left_out:
            log.info(plan.left_out)
        attempt(ENHANCEMENT, plan, draft, partial(_enhanced, job))
        attempt(REFINEMENT, plan, draft, partial(_refined, settings))
        return whole(Run(out))


def _describe(draft: Draft, job: Job, request: str | None, corrections: dict[str, CorrectionRecord]) -> None:
    ensemble = job.ensemble
    draft.manifest = draft.manifest.updated(
        {
            "title": ensemble.title,
            "name": ensemble.name,
            "settings": as_stored(job.settings),
            "copies": ensemble.copies,
            "passed_over": ensemble.passed_over,
            "edited_skeleton": is_own_skeleton(draft.home, ensemble.skeleton_file),
            "species": job.species and job.species.name,
            "request": request,
        }
    )
    draft.manifest.corrections = corrections


def _fit_photos(draft: Draft, job: Job) -> None:
    seen = _masks(draft, job.ensemble.photos, job)
    _reconstruct(draft, seen, job)
    _finish(draft, _dress(draft, seen, job), job)


def _fit_sequence(draft: Draft, job: Job) -> None:
    """Its key frames are fitted as an individual's photos are, and give the others their shape and coat."""
    ensemble, settings, times = job.ensemble, job.settings, job.ensemble.times or {}
    coarse = job.species.learned.coarse if job.species else None
    followed = sequence.follow_animal(draft, ensemble.photos, times, settings.perception, coarse)
    frames = followed.of(ensemble.photos)
    keys = sequence.key_frames(frames, settings.sequence.key_frames)
    stills = replace(job, ensemble=replace(ensemble, given=keys))
    seen = _masks(draft, keys, job)
    _reconstruct(draft, seen, stills)
    run = _dress(draft, seen, stills)
    tracking = sequence.Tracking(times, followed.cuts, ensemble.corrections, settings, job.losses)
    run = sequence.track_frames(draft, run, frames, tracking)
    draft.manifest.skipped |= followed.skipped
    _finish(draft, sequence.film(draft, run, ensemble.given, times), job)


def _masks(draft: Draft, photos: list[Photo], job: Job) -> Observations:
    learned = job.species.learned if job.species else None
    return steps.find_masks(draft, photos, job.settings.perception, None, learned)


def _reconstruct(draft: Draft, seen: Observations, job: Job) -> Run:
    """From observations to bare animals."""
    ensemble, settings, photos = job.ensemble, job.settings, _seen_photos(job.ensemble, seen)
    evidence = Evidence.of(photos, seen, choose_device(settings.device), ensemble.corrections)
    evidence = replace(evidence, losses=job.losses, individual=settings.individual)
    alone = steps.NewcomerSettings.of(settings, job.losses)
    if job.species:
        run = _from_species(draft, job.species, evidence, photos, job)
    else:
        run = _from_scratch(draft, evidence, photos, job)
    # Joints and legs are spoken of as a finished animal shows them, so they are corrected last.
    posed = [p for p in photos if ensemble.corrections[p.id].joints or ensemble.corrections[p.id].swap_legs]
    return pinned(draft, run, posed, alone) if posed else run


def _from_scratch(draft: Draft, evidence: Evidence, photos: list[Photo], job: Job) -> Run:
    ensemble, settings, ids = job.ensemble, job.settings, evidence.seen.ids
    if ensemble.reference and ensemble.reference not in ids:
        cause = draft.manifest.skipped.get(ensemble.reference, "it is no key frame")
        raise Artic3dError(f"the reference photo cannot be used: {cause}")
    reference = ids.index(ensemble.reference) if ensemble.reference else None
    fit = steps.find_skeleton(
        draft, evidence, ensemble.skeleton_file, reference, ensemble.body_plan, DiscoverySettings.of(settings)
    )
    _check_legs(draft, fit.model.skeleton)
    evidence = reviewed(evidence, fit) if settings.masks.intruders else evidence
    fit = steps.fit_shared(draft, fit, evidence, SharedSettings.of(settings))
    fit = steps.fit_skin(draft, fit, evidence, settings.first_skin, settings.phases.skin)
    return steps.fit_animals(draft, fit, evidence, photos, steps.OwnSettings.of(settings))


def _from_species(draft: Draft, species: Species, evidence: Evidence, photos: list[Photo], job: Job) -> Run:
    settings, options = job.settings, steps.NewcomerSettings.of(job.settings)
    _check_legs(draft, species.fit.model.skeleton)
    evidence = replace(evidence, losses=(*evidence.losses, bones_near(species.fit.model.shape)))
    fit = steps.take_species(draft, species, evidence, options, settings.phases.skin)
    evidence = reviewed(evidence, fit, species.feet) if settings.masks.intruders else evidence
    own = replace(options.own, detail=replace(options.own.detail, triangles=0))  # its skin is fine enough
    return steps.fit_animals(draft, fit, evidence, photos, own, None if settings.individual else species.templates)


def _check_legs(draft: Draft, skeleton: Skeleton) -> None:
    """A wrong name is refused before the long work."""
    for record in draft.manifest.corrections.values():
        legs_named(skeleton, record.described.swap_legs)


def _dress(draft: Draft, seen: Observations, job: Job) -> Run:
    ensemble, settings, typical = job.ensemble, job.settings, job.species.coat if job.species else None
    commanded = [p for p in ensemble.given if (kept := draft.manifest.corrections.get(p.id)) and kept.commands]
    run = keep_scenes(draft, list({photo.id: photo for photo in ensemble.photos + commanded}.values()))
    photos = _seen_photos(ensemble, seen)
    return paint(draft, run.species, run.animals, seen, photos, settings.texture, None, typical, settings.individual)


def _finish(draft: Draft, run: Run, job: Job) -> None:
    ids = set(run.ids)
    draft.manifest.absent = {photo.id: photo.name for photo in job.ensemble.given if photo.id not in ids}
    run = Run(draft.snapshot())
    publish(draft, run, run.ids)
    draft.finish()


def _seen_photos(ensemble: Ensemble, seen: Observations) -> list[Photo]:
    return [photo for photo in ensemble.photos if photo.id in seen.ids]


def _enhanced(job: Job, draft: Draft, guide: Guide) -> None:
    """The same steps on enhanced photos. That run takes the plain one's place only if it explains the photos better."""
    plain, settings = Run(draft.home), job.settings
    seen, stored = read_observations(plain.snapshot), plain.manifest.corrections
    known, described = ({id: getattr(kept, name) for id, kept in stored.items()} for name in ("sha256", "described"))
    _describe(draft, job, plain.manifest.request, carried_over(stored, described, known))
    draft.manifest.skipped, draft.manifest.guided = plain.skipped, [ENHANCEMENT]
    options = settings.guidance.enhancement
    better = enhance_masks(draft, _seen_photos(job.ensemble, seen), seen, guide, options, settings.perception)
    if better.invented is None:
        objection: str | None = "it improved no photo"
    else:
        objection = refit_objection(plain.animals, _reconstruct(draft, better, job).animals, seen)
    if objection:
        log.warning("%s is not used: %s", ENHANCEMENT, objection)
        draft.discard()
        draft.next().amend({}, guided=[*plain.manifest.guided, ENHANCEMENT])
    else:
        _finish(draft, _dress(draft, better, job), job)


def _refined(settings: Settings, draft: Draft, guide: Guide) -> None:
    draft.inherit()
    draft.manifest.guided.append(REFINEMENT)
    refine_into(draft, [photo.id for photo in draft.previous.photos], guide, settings)
