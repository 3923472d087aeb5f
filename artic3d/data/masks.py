"""Masks as labelling tools write them: two levels, soft edges, class indices, palettes or trimaps."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.morphology import convex_hull_image

from artic3d.data.images import SMALLEST_SIDE, has_shape, opened, read_image, upright_size, upright_turn
from artic3d.data.names import folded
from artic3d.data.photos import Mask, Photo
from artic3d.geometry.boxes import Box
from artic3d.geometry.crops import box_of
from artic3d.runtime.errors import Artic3dError

MOST_LABELS = 32  # more values than this are a soft or lossy edge between two
SURVEY_SIDE = 1024  # pixels, at which a mask's labels are told apart
PLAIN_BACKGROUND = 0.8  # a label with this share of the picture's edge is no animal
SPECK = 0.1, 0.005  # a label is ignored below both these shares: of the largest one, and of the picture
MAJORITY = 0.75  # a second label in this share of the first one's masks may as well be the animal
CONVEX = 0.97  # an opaque area that fills this much of its hull is a window, a disc or a tilted photo
LARGEST_CUT_OUT = 0.9  # of the picture
VOC_CLASSES = {"bird": 3, "cat": 8, "cow": 10, "dog": 12, "horse": 13, "sheep": 17}


@dataclass(frozen=True)
class _Survey:
    """One mask's labels."""

    mask: Mask
    regions: list[int]  # those that are neither a rim nor a speck
    edge: dict[int, float]  # each one's share of the picture's edge

    @property
    def background(self) -> int | None:
        return next((label for label in self.regions if self.edge[label] >= PLAIN_BACKGROUND), None)


def read_masks(files: dict[Photo, Path], species: str | None) -> dict[Photo, Mask]:
    """Which label is the animal. Where one file cannot tell, the others do."""
    turns = _turns(files)
    surveys = {photo: _survey(Mask(path, turns[photo])) for photo, path in files.items()}
    backgrounds = Counter(survey.background for survey in surveys.values() if survey.background is not None)
    things = {photo: _things(survey, backgrounds) for photo, survey in surveys.items()}
    uses = Counter(label for labels in things.values() for label in labels)
    named = VOC_CLASSES.get(folded(species or ""))

    def chosen(mask: Mask, labels: list[int]) -> Mask:
        first, *others = sorted(labels, key=lambda label: -uses[label])
        if others and named in labels and 255 in mask.rims:
            return replace(mask, animal=named)
        if others and uses[others[0]] >= MAJORITY * uses[first]:
            raise Artic3dError(
                f"mask {mask.path} marks several things (values {', '.join(map(_as_text, labels))}), and does not say "
                "which is the animal; save it with the animal white on black"
            )
        return replace(mask, animal=first)

    return {photo: chosen(surveys[photo].mask, labels) for photo, labels in things.items()}


def given_mask(photo: Photo) -> Image.Image | None:
    """The user's mask, or the alpha of a cut-out: 255 on the animal, 0 elsewhere."""
    if photo.mask:
        labels = _labels(photo.mask)
        if (rim := np.isin(labels, photo.mask.rims)).any():  # the outline runs along its middle
            labels = labels[tuple(ndimage.distance_transform_edt(rim, return_distances=False, return_indices=True))]
        return Image.fromarray(labels == photo.mask.animal).convert("L")
    opaque = _opaque(photo.path)
    return Image.fromarray(opaque).convert("L") if opaque is not None and _is_cut_out(opaque) else None


def window_of(path: Path) -> Box | None:
    """Where the picture lies, if it has a transparent margin."""
    opaque = _opaque(path)
    if opaque is None or _is_cut_out(opaque):
        return None
    left, top, right, bottom = box_of(opaque, (opaque.shape[1], opaque.shape[0]))
    return (left, top, right, bottom) if min(right - left, bottom - top) >= SMALLEST_SIDE else None


def _opaque(path: Path) -> np.ndarray | None:
    """(H, W), if some of the photo is and some is not."""
    with opened(path) as header:
        if not header.has_transparency_data:
            return None
    opaque = np.asarray(read_image(path).convert("RGBA").getchannel("A")) > 127
    return opaque if opaque.any() and not opaque.all() else None


def _is_cut_out(opaque: np.ndarray) -> bool:
    if not 0 < (small := _thinned(opaque)).mean() < LARGEST_CUT_OUT:
        return False
    return small.sum() <= CONVEX * convex_hull_image(small, offset_coordinates=False).sum()


def _survey(mask: Mask) -> _Survey:
    labels = _thinned(_labels(mask))
    values, index, areas = np.unique(labels, return_inverse=True, return_counts=True)
    if len(values) == 1:
        what = "marks the whole picture" if values[0] else "is empty"
        raise Artic3dError(f"mask {mask.path} {what}; draw the animal in it, or take it away")
    rims = _rims(index, areas)
    edge = np.bincount(np.concatenate([index[0], index[-1], index[:, 0], index[:, -1]]), minlength=len(values)) * ~rims
    largest = np.delete(areas * ~rims, edge.argmax()).max()
    regions = ~rims & (areas >= min(SPECK[0] * largest, SPECK[1] * index.size))
    shares = dict(zip(values.tolist(), (edge / max(edge.sum(), 1)).tolist()))
    return _Survey(replace(mask, rims=tuple(values[rims].tolist())), values[regions].tolist(), shares)


