"""Specimens as the anatomy probe meets them: cropped as photos are, embedded by DINO, and in batches."""

import multiprocessing
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.crops import box_of
from artic3d.perception.anatomy_probe import ANIMAL, NEIGHBOUR
from artic3d.perception.dino import Dino
from artic3d.synthetic.zoo.specimens import SIZE, specimen

RELIEF_STEPS = 127  # a unit, as a byte holds it
ALONE = 1.5  # in half-sides: round a smaller animal, the box takes in its neighbours, as a found one does

type Packed = dict[str, np.ndarray]


def packed(seed: list[int]) -> Packed:
    """A new specimen, small enough to pass between processes."""
    made = specimen(seed)
    relief = (made.relief * RELIEF_STEPS).round().clamp(-RELIEF_STEPS, RELIEF_STEPS)
    layers = [made.scene[..., None], made.whole[..., None], made.labels, relief]
    labels = torch.cat([layer[::2, ::2].to(torch.int8) for layer in layers], 2)
    own, herd = (
        torch.tensor(box_of(np.isin(made.scene.numpy(), kinds), (2, 2))) - 1
        for kinds in ([ANIMAL], [ANIMAL, NEIGHBOUR])
    )
    box = own if (own[2:] - own[:2]).max() > ALONE else herd
    arrays = {"image": made.image, "labels": labels, "box": box}
    arrays |= {name: getattr(made, name) for name in ("plan", "joints", "turns", "view")}
    return {name: values.numpy() for name, values in arrays.items()}


@dataclass(frozen=True)
class Lesson:
    """N crops of H by W patches. The last four are as a specimen's."""

    layers: list[Tensor]  # (N, H, W, C) each
    labels: Tensor  # (N, 8, 4 H, 4 W) int8
    size: Tensor  # (N,) each crop's longer side, in the specimen's
    plan: Tensor
    joints: Tensor
    turns: Tensor
    view: Tensor

    def maps(self) -> tuple[Tensor, ...]:
        """The scene, the whole outline, the parts, the sides, the normals, and the depth in the crop's longer side."""
        scene, whole, parts, sides = self.labels[:, :4].long().unbind(1)
        relief = self.labels[:, 4:] / RELIEF_STEPS
        return scene, whole, parts, sides, relief[:, :3], relief[:, 3] / self.size[:, None, None]

    @property
    def azimuth(self) -> Tensor:
        return torch.atan2(self.view[:, 2, 0], -self.view[:, 2, 2])


BATCHES_A_SORT = 12
GRIDS, GRID_STEP = (28, 33, 38), 3  # patches along a crop's longer side; its shorter one is less by a multiple of this
MARGINS, LOOSE = (0.0, 0.2), 0.15  # round the animal, in half-sides; and how often a crop is the whole picture


def lessons(dino: Dino, creatures: int, batch: int, seed: int) -> Iterator[Lesson]:
    """Each creature once. Crops of like proportions go together, since only the patches near an animal are embedded."""
    random, workers = np.random.default_rng(seed), max((os.process_cpu_count() or 1) - 1, 1)
    with multiprocessing.get_context("spawn").Pool(workers, torch.set_num_threads, [1]) as pool:
        for rows in batched(
            pool.imap(packed, ([seed, n] for n in range(creatures)), 2), batch * BATCHES_A_SORT, strict=False
        ):
            margins = np.where(random.random((len(rows), 1)) < LOOSE, 2, random.uniform(*MARGINS, (len(rows), 4)))
            windows = (np.array([row["box"] for row in rows]) + margins * (-1, -1, 1, 1)).clip(-1, 1)
            order = np.argsort(np.divide(*(windows[:, 2:] - windows[:, :2]).T))
            for start in random.permutation(np.arange(0, len(rows), batch)):
                chosen = order[start : start + batch]
                yield _lesson(dino, [rows[n] for n in chosen], windows[chosen], int(random.choice(GRIDS)))


def _lesson(dino: Dino, rows: list[Packed], windows: np.ndarray, grid: int) -> Lesson:
    centres, halves = (windows[:, 2:] + windows[:, :2]) / 2, (windows[:, 2:] - windows[:, :2]) / 2
    shape = np.median(halves, 0)
    width, height = (
        (grid - GRID_STEP * ((1 - shape / shape.max()) * grid / GRID_STEP).round()).astype(int).clip(9).tolist()
    )
    maps = torch.tensor(np.concatenate([halves[..., None] * np.eye(2), centres[..., None]], 2)).float().to(dino.device)
    columns = {name: torch.from_numpy(np.stack([row[name] for row in rows])).to(dino.device) for name in rows[0]}

    def cropped(name: str, cells: int, mode: str, shift: float) -> Tensor:
        places = F.affine_grid(maps, [len(rows), 1, cells * height, cells * width], align_corners=False) + shift
        return F.grid_sample(columns[name].permute(0, 3, 1, 2).float(), places, mode, "border", align_corners=False)

    images = _recoloured(cropped("image", dino.patch, "bilinear", 0) / 255)
    embedded = [dino.layers(some, middle=True) for some in images.split(1 if images.is_cpu else len(images))]
    layers, labels = (
        [torch.cat(layer).bfloat16() for layer in zip(*embedded)],
        cropped("labels", 4, "nearest", 1 / SIZE),
    )
    truth = (columns[name] for name in ("plan", "joints", "turns", "view"))
    return Lesson(layers, labels.to(torch.int8), maps[..., :2].amax((1, 2)), *truth)


SATURATION, GAMMA, GAIN, TINT, GRAIN = 0.35, 0.25, 0.12, 0.05, 0.02  # the spreads of their logarithms; and the most


def _recoloured(images: Tensor) -> Tensor:
    saturation, gamma, gain, grain = torch.randn(4, len(images), 1, 1, 1, device=images.device)
    images = torch.lerp(images.mean(1, keepdim=True), images, (SATURATION * saturation).exp()).clamp_min(0)
    gains = (GAIN * gain + TINT * torch.randn_like(images[..., :1, :1])).exp()
    noise = GRAIN * grain.sigmoid() * torch.randn_like(images[:, :1])
    return (images ** (GAMMA * gamma).exp() * gains + noise).clamp(0, 1)
