"""Input enhancement: DASS on each animal against noise, then its features and its mask anew."""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.config import EnhancementSettings, PerceptionSettings
from artic3d.data.images import read_rgb
from artic3d.data.photos import Photo
from artic3d.geometry.boxes import OUTWARDS
from artic3d.geometry.crops import Crop
from artic3d.guidance.acceptance import Patches
from artic3d.guidance.dass import dass, prompt
from artic3d.guidance.prior import Passes, Prior
from artic3d.perception.describe import inside_cells
from artic3d.perception.masks import main_body
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.render.shading import as_bytes, resized
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.files import encode, write
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map

CANVAS, CANVAS_MARGIN = 640, 1.15
AT_THE_EDGE, ROOM = 0.015, 0.3  # of the crop: where the frame cuts the animal off, this much is added
NOISE_SPREAD = 0.25
OUTLINE_ERROR = 40  # as a divisor of the crop's side: how far two masks of one animal may differ
MOST_UNCOVERED = 0.2  # of the animal's area: more than this inside the photo is a figment, not a hidden part
LEAST_PAINTED, LEAST_FOUND = 0.01, 0.9  # of the animal's area: what is worth a refit; what must be recognised again
LEAST_LIKENESS = 0.9  # of what was painted to the other photos, against that of what the photo shows


@dataclass(frozen=True)
class Canvas:
    crop: Crop
    image: Tensor  # (CANVAS, CANVAS, 3) from 0 to 1
    mask: Tensor  # (CANVAS, CANVAS) bool: the animal that the photo shows


def enhancement_passes(photos: int, settings: EnhancementSettings) -> Passes:
    return Passes(photos, photos * settings.dass.steps, photos)


def enhance(
    photos: list[Photo],
    seen: Observations,
    prior: Prior,
    name: str,
    options: EnhancementSettings,
    perception: PerceptionSettings,
    scratch: Path | None = None,
) -> Observations:
    """The same photos, of which those are replaced that came out better. Every process must be able to read `scratch`.

    Nothing is learned from what was painted, so photos that are added later are seen as they would have been.
    """
    rows = {id: n for n, id in enumerate(seen.ids) if not seen.strange[n]}
    photos = [photo for photo in photos if photo.id in rows]
    work = [(photo, seen.crops[rows[photo.id]], seen.masks[rows[photo.id]].clone()) for photo in photos]
    painting = partial(_painted, prior, name, options, perception.seed)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        canvases, copies = {}, []
        for n, ((crop, png), photo) in enumerate(zip(shared_map(painting, work, "Enhancing", threads=False), photos)):
            canvases[photo.id] = photo, crop
            copies.append(Photo(photo.id, write(Path(folder, f"{n}.png"), png), f"the enhanced copy of {photo.name}"))
        outcome = caught(Artic3dError, observe, [copies, perception, seen.learned])
    if isinstance(outcome, Artic3dError):
        return seen
    again, patches, result = outcome[0], Patches(seen), seen
    for id in again.ids:
        before = seen.only([id])
        after = _merged(*canvases[id], before, again.only([id]), options.keep_photo)
        if after and _is_better(before, after, patches, rows[id]):
            result = result.only([other for other in result.ids if other != id]).joined(after)
    if result.invented is not None:
        log.info("  %d of %d photos are enhanced", result.invented.flatten(1).any(1).sum(), len(seen))
    return result.only(seen.ids)


