"""A second, closer look at one part of an animal, in the photo's own pixels."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from artic3d.config import PerceptionSettings
from artic3d.geometry.crops import Crop
from artic3d.geometry.distances import depth_in
from artic3d.model.body_plans import MARK_PARTS, PARTS
from artic3d.perception.dino import Dino
from artic3d.perception.masks import sharpened, with_colour
from artic3d.perception.observations import Observations
from artic3d.perception.readings import read

PIXELS = 7  # of a window's mask, across a patch
MARKS = {"ear": PARTS["ear"].start, "skull": PARTS["head"].start, "muzzle": PARTS["head"].stop - 1}
MARKS |= {mark: MARK_PARTS[mark] for mark in ("eye", "nose")}
OUTLINE_ERROR = 0.006  # of the whole crop: this far from its mask's outline, that mask counts as one logit
SUREST_MASK, SUREST_PROBE = 5, 3  # logits


@dataclass(frozen=True)
class Window:
    crop: Crop
    mask: Tensor  # (S, S) bool
    known: Tensor  # (S, S) bool
    normals: Tensor | None = None  # (C, C, 4) in the camera's axes, and the confidence in them
    image: Tensor | None = None  # (S, S, 3) uint8
    tokens: Tensor | None = None  # (G, G, D)
    marks: Tensor | None = None  # (C, C, marks) uint8: the probability of each of MARKS, in 255ths

    @staticmethod
    def whole(seen: Observations, n: int) -> Window:
        """What input enhancement painted is not in the photo, so it is unknown here."""
        normals = torch.cat([seen.readings.normals[n], seen.readings.confidence[n]], 2) if seen.readings else None
        known = seen.known[n].clone() if seen.invented is None else seen.known[n] & ~seen.invented[n]
        return Window(seen.crops[n], seen.masks[n] & known, known, normals)


def look_closely(
    dino: Dino, settings: PerceptionSettings, photo: Image.Image, whole: Window, crop: Crop, grid: int, drawn: bool
) -> Window:
    """The outline may move a little from the whole crop's, unless the user has `drawn` that."""
    size, anatomy = PIXELS * grid, whole.normals is not None
    embedding, image = dino(crop.cut(photo, grid * dino.patch), middle=anatomy), torch.tensor(crop.cut(photo, size))
    depth = depth_in(whole.mask.numpy()) - depth_in(~whole.mask.numpy())
    layers = torch.stack([torch.tensor(depth) / (OUTLINE_ERROR * len(depth)), whole.known], 2)
    logits, known = whole.crop.regrid(layers, crop, size).unbind(2)
    mask, known = logits > 0, (known > 0.5) & torch.tensor(crop.known(size))
    logits, normals, marks = logits.clamp(-SUREST_MASK, SUREST_MASK), None, None
    if anatomy:
        readings, scene = read(embedding, (0, 0, 0, 0), dino.device)
        animal = F.interpolate(scene.animal[None, None], size, mode="bilinear")[0, 0]
        logits += animal.clamp(-SUREST_PROBE, SUREST_PROBE)
        normals, marks = (
            torch.cat([readings.normals, readings.confidence], 3)[0],
            readings.parts[0][..., [*MARKS.values()]],
        )
    if not drawn and mask.any():
        mask = sharpened(image, with_colour(image, logits), settings) > 0
    return Window(crop, mask & known, known, normals, image, embedding.tokens, marks)
