"""The texture stage: a sharp crop of each new photo, and its animal's coat."""

from functools import partial

import torch

from artic3d.config import Settings
from artic3d.data.images import forget_photos, read_rgb
from artic3d.data.photos import Photo
from artic3d.geometry.crops import Crop
from artic3d.model.rig import Animal
from artic3d.render.shading import as_bytes, resized
from artic3d.runtime.files import encode
from artic3d.runtime.workers import shared_map
from artic3d.store.draft import Draft
from artic3d.store.run import Run
from artic3d.texture.paint import Painter
from artic3d.texture.views import View, views_of

SMALLEST_CROP = 384
MOST_DONORS = 40  # photos whose coats are kept at hand, to fill in the others'


def paint(draft: Draft, photos: list[Photo], settings: Settings) -> None:
    run, size = draft.preview().unrefined, settings.texture.size
    seen, wanted = run.observations, [run.ids.index(photo.id) for photo in photos]
    rows = [
        (photo, seen.crops[n], None if seen.invented is None else (seen.invented[n].clone(), seen.images[n].clone()))
        for photo, n in zip(photos, wanted)
    ]
    for jpeg, photo in zip(shared_map(partial(_sharp_crop, size), rows, "Sharp crops"), photos):
        draft.put_photo(photo.id, jpeg)
    forget_photos()

    def row(n: int) -> tuple[int, Animal, torch.Tensor]:
        return n, run.animals[n], seen.masks[n].clone()

    donors = sorted(sorted(range(len(seen)), key=lambda n: -run.animals[n].worth)[:MOST_DONORS])
    views = list(shared_map(partial(_views, run), [row(n) for n in donors], "Coats"))
    step = partial(_texture, run, Painter([run.animals[n] for n in donors], views, size))
    for images, photo in zip(shared_map(step, [row(n) for n in wanted], "Textures"), photos):
        draft.put_texture(photo.id, *images)


def _sharp_crop(largest: int, row: tuple[Photo, Crop, tuple[torch.Tensor, torch.Tensor] | None]) -> bytes:
    """At the photo's own resolution, up to the texture's, with what input enhancement painted."""
    photo, crop, enhanced = row
    size = min(max(round(crop.side), SMALLEST_CROP), largest)
    image = torch.tensor(crop.cut(read_rgb(photo.path, crop.side / size), size))
    if enhanced:
        invented, painted = enhanced
        image = torch.where(resized(invented[..., None], size) > 0, as_bytes(resized(painted / 255, size)), image)
    return encode(image, quality=95)


def _views(run: Run, row: tuple[int, Animal, torch.Tensor]) -> tuple[View, View]:
    n, animal, mask = row
    return views_of(animal, run.photo(n), mask)


def _texture(run: Run, painter: Painter, row: tuple[int, Animal, torch.Tensor]) -> tuple[bytes, bytes]:
    animal = row[1]
    texture = painter.paint(animal, painter.views.get(animal.id) or _views(run, row))
    return encode(texture.colours), encode(texture.confidence, "PNG")
