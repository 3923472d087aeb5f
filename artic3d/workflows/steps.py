"""The steps from photos to animals. `fit` and `add` share them."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from msgspec import structs

from artic3d.config import PerceptionSettings, Phase, SurfaceSettings
from artic3d.data.photos import Photo
from artic3d.detail.stage import DetailStage, detailed
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.fitting import bake, stages
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.newcomers import joined
from artic3d.fitting.search import Facings
from artic3d.fitting.stages import SharedSettings
from artic3d.fitting.targets import Evidence
from artic3d.model.skeleton import read_skeleton
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.report import pictures
from artic3d.runtime.files import encode
from artic3d.runtime.progress import log
from artic3d.store import layout, records
from artic3d.store.draft import Draft
from artic3d.store.manifest import CandidateRecord, PhotoRecord
from artic3d.store.records import read_fit, read_observations
from artic3d.store.run import Run
from artic3d.workflows.step import step


@step("masks", read_observations)
def find_masks(draft: Draft, photos: list[Photo], settings: PerceptionSettings, earlier: Run | None = None) -> None:
    """With an `earlier` run, the photos are seen as its own were, and follow those."""
    seen, skipped = observe(photos, settings, earlier.observations.learned if earlier else None)
    put_observations(draft, earlier.observations.joined(seen) if earlier else seen)
    before = earlier.skipped if earlier else {}
    draft.manifest.skipped = {id: cause for id, cause in before.items() if id not in seen.ids} | skipped


def put_observations(draft: Draft, seen: Observations) -> None:
    draft.put(records.observation_files(seen) | {layout.MASKS_PICTURE: encode(pictures.perception_sheet(seen))})


@step("skeleton", partial(read_fit, name=layout.FIRST_FIT))
def find_skeleton(
    draft: Draft,
    evidence: Evidence,
    facings: Facings,
    file: Path | None,
    reference: int | None,
    plan: str | None,
    settings: DiscoverySettings,
) -> None:
    seen, hints = evidence.seen, SkeletonHints(read_skeleton(file) if file else None, reference, plan)
    fit, candidates = choose_skeleton(seen, evidence.targets, facings, hints, settings)
    skeleton = fit.model.skeleton
    tiles = [pictures.fit_tiles(candidate.fit, seen)[0] for candidate in candidates]
    sheet = pictures.sheet(tiles + pictures.rest_tiles(bake.species_rig(fit)), len(pictures.REST_VIEWS))
    draft.put(records.fit_files(fit, layout.FIRST_FIT, "skeleton") | {layout.SKELETON_PICTURE: encode(sheet)})
    draft.put({layout.SKELETON: file.read_bytes() if file else skeleton.to_json()})
    draft.manifest.skeleton = records.skeleton_record(skeleton)
    draft.manifest.candidates = [CandidateRecord(seen.ids[c.photo], c.cost, c.plan) for c in candidates]
    best = candidates[0]
    log.info(
        "  %s, from %s", skeleton.summary(), file or (f"the {best.plan} plan" if best.plan else seen.ids[best.photo])
    )


@step("shared model", partial(read_fit, name=layout.SHARED_FIT))
def fit_shared(
    draft: Draft, fit: Fit, evidence: Evidence, facings: Facings, swaps: dict[int, list[int]], settings: SharedSettings
) -> None:
    fit = stages.fit_shared(fit.to(evidence.device), evidence.targets, facings, swaps, settings)
    sheet = pictures.sheet(pictures.fit_tiles(fit, evidence.seen))
    draft.put(records.fit_files(fit, layout.SHARED_FIT, "shared") | {layout.SHARED_PICTURE: encode(sheet)})


@step("skin", partial(read_fit, name=layout.SKIN_FIT))
def fit_skin(draft: Draft, fit: Fit, evidence: Evidence, surface: SurfaceSettings, phase: Phase) -> None:
    fit = stages.fit_skin(fit.to(evidence.device), evidence.targets, surface, phase)
    sheet = pictures.sheet(pictures.rest_tiles(bake.species_rig(fit)))
    draft.put(records.fit_files(fit, layout.SKIN_FIT, "skin") | {layout.SKIN_PICTURE: encode(sheet)})


@step("animals", Run)
def fit_animals(
    draft: Draft,
    fit: Fit,
    evidence: Evidence,
    photos: list[Photo],
    phase: Phase,
    detail: DetailStage,
    earlier: Run | None = None,
) -> None:
    """Each photo's own animal. They are stored in the order of `photos`, after those of an `earlier` run."""
    before, order = earlier.manifest.photos if earlier else [], [evidence.seen.ids.index(photo.id) for photo in photos]
    phase = replace(phase, learn_features=phase.learn_features and not earlier)  # a finished model stays as it is
    fit, costs = optimise(fit.to(evidence.device), evidence.targets, phase)
    learned = records.read_templates(earlier.snapshot) if earlier else None
    fit, templates = detailed(fit, evidence, photos, detail, learned)
    usual = torch.tensor([record.cost for record in before]) if before else costs
    baked = bake.animals(fit, evidence.seen, costs, usual, evidence.spared)
    animals, fit = [baked[n] for n in order], fit.of_photos(order)
    draft.manifest.photos = [structs.replace(record) for record in before] + [
        PhotoRecord(a.id, p.name, draft.digests[p.path], cost, a.crop, a.iou, a.faults, added=bool(earlier))
        for a, p, cost in zip(animals, photos, costs.cpu()[order].tolist())
    ]
    if earlier:
        draft.put(records.fit_files(joined(earlier.fit(), fit), layout.MODEL, f"added-{len(before) + 1}"))
        draft.put(records.animal_files(earlier.species, earlier.unrefined.animals + animals))
    else:
        draft.put(records.fit_files(fit, layout.MODEL, "animals") | records.template_files(templates))
        draft.put(records.animal_files(bake.species_rig(fit), animals))
