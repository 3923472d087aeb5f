"""`fit`: a whole run without guidance first, which guidance may then improve."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from artic3d.config import Settings, as_stored
from artic3d.data.photos import Photo
from artic3d.detail.stage import DetailStage
from artic3d.discovery.choose import NO_PROBE, DiscoverySettings
from artic3d.fitting.review import reviewed
from artic3d.fitting.stages import SharedSettings, legs_named
from artic3d.fitting.targets import Evidence
from artic3d.guidance.acceptance import refit_objection
from artic3d.inputs.ensemble import Ensemble
from artic3d.perception.observations import Observations
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import file_digest
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map
from artic3d.store.damage import Changes, set_aside
from artic3d.store.draft import Draft
from artic3d.store.keys import key_of
from artic3d.store.records import read_observations
from artic3d.store.replacing import check_replaceable, is_own_skeleton
from artic3d.store.run import Run
from artic3d.workflows import steps
from artic3d.workflows.guidance import ENHANCEMENT, REFINEMENT, Guide, Plan, attempt, enhance_masks
from artic3d.workflows.painting import paint
from artic3d.workflows.publishing import publish
from artic3d.workflows.refine import refine_into


def fit_ensemble(ensemble: Ensemble, settings: Settings, out: Path, overwrite: bool) -> Run:
    if ensemble.body_plan and not settings.features.anatomy:
        raise Artic3dError(NO_PROBE)
    plan, paths = Plan.of(ensemble.name, settings), [photo.path for photo in ensemble.photos]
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

        request = key_of([ensemble, settings, settings.perception, plan], draft.digests)
        if changes or request != draft.previous.request:
            _describe(draft, ensemble, settings, request)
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


def _describe(draft: Draft, ensemble: Ensemble, settings: Settings, request: str | None) -> None:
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


def _reconstruct(draft: Draft, seen: Observations, ensemble: Ensemble, settings: Settings) -> Run:
    """From observations to bare animals."""
    if ensemble.reference and ensemble.reference not in seen.ids:
        raise Artic3dError(f"the reference photo cannot be used: {draft.manifest.skipped[ensemble.reference]}")
    reference = seen.ids.index(ensemble.reference) if ensemble.reference else None
    corrections = dict(enumerate(ensemble.corrections[id] for id in seen.ids))
    facings = {n: correction.facing for n, correction in corrections.items() if correction.facing is not None}
    draft.manifest.absent = {p.id: p.name for p in ensemble.left_out + ensemble.photos if p.id not in seen.ids}
    evidence = Evidence.of(ensemble.photos, seen, choose_device(settings.device))
    phases = settings.fit.phases

    fit = steps.find_skeleton(
        draft, evidence, facings, ensemble.skeleton_file, reference, ensemble.body_plan, DiscoverySettings.of(settings)
    )
    evidence = reviewed(evidence, fit) if settings.masks.intruders else evidence
    swaps = {n: legs_named(fit.model.skeleton, c.swap_legs) for n, c in corrections.items() if c.swap_legs}
    fit = steps.fit_shared(draft, fit, evidence, facings, swaps, SharedSettings.of(settings))
    evidence = replace(evidence, before=evidence, exchanged=tuple(swaps)) if swaps else evidence
    fit = steps.fit_skin(draft, fit, evidence, settings.first_skin, phases.skin)
    return steps.fit_animals(draft, fit, evidence, _seen_photos(ensemble, seen), phases.own, DetailStage.of(settings))


def _dress(draft: Draft, seen: Observations, ensemble: Ensemble, settings: Settings) -> None:
    run = Run(draft.snapshot())
    run = paint(draft, run.species, run.animals, seen, _seen_photos(ensemble, seen), settings.texture)
    publish(draft, run, run.ids)
    draft.finish()


def _seen_photos(ensemble: Ensemble, seen: Observations) -> list[Photo]:
    return [photo for photo in ensemble.photos if photo.id in seen.ids]


def _enhanced(ensemble: Ensemble, settings: Settings, draft: Draft, guide: Guide) -> None:
    """The same steps on enhanced photos. That run takes the plain one's place only if it explains the photos better."""
    plain = Run(draft.home)
    seen = read_observations(plain.snapshot)
    _describe(draft, ensemble, settings, plain.manifest.request)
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