def _turns(files: dict[Photo, Path]) -> dict[Photo, Image.Transpose | None]:
    """Some tools ignore a photo's EXIF rotation, and their mask lies as its stored pixels do.

    A photo on its side shows that by its mask's shape, and the same then holds for square and upside-down ones.
    """
    turns, as_stored = {photo: upright_turn(photo.path) for photo in files}, {}
    for photo, path in files.items():
        size, own = upright_size(photo.path), upright_size(path)
        upright, stored = has_shape(own, size), has_shape(own[::-1] if turns[photo].swaps_sides else own, size)
        if not (upright or stored):
            raise Artic3dError(f"mask {path} is {own[0]} x {own[1]}, but its photo is {size[0]} x {size[1]}")
        if upright != stored:
            as_stored[photo] = stored
    usually = 2 * sum(as_stored.values()) > len(as_stored)
    return {photo: turn.method if as_stored.get(photo, usually) else None for photo, turn in turns.items()}


DARK_BACKGROUND = 0.5  # the share of the picture's edge that is enough for the lowest label


def _things(survey: _Survey, backgrounds: Counter[int]) -> list[int]:
    """The labels but for the background. An animal that runs out of the picture can take much of its edge."""
    usual = [label for label, _ in backgrounds.most_common() if label in survey.regions]
    darkest = [label for label in survey.regions[:1] if survey.edge[label] >= DARK_BACKGROUND]
    for background in [survey.background, *usual, *darkest]:
        if background is not None:
            return [label for label in survey.regions if label != background]
    raise Artic3dError(f"mask {survey.mask.path} does not show which value is the background: each runs along its edge")


RIM_CONTACT = 0.25  # the least share of a band's outline that each of its two neighbours has


def _rims(index: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which labels are a band between others: Pascal VOC's void, a trimap's unknown, or an antialiased edge."""
    count = len(areas)
    pairs = [(a * count + b)[a != b] for a, b in ((index[1:], index[:-1]), (index[:, 1:], index[:, :-1]))]
    contact = np.bincount(np.concatenate(pairs), minlength=count**2).reshape(count, count)
    contact = contact + contact.T
    rims = np.zeros(count, bool)
    for label in np.argsort(areas / contact.sum(1))[:-2]:  # the thinnest first; two labels always stay
        outer, inner = np.argsort(-contact[label])[:2]
        parts_them = contact[label, inner] > max(RIM_CONTACT * contact[label].sum(), contact[outer, inner])
        rims[label] = parts_them or areas[label] < contact[label].sum()
    return rims


def _labels(mask: Mask) -> np.ndarray:
    """(H, W) integers: a palette's indices, grey levels, or colours as 0x1RRGGBB."""
    image = read_image(mask.path)
    image = image if mask.turn is None else image.transpose(mask.turn)
    if image.has_transparency_data and (image.mode != "P" or len(image.getcolors() or ()) > MOST_LABELS):
        image = image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
        if alpha.min() < alpha.max():
            if len(image.getcolors(MOST_LABELS) or ()) < 3:
                return _two_levels(alpha[..., None], mask)
            image = Image.alpha_composite(Image.new("RGBA", image.size), image)  # which clears what is transparent
            return np.asarray(image).view(">u4")[..., 0].astype(int)
    if image.mode in ("P", "L") and len(image.getcolors() or ()) <= MOST_LABELS:
        return np.asarray(image).astype(np.int32)
    values = np.atleast_3d(np.asarray(image if image.mode.startswith(("I", "F")) else image.convert("RGB")))
    if values.shape[2] == 3 and (values == values[..., :1]).all():
        values = values[..., :1]
    labels = values[..., 0] if values.shape[2] == 1 else values @ np.array([2**16, 2**8, 1], np.int32) + 2**24
    if image.mode == "F" or len(np.unique(_thinned(labels))) > MOST_LABELS:
        return _two_levels(np.nan_to_num(values), mask)
    return labels.astype(np.int32)


NOISE = 1 / 8  # of the contrast: values that differ by less are one level


def _two_levels(values: np.ndarray, mask: Mask) -> np.ndarray:
    """0 and 255, split halfway between the value at the picture's edge and the usual one that is unlike it."""
    values = values.astype(np.float32)
    base = np.quantile(np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]]), 0.5, 0, method="lower")
    distance = np.abs(values - base).max(2)
    if not (marked := distance > NOISE * distance.max()).any():
        return np.full(distance.shape, 255 * base.any())
    other = np.median(values[marked], 0)
    level = np.abs(other - base).max()
    if values.shape[2] == 3 and np.median(np.abs(values[marked] - other).max(1)) > NOISE * level:
        raise Artic3dError(f"mask {mask.path} is a picture in many colours; save it with the animal white on black")
    return 255 * ((distance > level / 2) ^ (other.sum() < base.sum()))


def _thinned(values: np.ndarray) -> np.ndarray:
    step = -(-max(values.shape) // SURVEY_SIDE)
    return values[::step, ::step]


def _as_text(label: int) -> str:
    return str(label) if label < 2**24 else f"#{label % 2**24:06x}"
