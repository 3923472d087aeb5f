"""`add`: more photos, fitted to a finished run's model."""

from pathlib import Path

from artic3d.config import Settings
from artic3d.inputs.folders import new_photos
from artic3d.store.draft import Draft
from artic3d.store.run import Run
from artic3d.workflows.animals import NewcomerSettings
from artic3d.workflows.device import with_device
from artic3d.workflows.masks import find_more_masks
from artic3d.workflows.newcomers import fit_newcomers
from artic3d.workflows.painting import paint_more
from artic3d.workflows.publishing import publish
from artic3d.workflows.scenes import keep_scenes


def add_photos(folder: Path, paths: list[Path], settings: Settings) -> Run:
    settings = with_device(settings)
    with Draft.of(folder) as draft:
        earlier = Run(folder)
        held = {id: record.sha256 for id, record in earlier.manifest.corrections.items() if record.commands}
        held |= {record.id: record.sha256 for record in earlier.manifest.photos}
        if not (photos := new_photos(paths, list(held), set(held.values()))):
            return earlier
        draft.inherit([])
        draft.manifest.request = None
        draft.manifest.corrections = {id: kept for id, kept in draft.manifest.corrections.items() if id in held}

        seen = find_more_masks(draft, photos, settings.perception, earlier)
        absent = earlier.manifest.absent | {photo.id: photo.name for photo in photos}
        draft.manifest.absent = {id: name for id, name in absent.items() if id not in seen}
        run, photos = keep_scenes(draft, photos, earlier), [photo for photo in photos if photo.id in seen]
        ids = [photo.id for photo in photos]
        run = fit_newcomers(draft, run, run.observed(ids), photos, NewcomerSettings.of(settings))
        run = paint_more(draft, run, photos, settings.texture, earlier)
        publish(draft, run, ids)
        return draft.finish()
