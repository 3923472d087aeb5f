"""The perception stage: from photos to observations."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from torch import Tensor

from artic3d.config import Settings
from artic3d.data.images import read_rgb, upright_size
from artic3d.data.masks import given_mask
from artic3d.data.photos import Photo
from artic3d.geometry.crops import Box, Crop, box_of
from artic3d.perception.describe import describe
from artic3d.perception.dino import Dino, Embedding
from artic3d.perception.locate import Find, embed_whole, find_animal, learn_probe
from artic3d.perception.masks import CloseUp, gaps, segment
from artic3d.perception.observations import Observations
from artic3d.perception.strangers import find_intruders, find_strangers, without
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map

FEWEST_PHOTOS = 3
SMALLEST_MASK = 0.005  # of the crop
SEARCH_MARGIN, FINAL_MARGIN = 1.12, 1.2


def observe(
    photos: list[Photo], settings: Settings, learned: dict[str, Tensor] | None = None
) -> tuple[Observations, dict[str, str]]:
    """The observations, and why each photo that is not among them was skipped.

    Given what was `learned` from an ensemble, these photos are seen as that one's were. Their order comes from what
    they show, so that nothing that follows depends on their names.
    """
    fewest, learned = (1, dict(learned)) if learned else (FEWEST_PHOTOS, {})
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
        if len(found) < fewest:
            raise Artic3dError(f"usable photos: {len(found)} of {len(photos)}; at least {fewest} must be usable")
        return found

    sizes = surviving(_size, dict.fromkeys(photos, ()), "Reading")
    dino = Dino(settings.features.model, settings.device)
    wholes = surviving(partial(_whole, dino, settings), {p: (size,) for p, size in sizes.items()}, "Finding animals")
    wholes = dict(sorted(wholes.items(), key=lambda item: float(item[1].tokens[..., 0].numpy().mean(dtype=float))))
    learned = learned or learn_probe(list(wholes.values()), settings.seed)
    boxes = {
        p: (sizes[p], find_animal(whole, learned, sizes[p], settings.masks.intruders)) for p, whole in wholes.items()
    }
    del wholes
    views = surviving(partial(_close_up, dino, settings), boxes, "Features")
    masks = segment(list(views.values()), learned, settings)
    intruders = find_intruders(list(views.values()), masks, learned, settings)
    cleared = {
        p: (views[p], without(views[p], mask, intruder), intruder) for p, mask, intruder in zip(views, masks, intruders)
    }
    framed = surviving(partial(_frame, settings), cleared, "Crops")
    strange = find_strangers([views[photo].patches(cleared[photo][1]) for photo in framed], learned)
    del views, cleared
    crops, *columns = zip(*framed.values())
    images, tight_masks, known, raw, saliency = map(torch.stack, columns)
    features, clusters = describe(raw, tight_masks, learned, settings)
    ids = [photo.id for photo in framed]
    return Observations(
        ids, list(crops), images, tight_masks, known, features, saliency, clusters, strange, learned
    ), skipped


def _size(photo: Photo) -> tuple[int, int]:
    return upright_size(photo.path)


def _whole(dino: Dino, settings: Settings, photo: Photo, size: tuple[int, int]) -> Embedding:
    patches = settings.features.search_patches
    return embed_whole(dino, read_rgb(photo.path, (size[0] * size[1] / patches) ** 0.5 / dino.patch), patches)


def _close_up(dino: Dino, settings: Settings, photo: Photo, size: tuple[int, int], found: Find) -> CloseUp:
    given = given_mask(photo)
    box = box_of(np.asarray(given) > 127, size) if given else photo.box or found.box
    if box is None:
        raise Artic3dError(f"no animal was found in {photo.name}")
    crop = Crop.around(box, size, SEARCH_MARGIN)
    grid, pixels, patch = settings.features.grid, settings.masks.size, dino.patch

    def grown(share: float) -> Box:
        left, top, right, bottom = np.add(box, share * crop.side * np.array([-1, -1, 1, 1])).clip(0, size * 2)
        return left, top, right, bottom

    left, top, right, bottom = crop.cells(grown(0.07), grid)
    if left == right or top == bottom:
        raise Artic3dError(f"the animal's box in {photo.name} is too thin")
    image = read_rgb(photo.path, crop.side / (grid * patch))
    cover = np.zeros_like(found.cover) if given else found.cover  # the user's mask is the last word
    return CloseUp(
        crop,
        torch.tensor(crop.cut(image, pixels)),
        torch.tensor(crop.covered(grown(0.02 if photo.box else 0.07), pixels)),
        torch.tensor((crop.cut(given, pixels) > 127) & crop.known(pixels)) if given else None,
        torch.tensor(crop.cut(Image.fromarray(cover).convert("L"), pixels) > 160),
        dino(crop.cut(image, grid * patch)[top * patch : bottom * patch, left * patch : right * patch]),
        (left, grid - right, top, grid - bottom),
    )


def _frame(
    settings: Settings, photo: Photo, view: CloseUp, mask: Tensor, intruder: Tensor
) -> tuple[Crop, Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Crop again around the mask, so that every animal has the same size in its crop."""
    if mask.float().mean() < SMALLEST_MASK:
        raise Artic3dError(f"no animal was found in {photo.name}")
    old, pixels = view.crop, len(mask)
    left, top, right, bottom = np.add(box_of(mask.numpy(), (old.side, old.side)), (old.left, old.top) * 2).tolist()
    shown = np.array([left, top, right, bottom])
    # Where the user's box reaches well past the mask, something hides the animal.
    past = (np.array(photo.box or shown) - shown) * (-1, -1, 1, 1) > 0.08 * old.side
    whole = cast(Box, tuple(np.where(past, photo.box or shown, shown).tolist()))
    crop = Crop.around(whole, (old.width, old.height), FINAL_MARGIN)
    source = view.embedding.tokens if settings.features.source == "tokens" else view.embedding.keys
    cells = torch.cat([source.float(), view.embedding.saliency[..., None]], -1).permute(2, 0, 1)
    cells = old.regrid(F.pad(cells, view.padding, mode="replicate").permute(1, 2, 0), crop, settings.features.grid)
    image = torch.tensor(crop.cut(read_rgb(photo.path, crop.side / pixels), pixels))
    mask = old.regrid(mask[..., None], crop, pixels, "zeros")[..., 0] > 0.5
    intruder = old.regrid((intruder | view.cover)[..., None], crop, pixels)[..., 0] > 0.5
    hidden = torch.tensor(ndimage.maximum_filter(intruder.numpy(), pixels // 40)) & ~mask | gaps(mask)
    missed = crop.covered(whole, pixels) & ~crop.covered((left, top, right, bottom), pixels)
    known = torch.tensor(crop.known(pixels) & ~missed) & ~hidden
    mask = mask & known
    return crop, image, mask, known, cells[..., :-1].half(), cells[..., -1].clone()
