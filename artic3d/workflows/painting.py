"""The texture step: a sharp crop of each new photo, and its animal's coat."""

from functools import partial

import torch
from torch import Tensor

from artic3d.config import TextureSettings
from artic3d.data.images import forget_photos, read_rgb
from artic3d.data.photos import Photo
from artic3d.geometry.crops import Crop
from artic3d.model.rig import Animal, Rig
from artic3d.perception.observations import Observations
from artic3d.render.shading import as_bytes, resized
from artic3d.runtime.files import encode
from artic3d.runtime.workers import shared_map
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.run import Run, decoded
from artic3d.texture.paint import Painter
from artic3d.texture.views import View, view_of
from artic3d.workflows.step import step

SMALLEST_CROP, CROP_QUALITY = 384, 95
DONORS = 16, 40  # the photos whose coats are kept at hand to fill in the others': for one animal, and at most

type Source = tuple[Animal, bytes, Tensor]  # with its photo's sharp crop, and its mask


@step("textures", Run)
def paint(
    draft: Draft,
    species: Rig,
    animals: list[Animal],
    seen: Observations,
    photos: list[Photo],
    settings: TextureSettings,
    earlier: Run | None = None,
) -> None:
    """The animals of these photos. The others, which are the `earlier` run's, only lend their coats."""
    seen = seen.only([animal.id for animal in animals])
    wanted = [seen.ids.index(photo.id) for photo in photos]
    kept = {animal.id: animal.crop for animal in earlier.animals} if earlier else {}
    rows = {
        n: (photo, seen.crops[n], None if seen.invented is None else (seen.invented[n].clone(), seen.images[n].clone()))
        for photo, n in zip(photos, wanted)
        if kept.get(photo.id) != seen.crops[n]
    }
    crops = dict(
        zip(rows, shared_map(partial(_sharp_crop, settings.size), [*rows.values()], "Sharp crops"), strict=True)
    )
    forget_photos()

    def jpeg(n: int) -> bytes:
        return earlier.photo_jpeg(earlier.index(seen.ids[n])) if earlier and n not in crops else crops[n]

    def source(n: int) -> Source:
        return animals[n], jpeg(n), seen.masks[n].clone()

    donors = sorted(
        sorted(range(len(seen)), key=lambda n: -animals[n].worth)[: min(DONORS[0] * len(photos), DONORS[1])]
    )
    views = list(shared_map(_view, [source(n) for n in donors], "Coats"))
    painting = partial(_texture, Painter(species, [animals[n] for n in donors], views, settings.size))
    for (colours, confidence), n in zip(shared_map(painting, [source(n) for n in wanted], "Textures"), wanted):
        id = seen.ids[n]
        draft.put({layout.crop(id): jpeg(n), layout.colours(id): colours, layout.confidence(id): confidence})


def _sharp_crop(largest: int, row: tuple[Photo, Crop, tuple[Tensor, Tensor] | None]) -> bytes:
    """At the photo's own resolution, up to the texture's, with what input enhancement painted."""
    photo, crop, enhanced = row
    size = min(max(round(crop.side), SMALLEST_CROP), largest)
    image = torch.tensor(crop.cut(read_rgb(photo.path, crop.side / size), size))
    if enhanced:
        invented, painted = enhanced
        image = torch.where(resized(invented[..., None], size) > 0, as_bytes(resized(painted / 255, size)), image)
    return encode(image, quality=CROP_QUALITY)


def _view(source: Source) -> View:
    animal, jpeg, mask = source
    return view_of(animal, decoded(jpeg), mask)


def _texture(painter: Painter, source: Source) -> tuple[bytes, bytes]:
    animal, wardrobe = source[0], painter.wardrobe
    texture = painter.paint(animal, wardrobe.coats.get(animal.id) or wardrobe.coat(_view(source)))
    return encode(texture.colours), encode(texture.confidence, "PNG")
