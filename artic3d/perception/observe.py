"""The perception stage: from photos to observations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from artic3d.config import PerceptionSettings
from artic3d.data.images import upright_size
from artic3d.data.masks import window_of
from artic3d.data.photos import Photo
from artic3d.perception.boxes import are_tight, slack
from artic3d.perception.describe import describe, learn_projection
from artic3d.perception.dino import Dino
from artic3d.perception.framing import close_up, frame, mask_box
from artic3d.perception.kinship import learn_kinship
from artic3d.perception.learned import Learned
from artic3d.perception.locate import Find, embed_whole, find_in_window, learn_probe, standing_out
from artic3d.perception.masks import learn_fine_probe, segment
from artic3d.perception.observations import Observations
from artic3d.perception.outliers import find_intruders, find_outliers, learn_outliers, without
from artic3d.perception.readings import Readings, can_read
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.machine import release_freed_memory
from artic3d.runtime.progress import listed, log
from artic3d.runtime.workers import shared_map


class NothingUsable(Artic3dError):
    def __init__(self, message: str, skipped: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.skipped = skipped or {}


def observe(
    photos: list[Photo], settings: PerceptionSettings, learned: Learned | None = None
) -> tuple[Observations, dict[str, str]]:
    """The observations, and why each photo that is not among them was skipped.

    Given what was `learned` from an ensemble, these photos are seen as that one's were. Their order comes from what
    they show, so that nothing that follows depends on their names.
    """
    skipped: dict[str, str] = {}

    def surviving[T](step: Callable[..., T], inputs: dict[Photo, tuple], description: str) -> dict[Photo, T]:
        found = {}
        rows = [(photo, *rest) for photo, rest in inputs.items()]
        for result, photo in zip(shared_map(partial(caught, Artic3dError, step), rows, description), inputs):
            if isinstance(result, Artic3dError):
                skipped[photo.id] = str(result)
                log.warning("skipped: %s", result)
            else:
                found[photo] = result
        if not found:
            raise NothingUsable(f"no photo is usable: {listed(list(skipped.values()), 1)}", skipped)
        return found

    sizes = dict(surviving(_measured, dict.fromkeys(photos, ()), "Reading").values())
    dino = Dino(settings.features.model, settings.device)
    anatomy = learned.anatomy if learned else settings.features.anatomy
    if anatomy and not can_read(dino):
        if learned:
            raise Artic3dError(
                f"features.model: {settings.features.model} is not the model that the run was fitted with"
            )
        anatomy = False
        log.warning("the anatomy probe reads only facebook/dinov2-small, so the skeleton comes from outlines alone")
    searching = partial(embed_whole, dino, settings.features.search_patches)
    sought = {photo: (size,) for photo, size in sizes.items() if not (learned and photo.tracked)}
    wholes = surviving(searching, sought, "Finding animals") if sought else {}
    wholes = dict(sorted(wholes.items(), key=lambda item: float(item[1].tokens[..., 0].numpy().mean(dtype=float))))
    coarse = learned.coarse if learned else learn_probe(list(wholes.values()), settings.seed)
    kinship = learned.kinship if learned else learn_kinship([standing_out(w, coarse) for w in wholes.values()])
    found = {
        p: find_in_window(whole, coarse, kinship, sizes[p], p, settings.masks.intruders) for p, whole in wholes.items()
    }
    found |= {photo: Find.at(photo.tracked) for photo in sizes if photo.tracked}
    del wholes
    tight = are_tight([slack(p.box, find.box, sizes[p]) for p, find in found.items()])
    looks = {p: (sizes[p], found[p], is_tight) for p, is_tight in zip(found, tight)}
    close_ups = surviving(partial(close_up, dino, settings, anatomy, kinship), looks, "Features")

    views = list(close_ups.values())
    fine = learned.fine if learned else learn_fine_probe(views, coarse, settings)
    masks = segment(views, fine, settings)
    exemplars, intruder = (learned.exemplars, learned.intruder) if learned else learn_outliers(views, masks, settings)
    intruders = find_intruders(views, masks, intruder, settings)
    masks = list(map(without, views, masks, intruders))
    tight = are_tight([slack(p.box, mask_box(v, m), sizes[p]) for p, v, m in zip(close_ups, views, masks)])
    cleared = dict(zip(close_ups, zip(views, masks, intruders, tight)))
    framed = surviving(partial(frame, settings), cleared, "Crops")
    strange = find_outliers([close_ups[p].patches(cleared[p][1]) for p in framed], exemplars, added=bool(learned))
    del views, close_ups, cleared
    release_freed_memory()

    crops, read, raw, *columns = zip(*framed.values())
    images, tight_masks, known, saliency = map(torch.stack, columns)
    projection = learned.projection if learned else learn_projection(raw, tight_masks, settings)
    features, clusters = describe(raw, tight_masks, projection, settings.features)
    learned = Learned(coarse, fine, exemplars, intruder, projection, kinship, anatomy)
    ids, readings = [photo.id for photo in framed], Readings.join(list(read)) if anatomy else None
    arrays = images, tight_masks, known, features, saliency, clusters, strange
    return Observations(ids, list(crops), *arrays, learned, readings=readings), skipped


def _measured(photo: Photo) -> tuple[Photo, tuple[int, int]]:
    return replace(photo, window=window_of(photo.path)), upright_size(photo.path)
