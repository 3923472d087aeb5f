"""The texture step: a sharp crop of each new photo, and its animal's coat."""

from functools import partial

import torch
from torch import Tensor

from artic3d.config import TextureSettings
from artic3d.data.images import forget_photos, read_rgb
from artic3d.data.photos import Photo
from artic3d.geometry.camera import Camera
from artic3d.geometry.crops import Crop
from artic3d.model.rig import Animal, Rig, Texture
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster
from artic3d.render.shading import as_bytes, over, resized, textured
from artic3d.runtime.files import encode, encode_coat
from artic3d.runtime.workers import shared_map
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.run import Run, decoded
from artic3d.store.species import Species
from artic3d.texture.paint import Painter
from artic3d.texture.views import View, view_of
from artic3d.workflows.step import step

SMALLEST_CROP, CROP_QUALITY = 384, 95
CONFIDENCE_STEP = 15  # of 255: finer ones say nothing more, and double the file
DONORS = 16, 40  # the photos whose coats are kept at hand to fill in the others': for each animal, and at most

type Source = tuple[Animal, bytes, Tensor]  # with its photo's sharp crop, and its mask


def paint_more(draft: Draft, run: Run, photos: list[Photo], settings: TextureSettings, earlier: Run) -> Run:
    """For the run's animals of these photos, which are new since the `earlier` run, or have changed."""
    coat = Species.of(run).coat if layout.SPECIES in run.manifest.files else None
    animals, ids = run.unrefined.animals, {photo.id for photo in photos}
    ids |= {animals[n].id for n in _donors(animals, len(photos))}
    animals = [animal for animal in animals if animal.id in ids]
    seen = run.observed([animal.id for animal in animals])
    return paint(draft, run.species, animals, seen, photos, settings, earlier, coat, run.individual)


def _donors(animals: list[Animal], wanted: int) -> list[int]:
    return sorted(range(len(animals)), key=lambda n: -animals[n].worth)[: min(DONORS[0] * wanted, DONORS[1])]


@step("textures", Run)
def paint(
    draft: Draft,
    species: Rig,
    animals: list[Animal],
    seen: Observations,
    photos: list[Photo],
    settings: TextureSettings,
    earlier: Run | None = None,
    typical: bytes | None = None,
    individual: bool = False,
) -> None:
    """The animals of these photos. The others, which are the `earlier` run's, and a `typical` coat only lend to them.

    An individual has one coat, which is painted once.
    """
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

    draft.put({layout.crop(seen.ids[n]): jpeg(n) for n in wanted})
    if individual and earlier:
        return
    donors = _donors(animals, len(photos))
    lenders = [source(n) for n in sorted(donors)] + (portraits(species, decoded(typical)) if typical else [])
    painter = Painter(species, [row[0] for row in lenders], list(shared_map(_view, lenders, "Coats")), settings.size)
    if individual:
        draft.put(dict(zip(layout.COAT, _encoded(painter.paint_together([animals[n] for n in donors])))))
        return
    for files, n in zip(shared_map(partial(_texture, painter), [source(n) for n in wanted], "Textures"), wanted):
        draft.put(dict(zip((layout.colours(seen.ids[n]), layout.confidence(seen.ids[n])), files)))


PORTRAITS = (1.57, 0.0), (0.4, 0.1), (1.57, 1.1), (2.6, -0.3)  # azimuths and elevations
PORTRAIT_SIZE, PORTRAIT_MASK, PORTRAIT_IOU = 768, 256, 0.8  # the last makes it worth less than a photo


def portraits(species: Rig, coat: Tensor) -> list[Source]:
    """A species file holds no photo, so its coat is lent through pictures of the model that wears it."""
    sources, surface, crop = [], species.surface, Crop(0, 0, PORTRAIT_SIZE, PORTRAIT_SIZE, PORTRAIT_SIZE)
    for n, angles in enumerate(PORTRAITS):
        camera = Camera.framing(species.vertices, *angles, (PORTRAIT_SIZE, PORTRAIT_SIZE))
        animal = Animal(f"/{n}", species, species.at_rest()[0], camera, crop, PORTRAIT_IOU)  # no photo has such an id
        raster = Raster.of(animal.in_crop(PORTRAIT_SIZE)[None], surface.faces, PORTRAIT_SIZE)
        image = textured(raster, surface.uvs, coat / 255)[0]
        mask = resized(image[..., 3:], PORTRAIT_MASK)[..., 0] > 0.5
        sources.append((animal, encode(as_bytes(over(image, 0.5)), quality=CROP_QUALITY), mask))
    return sources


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
    return _encoded(painter.paint(animal, wardrobe.coats.get(animal.id) or wardrobe.coat(_view(source))))


def _encoded(texture: Texture) -> tuple[bytes, bytes]:
    confidence = (texture.confidence / CONFIDENCE_STEP).round().byte() * CONFIDENCE_STEP
    return encode_coat(texture.colours), encode(confidence, "PNG")
