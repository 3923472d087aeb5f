"""`fit`: a whole run without guidance first, which guidance may then improve."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from artic3d.config import Settings, as_stored
from artic3d.data.photos import Photo
from artic3d.discovery.choose import NO_PROBE, DiscoverySettings
from artic3d.fitting.pins import legs_named
from artic3d.fitting.review import reviewed
from artic3d.fitting.stages import SharedSettings
from artic3d.fitting.targets import Evidence
from artic3d.guidance.acceptance import refit_objection
from artic3d.inputs.ensemble import Ensemble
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
from artic3d.workflows import steps
from artic3d.workflows.guidance import ENHANCEMENT, REFINEMENT, Guide, Plan, attempt, enhance_masks
from artic3d.workflows.newcomers import NewcomerSettings, pinned
from artic3d.workflows.painting import paint
from artic3d.workflows.publishing import publish
from artic3d.workflows.refine import refine_into
from artic3d.workflows.scenes import keep_scenes


def fit_ensemble(ensemble: Ensemble, settings: Settings, out: Path, overwrite: bool) -> Run:
    if ensemble.body_plan and not settings.features.anatomy:
        raise Artic3dError(NO_PROBE)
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
        ensemble = replace(ensemble, corrections=ensemble.corrections | {id: c.wanted for id, c in corrections.items()})

        request = key_of([ensemble, settings, settings.perception, plan], draft.digests)
        if changes or request != draft.previous.request:
            _describe(draft, ensemble, settings, request, corrections)
            seen = steps.find_masks(draft, ensemble.photos, settings.perception)
            _reconstruct(draft, seen, ensemble, settings)
            _dress(draft, seen, ensemble, settings)
        else:
            log.info("%s: done before", out)

        if plan.left_out:
            log.info(plan.left_out)
        attempt(ENHANCEMENT, plan, draft, partial(_enhanced, ensemble, settings))
        attempt(REFINEMENT, plan, draft, partial(_refined, settings))
        return Run(out)


def _describe(
    draft: Draft, ensemble: Ensemble, settings: Settings, request: str | None, corrections: dict[str, CorrectionRecord]
) -> None:
    draft.manifest = draft.manifest.updated(
        {
            "title": ensemble.title,
            "name": ensemble.name,
            "settings": as_stored(settings),
            "copies": ensemble.copies,
            "passed_over": ensemble.passed_over,
            "edited_skeleton": is_own_skeleton(draft.home, ensemble.skeleton_file),
            "request": request,
        }
    )
    draft.manifest.corrections = corrections


def _reconstruct(draft: Draft, seen: Observations, ensemble: Ensemble, settings: Settings) -> Run:
    """From observations to bare animals."""
    if ensemble.reference and ensemble.reference not in seen.ids:
        raise Artic3dError(f"the reference photo cannot be used: {draft.manifest.skipped[ensemble.reference]}")
    reference = seen.ids.index(ensemble.reference) if ensemble.reference else None
    draft.manifest.absent = {photo.id: photo.name for photo in ensemble.given if photo.id not in seen.ids}
    photos = _seen_photos(ensemble, seen)
    evidence = Evidence.of(photos, seen, choose_device(settings.device), ensemble.corrections)

    fit = steps.find_skeleton(
        draft, evidence, ensemble.skeleton_file, reference, ensemble.body_plan, DiscoverySettings.of(settings)
    )
    for record in draft.manifest.corrections.values():
        legs_named(fit.model.skeleton, record.described.swap_legs)  # a wrong name is refused before the long work
    evidence = reviewed(evidence, fit) if settings.masks.intruders else evidence
    fit = steps.fit_shared(draft, fit, evidence, SharedSettings.of(settings))
    fit = steps.fit_skin(draft, fit, evidence, settings.first_skin, settings.fit.phases.skin)
    run = steps.fit_animals(draft, fit, evidence, photos, steps.OwnSettings.of(settings))
    # Joints and legs are spoken of as a finished animal shows them, so they are corrected last.
    posed = [p for p in photos if ensemble.corrections[p.id].joints or ensemble.corrections[p.id].swap_legs]
    return pinned(draft, run, posed, NewcomerSettings.of(settings)) if posed else run


def _dress(draft: Draft, seen: Observations, ensemble: Ensemble, settings: Settings) -> None:
    commanded = [p for p in ensemble.given if (kept := draft.manifest.corrections.get(p.id)) and kept.commands]
    run = keep_scenes(draft, list({photo.id: photo for photo in ensemble.photos + commanded}.values()))
    run = paint(draft, run.species, run.animals, seen, _seen_photos(ensemble, seen), settings.texture)
    publish(draft, run, run.ids)
    draft.finish()


def _seen_photos(ensemble: Ensemble, seen: Observations) -> list[Photo]:
    return [photo for photo in ensemble.photos if photo.id in seen.ids]


def _enhanced(ensemble: Ensemble, settings: Settings, draft: Draft, guide: Guide) -> None:
    """The same steps on enhanced photos. That run takes the plain one's place only if it explains the photos better."""
    plain = Run(draft.home)
    seen = read_observations(plain.snapshot)
    known = {id: record.sha256 for id, record in plain.manifest.corrections.items()}
    described = {id: record.described for id, record in plain.manifest.corrections.items()}
    corrections = carried_over(plain.manifest.corrections, described, known)
    _describe(draft, ensemble, settings, plain.manifest.request, corrections)
    draft.manifest.skipped, draft.manifest.guided = plain.skipped, [ENHANCEMENT]
    options = settings.guidance.enhancement
    better = enhance_masks(draft, _seen_photos(ensemble, seen), seen, guide, options, settings.perception)
    if better.invented is None:
        objection: str | None = "it improved no photo"
    else:
        objection = refit_objection(plain.animals, _reconstruct(draft, better, ensemble, settings).animals, seen)
    if objection:
        log.warning("%s is not used: %s", ENHANCEMENT, objection)
        draft.discard()
        draft.next().amend({}, guided=[*plain.manifest.guided, ENHANCEMENT])
    else:
        _dress(draft, better, ensemble, settings)


def _refined(settings: Settings, draft: Draft, guide: Guide) -> None:
    draft.inherit()
    draft.manifest.guided.append(REFINEMENT)
    refine_into(draft, [photo.id for photo in draft.previous.photos], guide, settings)
