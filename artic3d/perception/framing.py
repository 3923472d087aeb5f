"""The two crops of a photo: one in which the mask is looked for, and one around that mask."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from torch import Tensor

from artic3d.config import PerceptionSettings
from artic3d.data.images import read_rgb
from artic3d.data.masks import given_mask
from artic3d.data.photos import Photo
from artic3d.geometry.boxes import OUTWARDS, Box, overlap
from artic3d.geometry.crops import Crop, box_of
from artic3d.geometry.pieces import large_pieces
from artic3d.perception.company import one_of_several
from artic3d.perception.cuts import beyond_cuts
from artic3d.perception.dino import Dino
from artic3d.perception.learned import Probe
from artic3d.perception.locate import Find
from artic3d.perception.masks import POSSIBLE, CloseUp, gaps, main_body
from artic3d.perception.readings import Readings, read
from artic3d.runtime.errors import Artic3dError

SEARCH_MARGIN, FINAL_MARGIN = 1.12, 1.2  # a crop's side over its box's longer one
FOUND_ERROR, DRAWN_ERROR = 0.07, 0.02  # of the crop: how far the animal may reach past our box, and past the user's
SURE_COVER = 160  # of 255
SMALLEST_MASK = 0.005  # of the crop
HIDDEN_REACH = 0.08  # of the crop: from this far past the mask, a tight box shows that something hides the animal
SMALLEST_COVER = 3e-4  # of the crop: a smaller speck is the anatomy probe's doubt about the outline
INTRUDER_RIM = 40  # as a divisor of the crop's side


def close_up(
    dino: Dino,
    settings: PerceptionSettings,
    anatomy: bool,
    kinship: Probe | None,
    photo: Photo,
    size: tuple[int, int],
    found: Find,
    tight: bool,
) -> CloseUp:
    """`tight` says whether the user's box is the animal's own."""
    given, drawn = given_mask(photo), photo.box
    if given:
        box: Box | None = box_of(np.asarray(given) > 127, size)
    elif drawn and found.box and not tight:
        box = overlap(drawn, found.box)
    else:
        box = drawn or found.box
    if box is None:
        raise Artic3dError(f"no animal was found in {photo.name}")
    view = _look(dino, settings, anatomy, photo, size, box, given, found.cover)
    if not anatomy or given or (drawn and tight):
        return view
    chosen = one_of_several(view, kinship, photo)
    if not (better := mask_box(view, main_body(chosen[0], chosen[0])) if chosen else _better_box(view, box, found)):
        return view
    box = overlap(better, drawn or photo.window or (0, 0, *size))
    second = _look(dino, settings, anatomy, photo, size, box, given, found.cover)
    if not chosen:
        return second
    others = view.crop.regrid(chosen[1][..., None], second.crop, len(second.image), "zeros")[..., 0] > 0.5
    return replace(second, others=others)


CUT_CELLS = 3  # of the animal along an edge of what was embedded, which show that it goes on
CUT_ROOM = 0.3  # of the crop, which is then added on that side
LOOSE_BOX = 0.45  # an animal whose own box has less than this share of the found one is looked at again


def _better_box(view: CloseUp, box: Box, found: Find) -> Box | None:
    """If the anatomy probe sees the animal run out of the embedded patches or behind a thing, or fill few of them."""
    assert view.scene
    crop, logits = view.crop, view.spread(view.scene.animal)
    if (own := mask_box(view, mask := main_body(logits > 0, (logits > POSSIBLE) | view.cover))) is None:
        return None
    if rest := _rest_behind(view, mask, found):
        return min(own[0], rest[0]), min(own[1], rest[1]), max(own[2], rest[2]), max(own[3], rest[3])
    embedded = np.array(crop.box_of(view.allowed.numpy()))
    left, top, right, bottom = crop.cells(tuple(embedded), len(mask))
    edges = mask[:, left], mask[top], mask[:, right - 1], mask[bottom - 1]
    more = np.abs(embedded - (crop.window or (0, 0, crop.width, crop.height))) > FOUND_ERROR * crop.side / 2
    cut = more & (np.array([int(edge.sum()) for edge in edges]) >= CUT_CELLS)
    loose = np.prod(np.subtract(own[2:], own[:2])) < LOOSE_BOX * np.prod(np.subtract(box[2:], box[:2]))
    return tuple((own + cut * CUT_ROOM * crop.side * OUTWARDS).tolist()) if cut.any() or loose else None


BODY_CUT, LEG_CUT = 0.15, 0.04  # of the crop's side. A short cut that is no leg's is rather a rope or a twig
HIDING_LOGIT = -1  # from which the anatomy probe is believed that a thing cuts the outline
WIDEST_THING = 0.4  # of the crop, behind which the rest of the animal is looked for


def _hiding(view: CloseUp) -> Tensor:
    return view.cover | (view.spread(view.scene.hiding) > HIDING_LOGIT) if view.scene else view.cover


def _rest_behind(view: CloseUp, mask: Tensor, found: Find) -> Box | None:
    """Of any piece of an animal that shows again past a thing which cuts the body off, such as a tree."""
    crop, beyond = view.crop, beyond_cuts(mask.numpy(), _hiding(view).numpy(), BODY_CUT)
    pieces, size = large_pieces(found.animals, 2), (crop.width, crop.height)
    cells = np.argwhere(pieces)
    places = np.array(crop.place(*((cells[:, ::-1] + 0.5) * size / pieces.shape[::-1]).T))
    columns, rows = ((places + 1) / 2 * len(mask)).astype(int).clip(0, len(mask) - 1)
    past, numbers = (np.abs(places).max(0) - 1) / 2, pieces[tuple(cells.T)]
    near = numbers[beyond[rows, columns] & (past < WIDEST_THING)]
    rest = np.isin(pieces, np.setdiff1d(near, numbers[mask.numpy()[rows, columns]]))
    return box_of(rest, size) if rest.any() else None


def _look(
    dino: Dino,
    settings: PerceptionSettings,
    anatomy: bool,
    photo: Photo,
    size: tuple[int, int],
    box: Box,
    given: Image.Image | None,
    cover: np.ndarray,
) -> CloseUp:
    crop, drawn = Crop.around(box, size, SEARCH_MARGIN, photo.window), photo.box
    grid, pixels, patch = settings.features.grid, settings.masks.size, dino.patch

    def grown(inner: Box, share: float) -> Box:
        left, top, right, bottom = np.add(inner, share * crop.side * OUTWARDS).clip(0, size * 2)
        return left, top, right, bottom

    allowed = overlap(grown(box, FOUND_ERROR), photo.window or (0, 0, *size))
    left, top, right, bottom = crop.cells(allowed, grid)
    if left >= right or top >= bottom:
        raise Artic3dError(f"the animal's box in {photo.name} is too thin")
    image = read_rgb(photo.path, crop.side / (grid * patch))
    cover = np.zeros_like(cover) if given else cover  # the user's mask is the last word
    patches = crop.cut(image, grid * patch)[top * patch : bottom * patch, left * patch : right * patch]
    embedding, padding = dino(patches, middle=anatomy), (left, grid - right, top, grid - bottom)
    view = CloseUp(
        crop,
        torch.tensor(crop.cut(image, pixels)),
        torch.tensor(crop.covered(overlap(allowed, grown(drawn, DRAWN_ERROR)) if drawn else allowed, pixels)),
        torch.tensor((crop.cut(given, pixels) > 127) & crop.known(pixels)) if given else None,
        torch.tensor(crop.cut(Image.fromarray(cover).convert("L"), pixels) > SURE_COVER),
        replace(embedding, middle=None),
        padding,
    )
    if not anatomy:
        return view
    readings, scene = read(embedding, padding, dino.device)
    hiding = (view.spread(scene.hiding) > 0) & (settings.masks.intruders and not given)
    return replace(view, cover=view.cover | hiding, readings=readings, scene=scene)


def mask_box(view: CloseUp, mask: Tensor) -> Box | None:
    """In pixels of the photo, unless the mask is too small to be an animal."""
    return view.crop.box_of(mask.numpy()) if mask.float().mean() >= SMALLEST_MASK else None


class Framed(NamedTuple):
    crop: Crop
    readings: Readings | None
    features: Tensor
    image: Tensor
    mask: Tensor
    known: Tensor
    saliency: Tensor


def frame(
    settings: PerceptionSettings, photo: Photo, view: CloseUp, mask: Tensor, intruder: Tensor, tight: bool
) -> Framed:
    """Crop again around the mask, so that every animal has the same size in its crop."""
    if (shown := mask_box(view, mask)) is None:
        raise Artic3dError(f"no animal was found in {photo.name}")
    old, pixels, drawn = view.crop, len(mask), photo.box if photo.box and tight else shown
    past = np.subtract(drawn, shown) * OUTWARDS > HIDDEN_REACH * old.side
    whole = cast(Box, tuple(np.where(past, drawn, shown).tolist()))
    crop = Crop.around(whole, (old.width, old.height), FINAL_MARGIN, photo.window)
    source = view.embedding.features(settings.features.source)
    cells = torch.cat([source.float(), view.embedding.saliency[..., None]], -1).permute(2, 0, 1)
    cells = old.regrid(F.pad(cells, view.padding, mode="replicate").permute(1, 2, 0), crop, settings.features.grid)
    image = torch.tensor(crop.cut(read_rgb(photo.path, crop.side / pixels), pixels))
    mask = old.regrid(mask[..., None], crop, pixels, "zeros")[..., 0] > 0.5
    cover = torch.tensor(large_pieces(view.cover.numpy(), SMALLEST_COVER * view.cover.numel()) > 0)
    cut = old.regrid((_hiding(view) & settings.masks.intruders)[..., None], crop, pixels)[..., 0] > 0.5
    intruder = old.regrid((intruder | cover)[..., None], crop, pixels)[..., 0] > 0.5
    hidden = torch.tensor(ndimage.maximum_filter(intruder.numpy(), pixels // INTRUDER_RIM)) & ~mask | gaps(mask)
    if view.scene and view.given is None:
        legs, body = (beyond_cuts(mask.numpy(), cut.numpy(), shortest) for shortest in (LEG_CUT, BODY_CUT))
        legs[: round(ndimage.center_of_mass(mask.numpy())[0])] = False
        hidden |= torch.tensor(legs | body)
    missed = crop.covered(whole, pixels) & ~crop.covered(shown, pixels)
    known = torch.tensor(crop.known(pixels) & ~missed) & ~hidden
    readings = view.readings and view.readings.reframed(old, crop)
    features = cells[..., :-1].half().contiguous()
    return Framed(crop, readings, features, image, mask & known, known, cells[..., -1].clone())