def _merged(photo: Photo, canvas: Crop, before: Observations, again: Observations, keep: bool) -> Observations | None:
    """One photo's observations, from those of its painted canvas; none, if its animal was not recognised there."""
    (inner,), (image,), (found,), size = again.crops, again.images, again.masks, again.masks.shape[-1]
    scale = canvas.side / CANVAS
    crop = replace(
        canvas, left=canvas.left + scale * inner.left, top=canvas.top + scale * inner.top, side=scale * inner.side
    )
    layers = torch.stack([before.masks[0], before.hiding(0)], 2)
    shown, hidden = (before.crops[0].regrid(layers, crop, size, "zeros") > 0.5).unbind(2)
    if (shown & found).sum() * crop.side**2 < LEAST_FOUND * before.masks.sum() * before.crops[0].side ** 2:
        return None
    mask, known, invented = found, torch.tensor(crop.known(size)), torch.ones_like(found)
    if keep:
        # The second mask's outline is a little off everywhere. Only what sticks well out of the first is new.
        reach = size // OUTLINE_ERROR
        new = found & ~torch.tensor(ndimage.maximum_filter(shown.numpy(), 2 * reach + 1))
        new = found & (torch.tensor(ndimage.maximum_filter(new.numpy(), 2 * reach + 3)) | ~known) & ~shown
        if (new & known).sum() > MOST_UNCOVERED * shown.sum():
            new &= ~known
        mask = shown | main_body(shown | new, shown)
        invented = mask & ~shown
        original = torch.tensor(crop.cut(read_rgb(photo.path, crop.side / size), size))
        image = torch.where(invented[..., None], image, original)
    known = known & ~hidden | mask  # where nothing was painted past the edge or over a rider, the animal may go on
    return replace(
        again,
        crops=[crop],
        images=image[None],
        masks=mask[None],
        known=known[None],
        invented=invented[None],
        strange=before.strange,
    )


def _is_better(before: Observations, after: Observations, patches: Patches, row: int) -> bool:
    """Whether something was painted, and it looks like the animal as the other photos show it."""
    assert after.invented is not None
    painted, grid = after.invented & after.masks, after.features.shape[1]
    if painted.sum() < LEAST_PAINTED * after.masks.sum():
        return False
    shown = patches.likeness(before.features[inside_cells(before.masks, grid)], row)
    areas = (painted, after.masks)
    return all(patches.likeness(after.features[inside_cells(a, grid)], row) >= LEAST_LIKENESS * shown for a in areas)


def _painted(
    prior: Prior, name: str, options: EnhancementSettings, seed: int, row: tuple[Photo, Crop, Tensor]
) -> tuple[Crop, bytes]:
    canvas = lay_out(*row)
    image = complete(canvas, prior, name, options, torch.Generator().manual_seed(seed))
    return canvas.crop, encode(as_bytes(image), "PNG")


def lay_out(photo: Photo, crop: Crop, mask: Tensor) -> Canvas:
    """A crop with room for what the frame cuts off."""
    box = np.array(crop.box_of(mask.numpy()))
    cut = np.abs(box - (crop.window or (0, 0, crop.width, crop.height))) < AT_THE_EDGE * crop.side
    left, top, right, bottom = (box + cut * ROOM * crop.side * OUTWARDS).tolist()
    wide = Crop.around((left, top, right, bottom), (crop.width, crop.height), CANVAS_MARGIN, crop.window)
    image = torch.tensor(wide.cut(read_rgb(photo.path, wide.side / CANVAS), CANVAS)) / 255
    return Canvas(wide, image, crop.regrid(mask[..., None], wide, CANVAS, "zeros")[..., 0] > 0.5)


def complete(
    canvas: Canvas, prior: Prior, name: str, settings: EnhancementSettings, generator: torch.Generator
) -> Tensor:
    """The canvas after DASS, which starts from the animal on noise."""
    animal = resized(canvas.mask[..., None], prior.size)
    noise = (0.5 + NOISE_SPREAD * torch.randn(prior.size, prior.size, 3, generator=generator)).clamp(0, 1)
    latents = prior.encode(torch.lerp(noise, resized(canvas.image, prior.size), animal)[None])
    kept = F.adaptive_avg_pool2d(animal[None, None, ..., 0], latents.shape[-1]).to(latents.device)
    latents = dass(prior, latents, [prompt(name)], settings.dass, generator, 1 - kept if settings.keep_photo else 1.0)
    result = resized(prior.decode(latents)[0].cpu(), CANVAS)
    return torch.where(canvas.mask[..., None], canvas.image, result) if settings.keep_photo else result
