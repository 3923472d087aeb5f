"""Input enhancement: rough masks, then DASS on each animal against noise, then features and final masks."""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.config import EnhancementSettings, Settings
from artic3d.data.images import read_rgb
from artic3d.data.photos import Photo
from artic3d.geometry.crops import Crop, box_of
from artic3d.guidance.dass import dass, prompt
from artic3d.guidance.prior import Passes, Prior
from artic3d.perception.masks import main_body
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.render.shading import as_bytes, resized
from artic3d.runtime.files import encode, write
from artic3d.runtime.workers import shared_map

CANVAS = 640
ROOM = 0.3  # added on a side where the frame cuts the animal off, as a share of its size
MOST_UNCOVERED = 0.2  # of the animal's area: more than this inside the photo is a figment, not a hidden part


@dataclass(frozen=True)
class Canvas:
    crop: Crop
    image: Tensor  # (CANVAS, CANVAS, 3) from 0 to 1
    mask: Tensor  # (CANVAS, CANVAS) bool: the animal that the photo shows


def enhancement_passes(photos: int, settings: EnhancementSettings) -> Passes:
    return Passes(photos, photos * settings.dass.steps, photos)


def enhance(
    photos: list[Photo], rough: Observations, prior: Prior, name: str, settings: Settings, scratch: Path | None = None
) -> tuple[Observations, dict[str, str]]:
    """As `observe`, for the photos of the rough observations. Every process must be able to read `scratch`."""
    options, rows = settings.guidance.enhancement, {id: n for n, id in enumerate(rough.ids)}
    photos = [photo for photo in photos if photo.id in rows]
    work = [(photo, rough.crops[rows[photo.id]], rough.masks[rows[photo.id]].clone()) for photo in photos]
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        crops, stand_ins = {}, []
        results = shared_map(partial(_enhanced, prior, name, settings), work, "Enhancing", threads=False)
        for n, ((crop, png), photo) in enumerate(zip(results, photos)):
            crops[photo.id] = crop
            stand_ins.append(Photo(photo.id, write(Path(folder, f"{n}.png"), png), photo.name))
        seen, skipped = observe(stand_ins, settings)

    size, columns = seen.masks.shape[-1], []
    for id, inner, image, found in zip(seen.ids, seen.crops, seen.images, seen.masks):
        outer, n = crops[id], rows[id]
        scale = outer.side / CANVAS
        crop = replace(
            outer, left=outer.left + scale * inner.left, top=outer.top + scale * inner.top, side=scale * inner.side
        )
        layers = torch.stack([rough.masks[n], rough.hiding(n)], 2)
        shown, hidden = (rough.crops[n].regrid(layers, crop, size, "zeros") > 0.5).unbind(2)
        mask, known = found, torch.tensor(crop.known(size))
        invented = torch.ones_like(mask)
        if options.keep_photo:
            # The second mask's outline is a little off everywhere. Only what sticks well out of the first is new.
            reach = size // 40
            new = found & ~torch.tensor(ndimage.maximum_filter(shown.numpy(), 2 * reach + 1))
            new = found & (torch.tensor(ndimage.maximum_filter(new.numpy(), 2 * reach + 3)) | ~known) & ~shown
            if (new & known).sum() > MOST_UNCOVERED * shown.sum():
                new &= ~known
            mask = shown | main_body(shown | new, shown)
            invented = mask & ~shown
            original = crop.cut(
                read_rgb(next(photo.path for photo in photos if photo.id == id), crop.side / size), size
            )
            image = torch.where(invented[..., None], image, torch.tensor(original))
        # Where nothing was painted past the photo's edge or over a rider, the animal may still go on.
        columns.append((crop, image, mask, known & ~hidden | mask, invented))
    new_crops, *arrays = zip(*columns)
    images, masks, known, invented = map(torch.stack, arrays)
    return replace(seen, crops=list(new_crops), images=images, masks=masks, known=known, invented=invented), skipped


def _enhanced(prior: Prior, name: str, settings: Settings, row: tuple[Photo, Crop, Tensor]) -> tuple[Crop, bytes]:
    canvas, generator = lay_out(*row), torch.Generator().manual_seed(settings.seed)
    return canvas.crop, encode(as_bytes(complete(canvas, prior, name, settings.guidance.enhancement, generator)), "PNG")


def lay_out(photo: Photo, crop: Crop, mask: Tensor) -> Canvas:
    """A crop with room for what the frame cuts off."""
    box = np.add(box_of(mask.numpy(), (crop.side, crop.side)), (crop.left, crop.top) * 2)
    cut = np.abs(box - (0, 0, crop.width, crop.height)) < 0.015 * crop.side
    left, top, right, bottom = (box + cut * ROOM * crop.side * np.array([-1, -1, 1, 1])).tolist()
    wide = Crop.around((left, top, right, bottom), (crop.width, crop.height), 1.15)
    image = torch.tensor(wide.cut(read_rgb(photo.path, wide.side / CANVAS), CANVAS)) / 255
    return Canvas(wide, image, crop.regrid(mask[..., None], wide, CANVAS, "zeros")[..., 0] > 0.5)


def complete(
    canvas: Canvas, prior: Prior, name: str, settings: EnhancementSettings, generator: torch.Generator
) -> Tensor:
    """The canvas after DASS, which starts from the animal on noise."""
    animal = resized(canvas.mask[..., None], prior.size)
    noise = (0.5 + 0.25 * torch.randn(prior.size, prior.size, 3, generator=generator)).clamp(0, 1)
    latents = prior.encode(torch.lerp(noise, resized(canvas.image, prior.size), animal)[None])
    free = (
        1 - F.adaptive_avg_pool2d(animal[None, None, ..., 0], latents.shape[-1]).to(latents.device)
        if settings.keep_photo
        else 1.0
    )
    result = resized(
        prior.decode(dass(prior, latents, [prompt(name)], settings.dass, generator, free))[0].cpu(), CANVAS
    )
    return torch.where(canvas.mask[..., None], canvas.image, result) if settings.keep_photo else result
