"""`fit`: a whole run without guidance first, which guidance may then improve."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from artic3d.config import Settings, as_stored
from artic3d.discovery.choose import NO_PROBE
from artic3d.fitting.losses.term import Loss
from artic3d.guidance.acceptance import refit_objection
from artic3d.inputs.ensemble import Ensemble
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import file_digest
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map
from artic3d.store.corrections import carried_over
from artic3d.store.damage import Changes, set_aside
from artic3d.store.draft import Draft
from artic3d.store.keys import key_of
from artic3d.store.manifest import CorrectionRecord
from artic3d.store.observed import read_observations
from artic3d.store.replacing import check_replaceable, is_own_skeleton
from artic3d.store.run import Run
from artic3d.store.sequence import whole
from artic3d.store.species import Species
from artic3d.workflows.device import with_device
from artic3d.workflows.guidance import ENHANCEMENT, REFINEMENT, Guide, Plan, attempt, enhance_masks
from artic3d.workflows.pipeline import Job, dress, finish, fit_photos, fit_sequence, reconstruct, seen_photos
from artic3d.workflows.refine import refine_into


def fit_ensemble(
    ensemble: Ensemble,
    settings: Settings,
    out: Path,
    overwrite: bool,
    species: Species | None = None,
    losses: tuple[Loss, ...] = (),
) -> Run:
    settings = with_device(settings)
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
            (fit_sequence if ensemble.times else fit_photos)(draft, job)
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


def _enhanced(job: Job, draft: Draft, guide: Guide) -> None:
    """The same steps on enhanced photos. That run takes the plain one's place only if it explains the photos better."""
    plain, settings = Run(draft.home), job.settings
    seen, stored = read_observations(plain.snapshot), plain.manifest.corrections
    known, described = ({id: getattr(kept, name) for id, kept in stored.items()} for name in ("sha256", "described"))
    _describe(draft, job, plain.manifest.request, carried_over(stored, described, known))
    draft.manifest.skipped, draft.manifest.guided = plain.skipped, [ENHANCEMENT]
    options = settings.guidance.enhancement
    better = enhance_masks(draft, seen_photos(job.ensemble, seen), seen, guide, options, settings.perception)
    if better.invented is None:
        objection: str | None = "it improved no photo"
    else:
        objection = refit_objection(plain.animals, reconstruct(draft, better, job).animals, seen)
    if objection:
        log.warning("%s is not used: %s", ENHANCEMENT, objection)
        draft.discard()
        draft.next().amend({}, guided=[*plain.manifest.guided, ENHANCEMENT])
    else:
        finish(draft, dress(draft, better, job), job)


def _refined(settings: Settings, draft: Draft, guide: Guide) -> None:
    ids = [photo.id for photo in draft.previous.photos]
    draft.inherit(ids)
    draft.manifest.guided.append(REFINEMENT)
    refine_into(draft, ids, guide, settings)
