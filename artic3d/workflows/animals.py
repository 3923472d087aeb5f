"""The step that gives each photo an animal of its own, with a model that is new or was learned before."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain

import numpy as np
import torch

from artic3d.config import SHARED_SHAPE, Phase, Settings
from artic3d.data.corrections import Correction
from artic3d.data.photos import Photo
from artic3d.detail.sculpt import Template
from artic3d.detail.stage import DetailStage, detailed
from artic3d.fitting import bake
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.losses.term import Loss
from artic3d.fitting.newcomers import joined, newcomers_round, place_newcomers, starting_from
from artic3d.fitting.pins import JointPins
from artic3d.fitting.review import reviewed
from artic3d.fitting.search import SearchSettings
from artic3d.fitting.targets import Evidence
from artic3d.model.pose import Poses
from artic3d.model.rig import Animal
from artic3d.perception.observations import Observations
from artic3d.quality.assess import assessed
from artic3d.quality.signs import signs_of
from artic3d.report import pictures, sheets
from artic3d.runtime.devices import choose_device
from artic3d.runtime.workers import shared_map
from artic3d.store import layout, records
from artic3d.store.draft import Draft
from artic3d.store.manifest import CandidateRecord, PhotoRecord
from artic3d.store.records import read_fit
from artic3d.store.run import Run
from artic3d.store.species import Species
from artic3d.workflows.step import step

ROUNDS_FOR_MANY, STEPS_FOR_MANY = 2, 2 / 3  # of the detail stage; and as a share of the usual
ADAPTING_TURNS = 0.75, 0.0  # of the search's azimuths, in each round in which an individual reshapes a species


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
    fit, _ = optimise(fit.to(evidence.device), evidence.targets, phase, title="Own shapes")
    signs = signs_of(fit, evidence, settings.trial)
    fit, templates = detailed(fit, evidence, photos, settings.detail, learned)
    animals = assessed(bake.animals(fit, evidence.seen), signs, evidence)
    order = [evidence.seen.ids.index(photo.id) for photo in photos]
    return fit.of_photos(order), [animals[n] for n in order], templates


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

    @property
    def for_many(self) -> NewcomerSettings:
        """With less of a close look, which costs more than the fit, and adds little to a skin that others sculpted."""
        detail = replace(self.own.detail, rounds=min(self.own.detail.rounds, ROUNDS_FOR_MANY), feet=False)
        phase = replace(self.own.phase, steps=round(STEPS_FOR_MANY * self.own.phase.steps))
        return replace(self, own=replace(self.own, phase=phase, detail=detail))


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


BATCH = 32  # photos that are fitted at once, which bounds the memory


@dataclass(frozen=True)
class Newcomers:
    """Photos that are fitted to a model which they have no say in."""

    seen: Observations
    photos: list[Photo]
    corrections: Mapping[str, Correction]
    settings: NewcomerSettings

    def fitted(self, species: Species, poses: Poses | None = None) -> tuple[Fit, list[Animal]]:
        """On the CPU, in the order of the photos. Any `poses` take the place of a search."""
        rows = np.array_split(np.arange(len(self.photos)), -(-len(self.photos) // BATCH))
        groups = [[self.photos[n] for n in batch] for batch in rows]
        batches = [replace(self, seen=self.seen.only([p.id for p in group]), photos=group) for group in groups]
        starts = [poses and replace(poses[batch.tolist()], photo=torch.arange(len(batch))) for batch in rows]
        work = partial(_at_once, species)
        # One batch shares out its own photos instead.
        each = partial(shared_map, description="Animals", threads=False) if len(rows) > 1 else map
        fits, animals = zip(*each(work, list(zip(batches, starts))))
        return reduce(joined, fits), [*chain(*animals)]


def _at_once(species: Species, row: tuple[Newcomers, Poses | None]) -> tuple[Fit, list[Animal]]:
    (batch, poses), settings = row, row[0].settings
    evidence = Evidence.of(batch.photos, batch.seen, choose_device(settings.device), batch.corrections)
    pins = JointPins.of(batch.corrections, batch.seen, species.fit.model.skeleton)
    fit, evidence = placed(species, replace(evidence, joints=pins, losses=settings.losses), settings, poses)
    fit, animals, _ = own_animals(fit, evidence, batch.photos, settings.own, species.templates)
    return fit.to(torch.device("cpu")), animals


@step("animals", Run)
def fit_animals(
    draft: Draft,
    fit: Fit,
    evidence: Evidence,
    photos: list[Photo],
    settings: OwnSettings,
    others: Newcomers,
    species: Species | None = None,
) -> None:
    """Those of the evidence finish the model, unless a `species` is that already. The `others` are fitted to it."""
    teachers = [photo for photo in photos if photo.id in evidence.seen.ids]
    fit, animals, templates = own_animals(fit, evidence, teachers, settings, species.templates if species else None)
    if others.photos:
        fit = fit.to(torch.device("cpu"))
        more, theirs = others.fitted(species or Species.taught(fit, animals, evidence.seen, templates))
        animals += theirs
        rows = {animal.id: n for n, animal in enumerate(animals)}
        order = [rows[photo.id] for photo in photos]
        fit, animals = replace(joined(fit, more), curves=fit.curves).of_photos(order), [animals[n] for n in order]
    draft.manifest.photos = [PhotoRecord.of(a, p.name, draft.digests[p.path]) for a, p in zip(animals, photos)]
    draft.put(records.fit_files(fit, layout.MODEL, "animals") | records.template_files(templates))
    draft.put(records.animal_files(bake.species_rig(fit), animals))
