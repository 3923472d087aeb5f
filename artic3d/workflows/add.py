"""`add`: more photos, fitted to a finished run's model."""

from pathlib import Path

from artic3d.config import Settings
from artic3d.detail.stage import DetailStage
from artic3d.fitting.newcomers import newcomers_round, place_newcomers
from artic3d.fitting.review import reviewed, usual_feet
from artic3d.fitting.search import SearchSettings
from artic3d.fitting.targets import Evidence
from artic3d.inputs.folders import new_photos
from artic3d.runtime.devices import choose_device
from artic3d.store.draft import Draft
from artic3d.store.run import Run
from artic3d.workflows import steps
from artic3d.workflows.painting import paint
from artic3d.workflows.publishing import publish


def add_photos(folder: Path, paths: list[Path], settings: Settings) -> Run:
    device, search, phases = choose_device(settings.device), SearchSettings.of(settings.fit), settings.fit.phases
    with Draft.of(folder) as draft:
        earlier = Run(folder)
        if not (photos := new_photos(paths, earlier.ids, {photo.sha256 for photo in earlier.manifest.photos})):
            return earlier
        draft.inherit()
        draft.manifest.request = None

        seen = steps.find_masks(draft, photos, settings.perception, earlier)
        absent = earlier.manifest.absent | {photo.id: photo.name for photo in photos}
        draft.manifest.absent = {id: name for id, name in absent.items() if id not in seen.ids}
        photos = [photo for photo in photos if photo.id in seen.ids]
        evidence, model = Evidence.of(photos, seen.only([photo.id for photo in photos]), device), earlier.fit()

        fit = place_newcomers(model, earlier.animals, evidence.targets, search, phases.newcomer)
        if settings.masks.intruders:
            evidence = reviewed(evidence, fit, None if seen.readings else usual_feet(earlier.observations, model))
        fit = newcomers_round(fit, evidence.targets, search, phases.newcomer)
        run = steps.fit_animals(draft, fit, evidence, photos, phases.own, DetailStage.of(settings), earlier)
        run = paint(draft, run.species, run.unrefined.animals, seen, photos, settings.texture, earlier)
        publish(draft, run, [photo.id for photo in photos])
        return draft.finish()
