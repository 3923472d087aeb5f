"""Animals that are fitted to a finished run's model: those of added photos, and those that are corrected."""

from msgspec import structs

from artic3d.data.photos import Photo
from artic3d.fitting.fit import Fit
from artic3d.fitting.newcomers import joined
from artic3d.fitting.pins import with_legs_exchanged
from artic3d.model.rig import Animal
from artic3d.perception.observations import Observations
from artic3d.runtime.progress import listed, log
from artic3d.store import layout, records
from artic3d.store.corrections import order_with_left_out
from artic3d.store.draft import Draft
from artic3d.store.manifest import PhotoRecord
from artic3d.store.run import Run
from artic3d.store.species import Species
from artic3d.workflows.animals import Newcomers, NewcomerSettings
from artic3d.workflows.step import step


@step("single animals", Run)
def fit_newcomers(draft: Draft, run: Run, seen: Observations, photos: list[Photo], settings: NewcomerSettings) -> None:
    """As the run's corrections want them. Each takes the place of the animal of its id, or else follows the others."""
    wanted = {id: record.wanted for id, record in run.manifest.corrections.items()}
    before = {record.id: record for record in run.manifest.photos}
    rows = [run.ids.index(id) for id in seen.ids if id in before]
    poses = run.fit().of_photos(rows).poses if [run.animals[n].crop for n in rows] == seen.crops else None
    species = Species.of(run, without=rows)  # what a wrong fit saw must not draw the new one back
    fit, animals = Newcomers(seen, photos, wanted, settings).fitted(species, poses)

    def record(animal: Animal, photo: Photo) -> PhotoRecord:
        if old := before.get(photo.id):
            return PhotoRecord.of(animal, old.file, old.sha256, old.added)
        return PhotoRecord.of(animal, photo.name, run.manifest.scenes[photo.id].sha256, added=photo.id not in wanted)

    stage = f"corrected-{layout.card_key(photos[0].id)}" if photos[0].id in wanted else f"added-{len(before) + 1}"
    put_among(draft, run, list(map(record, animals, photos)), animals, fit, stage)


def put_among(
    draft: Draft, run: Run, photos: list[PhotoRecord], animals: list[Animal], fit: Fit, stage: str | None = None
) -> None:
    rows = {record.id: n for n, record in enumerate(run.manifest.photos + photos)}
    order = [rows[id] for id in dict.fromkeys([*order_with_left_out(run), *rows]) if id in rows]
    put_rows(
        draft, run, order, run.manifest.photos + photos, run.unrefined.animals + animals, joined(run.fit(), fit), stage
    )


def put_rows(
    draft: Draft,
    run: Run,
    rows: list[int],
    photos: list[PhotoRecord],
    animals: list[Animal],
    fit: Fit,
    stage: str | None = None,
) -> None:
    """These become the run's animals."""
    draft.manifest.photos = [structs.replace(photos[n]) for n in rows]
    draft.put(records.fit_files(fit.of_photos(rows), layout.MODEL, stage))
    draft.put(records.animal_files(run.species, [animals[n] for n in rows]))


def pinned(draft: Draft, run: Run, photos: list[Photo], settings: NewcomerSettings) -> Run:
    """The run's animals of these photos, fitted again with their joints and legs where the corrections want them."""
    for photo in photos:
        record = draft.manifest.corrections[photo.id]
        record.wanted = with_legs_exchanged(record.wanted, run.unrefined.animals[run.index(photo.id)])
        if unknown := [bone for bone in record.wanted.pins if run.skeleton.named(bone) is None]:
            log.warning("the correction of %s names bones that the skeleton lacks: %s", photo.name, listed(unknown))
    seen = run.observed([photo.id for photo in photos])
    return fit_newcomers(draft, Run(draft.snapshot()), seen, photos, settings)
