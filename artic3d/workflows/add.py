"""Adding photos to a finished run."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from artic3d.config import Settings
from artic3d.data.photos import Photo
from artic3d.fitting import bake
from artic3d.fitting.fit import Fit
from artic3d.fitting.newcomers import finish_newcomers, joined, place_newcomers
from artic3d.fitting.review import foot_likeness, reviewed
from artic3d.fitting.targets import Targets
from artic3d.inputs.folders import as_photos, check_limits, described, find_images
from artic3d.model.rig import Animal
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.report.page import publish
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import file_digest
from artic3d.runtime.progress import log
from artic3d.store.draft import Draft, arrays_of
from artic3d.store.run import Run
from artic3d.workflows.painting import paint

WITNESSES = 15  # earlier photos that say how clearly feet usually show


def add_photos(folder: Path, paths: list[Path], settings: Settings) -> Run:
    device = choose_device(settings.device)
    with Draft.of(folder) as draft:
        run = Run(folder)
        photos, records = _new_photos(run, paths), run.manifest["photos"]
        if not photos:
            return run
        draft.inherit()
        with draft.timed("added photos"):
            seen, skipped = observe(photos, settings, run.observations.learned)
            draft.manifest["absent"] = {k: v for k, v in run.manifest["absent"].items() if k not in seen.ids} | {
                p.id: p.name for p in photos if p.id in skipped
            }
            photos = [photo for photo in photos if photo.id not in skipped]
            seen = seen[[seen.ids.index(photo.id) for photo in photos]]
            fit, new, costs = _fit(run, seen, device, settings)
            animals = run.unrefined.animals + new
            sources = {r["id"]: r for r in records} | {
                p.id: {"file": p.name, "sha256": file_digest(p.path), "cost": c, "added": True}
                for p, c in zip(photos, costs.tolist())
            }
            everything = _both(run.observations, seen)
            draft.put_observations(everything, {k: v for k, v in run.skipped.items() if k not in seen.ids} | skipped)
            draft.put_fit(joined(run.fit(), fit))
            draft.put_animals(run.species, animals, sources)
            paint(draft, photos, settings)
        return publish(draft, range(len(records), len(animals)))


def _fit(run: Run, seen: Observations, device: torch.device, settings: Settings) -> tuple[Fit, list[Animal], Tensor]:
    """The new photos' fit, and each one's animal and cost."""
    learned, count = run.fit(), len(run.ids)
    trusted = [n for n, animal in enumerate(run.animals) if not animal.faults] or list(range(count))
    targets = Targets.of(seen, device)
    fit = place_newcomers(learned, trusted, targets, settings)
    if settings.masks.intruders:
        earlier = Targets.of(run.observations[list(range(min(count, WITNESSES)))], torch.device("cpu"))
        seen = replace(seen, known=reviewed(seen, targets, fit, foot_likeness(earlier, learned)))
        targets = targets.knowing(seen)
    fit, costs = finish_newcomers(fit, targets, settings)
    usual = torch.tensor([record["cost"] for record in run.manifest["photos"]])
    return fit, bake.animals(fit, seen, costs, usual), costs


def _new_photos(run: Run, paths: list[Path]) -> list[Photo]:
    """Without those that the run has already. An id that is taken gets a number."""
    known, taken = {photo["sha256"] for photo in run.manifest["photos"]}, {id.casefold() for id in run.ids}
    photos = []
    for path in paths:
        if not path.exists():
            raise Artic3dError(f"{path} does not exist")
        folder = path if path.is_dir() else path.parent
        images, others = find_images(path) if path.is_dir() else ([Path(path.name)], {})
        if others:
            log.warning("passed over: %s", described(others))
        check_limits(folder, images)
        for photo in as_photos(folder, images):
            if (content := file_digest(photo.path)) in known:
                log.info("%s is in the run already", photo.name)
                continue
            options = [photo.id, *(f"{photo.id}-{n + 2}" for n in range(len(taken)))]
            id = next(option for option in options if option.casefold() not in taken)
            known.add(content)
            taken.add(id.casefold())
            photos.append(replace(photo, id=id))
    return photos


def _both(old: Observations, new: Observations) -> Observations:
    if old.invented is not None:
        new = replace(new, invented=torch.zeros_like(new.masks))
    merged = {name: torch.cat([values, getattr(new, name)]) for name, values in arrays_of(old).items()}
    return replace(old, ids=old.ids + new.ids, crops=old.crops + new.crops, **merged)  # type: ignore[arg-type]
