"""The steps from photos to animals. `fit` and `add` share them."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from artic3d.config import SHARED_SHAPE, PerceptionSettings, Phase, Settings, SurfaceSettings
from artic3d.data.photos import Photo
from artic3d.detail.sculpt import Template
from artic3d.detail.stage import DetailStage, detailed
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.fitting import bake, stages
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.losses.term import Loss
from artic3d.fitting.newcomers import newcomers_round, place_newcomers, starting_from
from artic3d.fitting.review import reviewed
from artic3d.fitting.search import SearchSettings
from artic3d.fitting.stages import SharedSettings
from artic3d.fitting.targets import Evidence
from artic3d.model.pose import Poses
from artic3d.model.rig import Animal
from artic3d.model.skeleton import read_skeleton
from artic3d.perception.learned import Learned
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.quality.assess import assessed
from artic3d.quality.signs import signs_of
from artic3d.report import pictures, sheets
from artic3d.runtime.progress import log
from artic3d.store import layout, records
from artic3d.store.draft import Draft
from artic3d.store.manifest import CandidateRecord, PhotoRecord
from artic3d.store.records import read_fit, read_observations
from artic3d.store.run import Run
from artic3d.store.species import Species
from artic3d.workflows.step import step

ADAPTING_TURNS = 0.75, 0.0  # of the search's azimuths, in each round in which an individual reshapes a species


@step("masks", read_observations)
def find_masks(
    draft: Draft,
    photos: list[Photo],
    settings: PerceptionSettings,
    earlier: Run | None = None,
    learned: Learned | None = None,
) -> None:
    """They are seen as a species has `learned` to; or as an `earlier` run's own were, and then they follow those."""
    seen, skipped = observe(photos, settings, earlier.observations.learned if earlier else learned)
    put_observations(draft, earlier.observations.joined(seen) if earlier else seen)
    before = earlier.skipped if earlier else {}
    draft.manifest.skipped = {id: cause for id, cause in before.items() if id not in seen.ids} | skipped


def put_observations(draft: Draft, seen: Observations) -> None:
    draft.put(records.observation_files(seen) | sheets.of_masks(seen))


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


@dataclass(frozen=True)
class OwnSettings:
    """For the last stage, in which each photo gets an animal of its own."""

    phase: Phase
    detail: DetailStage
    trial: Phase  # of the poses that might rival the fit's

    @staticmethod
    def of(settings: Settings) -> OwnSettings:
        return OwnSettings(settings.phases.own, DetailStage.of(settings), settings.phases.trial)


def own_animals(
    fit: Fit, evidence: Evidence, photos: list[Photo], settings: OwnSettings, learned: list[Template] | None = None
) -> tuple[Fit, list[Animal], list[Template]]:
    """In the order of `photos`. With what was `learned` before, the shared model is finished, and stays as it is."""
    phase = settings.phase if learned is None else replace(settings.phase.without(SHARED_SHAPE), learn_features=False)
    fit, _ = optimise(fit.to(evidence.device), evidence.targets, phase)
    signs = signs_of(fit, evidence, settings.trial)
    fit, templates = detailed(fit, evidence, photos, settings.detail, learned)
    animals = assessed(bake.animals(fit, evidence.seen), signs, evidence)
    order = [evidence.seen.ids.index(photo.id) for photo in photos]
    return fit.of_photos(order), [animals[n] for n in order], templates


@step("animals", Run)
def fit_animals(
    draft: Draft,
    fit: Fit,
    evidence: Evidence,
    photos: list[Photo],
    settings: OwnSettings,
    learned: list[Template] | None = None,
) -> None:
    fit, animals, templates = own_animals(fit, evidence, photos, settings, learned)
    draft.manifest.photos = [PhotoRecord.of(a, p.name, draft.digests[p.path]) for a, p in zip(animals, photos)]
    draft.put(records.fit_files(fit, layout.MODEL, "animals") | records.template_files(templates))
    draft.put(records.animal_files(bake.species_rig(fit), animals))


@dataclass(frozen=True)
class NewcomerSettings:
    """For photos that are fitted to a model that was learned before."""

    search: SearchSettings
    phase: Phase
    own: OwnSettings
    review: bool
    individual: bool
    device: str = field(compare=False)
    losses: tuple[Loss, ...] = ()

    @staticmethod
    def of(settings: Settings, losses: tuple[Loss, ...] = ()) -> NewcomerSettings:
        stages = SearchSettings.of(settings.fit), settings.phases.newcomer, OwnSettings.of(settings)
        return NewcomerSettings(*stages, settings.masks.intruders, settings.individual, settings.device, losses)


def placed(
    species: Species, evidence: Evidence, settings: NewcomerSettings, poses: Poses | None = None
) -> tuple[Fit, Evidence]:
    """A view of each photo; and the evidence, as that first fit has reviewed it."""
    start = starting_from(species.fit, len(evidence.seen), not settings.individual)
    fit = place_newcomers(start, evidence.targets, settings.search, settings.phase, poses)
    evidence = reviewed(evidence, fit, species.feet) if settings.review else evidence
    return newcomers_round(fit, evidence.targets, settings.search, settings.phase), evidence


@step("species", partial(read_fit, name=layout.SHARED_FIT))
def take_species(draft: Draft, species: Species, evidence: Evidence, settings: NewcomerSettings, skin: Phase) -> None:
    """In the place of the skeleton, the shared model and the skin. An individual reshapes the species' own."""
    skeleton, seen = species.fit.model.skeleton, evidence.seen
    species.check_plan(seen)
    fit, evidence = placed(species, evidence, settings)
    for turn in ADAPTING_TURNS * settings.individual:
        fit = newcomers_round(fit, evidence.targets, settings.search, skin.without(["parts"]), turn)
    draft.manifest.skeleton = records.skeleton_record(skeleton)
    draft.manifest.candidates = [CandidateRecord(seen.ids[0], None, species.plan)]
    draft.put(records.fit_files(fit, layout.SHARED_FIT, "shared") | {layout.SKELETON: skeleton.to_json()})
    draft.put(sheets.named(layout.SHARED_PICTURE, pictures.fit_tiles(fit, seen), seen.ids))
    draft.put(sheets.at_rest(layout.SKIN_PICTURE, bake.species_rig(fit)))
    if not settings.individual:  # a few photos would make a poor model for those that are added or corrected later
        draft.put({layout.SPECIES: species.to_bytes()})
