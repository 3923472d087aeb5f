"""One animal through a sequence: the cuts, its box in each frame, and the flow from frame to frame."""

from dataclasses import replace
from functools import partial
from itertools import batched, pairwise

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.config import PerceptionSettings
from artic3d.data.images import read_rgb, upright_size
from artic3d.data.photos import Photo
from artic3d.geometry.boxes import Box
from artic3d.geometry.crops import box_of
from artic3d.perception.dino import Dino, Embedding
from artic3d.perception.learned import Probe
from artic3d.perception.locate import HALO, SQUARE, embed_whole, learn_probe, most_claimed, patch_logits, patches_in
from artic3d.perception.observations import Observations
from artic3d.runtime.workers import shared_map

THUMBNAIL = 24  # pixels a side: so few that a shaking camera changes them little
CUT, SUDDEN, AROUND = 0.07, 3, 7  # a mean change of colour; how many times the usual one; and over so many frames


def find_cuts(frames: list[Photo]) -> list[int]:
    """The frames that follow one."""
    thumbnails = np.stack(list(shared_map(_thumbnail, frames, "Cuts")))
    changes = np.abs(np.diff(thumbnails, axis=0)).mean((1, 2, 3))
    usual = ndimage.median_filter(changes, AROUND, mode="mirror") if len(changes) > 2 else 0
    return (np.flatnonzero((changes > CUT) & (changes > SUDDEN * usual)) + 1).tolist()


def _thumbnail(frame: Photo) -> np.ndarray:
    image = read_rgb(frame.path, max(upright_size(frame.path)) / THUMBNAIL)
    return np.asarray(image.resize((THUMBNAIL, THUMBNAIL), reducing_gap=2)) / 255


LOOK_EVERY = 0.12  # seconds, at most, between two looks at the whole frame
TEACHERS, AT_ONCE = 24, 32  # frames that the probe learns from; and that are embedded before they are used
FEWEST_PATCHES = 3  # that are surely animal, in a frame that shows one
MEMORY = 2  # patches by which the animal may have moved between two looks


def follow(
    frames: list[Photo], times: list[float], cuts: list[int], settings: PerceptionSettings, coarse: Probe | None
) -> list[Photo]:
    """Each frame with its `tracked` box, unless it shows no animal.

    The animal is the one that draws most attention where a shot starts, and from then on the one that was there before.
    """
    looks, size = [0], upright_size(frames[0].path)
    for n in range(1, len(frames)):
        needed = n == len(frames) - 1 or {n, n + 1} & {*cuts} or frames[n].box or frames[n + 1].box
        if needed or times[n + 1] - times[looks[-1]] > LOOK_EVERY * 1.05:
            looks.append(n)
    dino = Dino(settings.features.model, settings.device)
    embed = partial(embed_whole, dino, settings.features.search_patches, size=size)

    def embedded(rows: list[int]) -> dict[int, Embedding]:
        rows = [n for n in rows if n not in known]
        return dict(zip(rows, shared_map(embed, [frames[n] for n in rows], "Following the animal")))

    known: dict[int, Embedding] = {}
    if coarse is None:
        known = embedded(looks[:: -(-len(looks) // TEACHERS)])
        coarse = learn_probe(list(known.values()), settings.seed)
    patches: dict[int, np.ndarray | None] = {}
    for rows in batched(looks, AT_ONCE, strict=False):
        wholes = known | embedded(list(rows))
        for n in rows:
            before = None if n in cuts or not patches else next(reversed(patches.values()))
            patches[n] = _animal(wholes[n], coarse, before, frames[n].box, size)
    # Where the animal comes or goes, every frame is looked at.
    for first, last in pairwise(looks):
        if (patches[first] is None) != (patches[last] is None):
            near = patches[last] if patches[first] is None else patches[first]
            between = embedded(list(range(first + 1, last)))
            patches |= {n: _animal(whole, coarse, near, frames[n].box, size) for n, whole in between.items()}

    boxes: dict[int, Box] = {n: box_of(cells, size) for n, cells in patches.items() if cells is not None}
    for first, last in pairwise(looks):
        for n in range(first + 1, last) if first in boxes and last in boxes else ():
            boxes[n] = tuple(np.average([boxes[first], boxes[last]], 0, [last - n, n - first]).tolist())
    return [replace(frame, tracked=boxes.get(n)) for n, frame in enumerate(frames)]


def _animal(
    whole: Embedding, coarse: Probe, before: np.ndarray | None, given: Box | None, size: tuple[int, int]
) -> np.ndarray | None:
    """Its patches. A box that the user gives says which animal is meant from there on."""
    logits, claims = patch_logits(whole, coarse).numpy(), whole.saliency.numpy()
    before = patches_in(given, logits.shape, size) if given else before
    if before is not None:
        claims = before + 1e-3 * ndimage.binary_dilation(before, SQUARE, MEMORY) + 1e-6 * claims
    main = most_claimed(logits > 0, claims)
    return main if (main & (logits > HALO)).sum() >= FEWEST_PATCHES else None


FLOW_CELLS, ROUND_TRIP = 96, 1.5  # across the crop; and the pixels by which a flow that counts half misses its way back


def flows_of(seen: Observations) -> Tensor:
    """(N - 1, 3, s, s) over each crop but the last: the step to the same place in the next, and the trust in it."""
    rows = list(pairwise(zip(seen.images.numpy(), map(Tensor.clone, seen.masks))))
    return torch.stack(list(shared_map(_flow, rows, "Flow"))) if rows else torch.zeros(0, 3, FLOW_CELLS, FLOW_CELLS)


def _flow(pair: tuple[tuple[np.ndarray, Tensor], tuple[np.ndarray, Tensor]]) -> Tensor:
    (first, mask), (second, next_mask) = ((cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask) for image, mask in pair)
    search, size = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), len(first)
    search.setFinestScale(0)
    there, back = (torch.tensor(search.calc(a, b, None)) for a, b in ((first, second), (second, first)))  # type: ignore[call-overload]
    places = F.affine_grid(torch.eye(2, 3)[None], [1, 1, size, size], align_corners=False) + 2 * there / size
    arrived = F.grid_sample(
        torch.cat([back, next_mask[..., None]], 2).permute(2, 0, 1)[None], places, align_corners=False
    )[0]
    trust = mask * arrived[2] / (1 + (there + arrived[:2].permute(1, 2, 0)).square().sum(2) / ROUND_TRIP**2)
    sums = F.adaptive_avg_pool2d(
        torch.cat([2 * there / size, torch.ones(size, size, 1)], 2).permute(2, 0, 1) * trust, FLOW_CELLS
    )
    return torch.cat([sums[:2] / sums[2:].clamp_min(1e-6), sums[2:]])
