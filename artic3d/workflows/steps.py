"""The steps that learn a species from its photos: the skeleton, the shared model and the skin."""

from functools import partial
from pathlib import Path

from artic3d.config import Phase, SurfaceSettings
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.fitting import bake, stages
from artic3d.fitting.fit import Fit
from artic3d.fitting.stages import SharedSettings
from artic3d.fitting.targets import Evidence
from artic3d.model.skeleton import read_skeleton
from artic3d.report import pictures, sheets
from artic3d.runtime.progress import log
from artic3d.store import layout, records
from artic3d.store.draft import Draft
from artic3d.store.manifest import CandidateRecord
from artic3d.store.records import read_fit
from artic3d.workflows.step import step


@step("skeleton", partial(read_fit, name=layout.FIRST_FIT))
def find_skeleton(
    draft: Draft,
    evidence: Evidence,
    file: Path | None,
    reference: int | None,
    plan: str | None,
    settings: DiscoverySettings,
) -> None:
    seen, hints = evidence.seen, SkeletonHints(read_skeleton(file) if file else None, reference, plan)
    fit, candidates = choose_skeleton(seen, evidence.targets, hints, settings)
    skeleton = fit.model.skeleton
    tiles = [pictures.fit_tiles(candidate.fit, seen)[0] for candidate in candidates]
    names = [f"the {c.plan} plan" if c.plan else seen.ids[c.photo] for c in candidates]
    draft.put(records.fit_files(fit, layout.FIRST_FIT, "skeleton"))
    draft.put(sheets.at_rest(layout.SKELETON_PICTURE, bake.species_rig(fit), tiles, names))
    draft.put({layout.SKELETON: file.read_bytes() if file else skeleton.to_json()})
    draft.manifest.skeleton = records.skeleton_record(skeleton)
    draft.manifest.candidates = [CandidateRecord(seen.ids[c.photo], c.cost, c.plan) for c in candidates]
    log.info("  %s, from %s", skeleton.summary(), file or names[0])


@step("shared model", partial(read_fit, name=layout.SHARED_FIT))
def fit_shared(draft: Draft, fit: Fit, evidence: Evidence, settings: SharedSettings) -> None:
    fit = stages.fit_shared(fit.to(evidence.device), evidence.targets, settings)
    draft.put(records.fit_files(fit, layout.SHARED_FIT, "shared"))
    draft.put(sheets.named(layout.SHARED_PICTURE, pictures.fit_tiles(fit, evidence.seen), evidence.seen.ids))


@step("skin", partial(read_fit, name=layout.SKIN_FIT))
def fit_skin(draft: Draft, fit: Fit, evidence: Evidence, surface: SurfaceSettings, phase: Phase) -> None:
    fit = stages.fit_skin(fit.to(evidence.device), evidence.targets, surface, phase)
    draft.put(records.fit_files(fit, layout.SKIN_FIT, "skin"))
    draft.put(sheets.at_rest(layout.SKIN_PICTURE, bake.species_rig(fit)))
