"""The checks that guidance must pass before it changes anything. They use the photos alone.

Each gives an objection in words, or none.
"""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.config import PerceptionSettings
from artic3d.fitting.bake import mask_iou
from artic3d.guidance.dass import prompt
from artic3d.guidance.prior import Prior
from artic3d.guidance.views import OwnView, around, render
from artic3d.model.rig import Animal
from artic3d.perception.describe import describe, inside_cells
from artic3d.perception.dino import Dino
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster
from artic3d.render.shading import as_bytes, over, resized, sample

GREY = 0.5
TRIAL_PHOTOS = 2
TRIAL_ERROR = 0.9  # of the best linear filter's


def cut_outs(seen: Observations, size: int) -> Tensor:
    rows = seen.votes().argsort(descending=True, stable=True)[:TRIAL_PHOTOS]
    return torch.stack([resized(torch.where(seen.masks[n, ..., None], seen.images[n] / 255, GREY), size) for n in rows])


@torch.no_grad()
def prior_objection(prior: Prior, images: Tensor, name: str) -> str | None:
    """A model that knows pictures finds the noise in them better than a filter that knows their variance."""
    latents, timestep = prior.encode(images), len(prior.alphas) // 2
    alpha = float(prior.alphas[timestep])
    noise = torch.randn(latents.shape, generator=torch.Generator().manual_seed(0)).to(latents.device)
    noisy = alpha**0.5 * latents + (1 - alpha) ** 0.5 * noise
    variance, mean = torch.var_mean(latents, (0, 2, 3), keepdim=True)
    filtered = (1 - alpha) ** 0.5 * (noisy - alpha**0.5 * mean) / (alpha * variance + 1 - alpha)
    predicted = prior.noise(noisy, timestep, [prompt(name)] * len(images), 1.0)
    if F.mse_loss(predicted, noise) < TRIAL_ERROR * F.mse_loss(filtered, noise):
        return None
    return "guidance.model denoises these photos no better than an untrained model"


MOST_PATCHES = 20_000


class Patches:
    """The features of the animal, as the photos really show it."""

    def __init__(self, seen: Observations) -> None:
        real = seen.masks if seen.invented is None else seen.masks & ~seen.invented
        cells = inside_cells(real, seen.features.shape[1]) & ~seen.strange[:, None, None]
        stride = 1 + int(cells.sum()) // MOST_PATCHES
        self.features, self.photos = seen.features[cells][::stride], cells.nonzero()[::stride, 0]

    def likeness(self, features: Tensor, without: int = -1) -> float:
        """The mean cosine of (P, D) features with their best matches, in all photos but one."""
        return float((features @ self.features[self.photos != without].T).amax(1).mean())


IOU_NOISE, COLOUR_NOISE, LIKENESS_NOISE = 0.002, 0.5 / 255, 0.01  # changes too small to call worse


@dataclass(frozen=True)
class Scores:
    iou: float  # in its own photo
    colour_error: float
    other_iou: float  # of the other photos' animals, given the same change of shape
    likeness: list[float]  # to the photos, from each of several sides

    def objection(self, before: Scores) -> str | None:
        gains = torch.tensor(self.likeness) - torch.tensor(before.likeness)
        checks = {
            "its outline fits its photo worse": self.iou >= before.iou - IOU_NOISE,
            "its colours fit its photo worse": self.colour_error <= before.colour_error + COLOUR_NOISE,
            "its shape fits the other photos worse": self.other_iou >= before.other_iou - IOU_NOISE,
            "from one side it looks less like the photos": gains.min() >= -LIKENESS_NOISE,
            "from new sides it looks no more like the photos": gains.mean() > 0,
        }
        return next((objection for objection, passed in checks.items() if not passed), None)


OTHER_PHOTOS = 12
ELEVATIONS = [0.1, 0.1, 0.7] * 3  # radians, of the views round the animal


class Examiner:
    """Scores a version of any animal of an ensemble, in its photo and from every other side."""

    def __init__(self, animals: list[Animal], seen: Observations, settings: PerceptionSettings) -> None:
        self.animals, self.seen, self.settings = animals, seen, settings
        self.patches, self.dino = Patches(seen), Dino(settings.features.model, settings.device)

    @torch.no_grad()
    def __call__(self, n: int, own: OwnView, vertices: Tensor, colours: Tensor) -> Scores:
        animal, texture = self.animals[n], colours / 255
        change = vertices - animal.rig.vertices

        def changed(m: int) -> Animal:
            rig = self.animals[m].rig
            return replace(self.animals[m], rig=replace(rig, vertices=rig.vertices + change))

        others = [m for m in range(len(self.animals)) if m != n]
        ious = torch.tensor([mask_iou(changed(m), self.seen, m) for m in others[:: 1 + len(others) // OTHER_PHOTOS]])
        surface, posed, size = animal.rig.surface, changed(n).posed(), self.settings.features.grid * self.dino.patch
        views = [render(surface, posed, texture, camera, size)[0] for camera in around(animal, 0, ELEVATIONS, size)]
        colour_error = float(own.errors(surface, posed, texture)[1].sqrt())
        return Scores(
            mask_iou(changed(n), self.seen, n), colour_error, float(ious.mean()), [*map(self._likeness, views)]
        )

    def _likeness(self, picture: Tensor) -> float:
        options, mask = self.settings.features, picture[None, ..., 3] > 0.5
        raw = self.dino(as_bytes(over(picture, GREY)).numpy()).features(options.source)
        features, _ = describe([raw], mask, self.seen.learned.projection, options)
        return self.patches.likeness(features[inside_cells(mask, options.grid)])


SAMPLED_VERTICES = 1000


def refit_objection(before: list[Animal], after: list[Animal], seen: Observations) -> str | None:
    """Of a whole new fit, judged on the photos as they are."""
    seen = seen.only([animal.id for animal in before])
    ious = [torch.tensor([mask_iou(a, seen, n) for n, a in enumerate(animals)]).mean() for animals in (before, after)]
    if ious[1] < ious[0] - IOU_NOISE:
        return "with it the outlines fit the photos worse"
    if agreement(after, seen) < agreement(before, seen):
        return "with it the photos agree less about what lies where on the animal"
    return None


def agreement(animals: list[Animal], seen: Observations) -> float:
    """The mean cosine between a vertex's feature in one photo and in all the others, which see it from other sides."""
    size, rows = seen.masks.shape[-1], []
    for n, animal in enumerate(animals):
        pixels = animal.camera.into(seen.crops[n], size).pixels(animal.posed())
        points = pixels[:: 1 + len(pixels) // SAMPLED_VERTICES]
        visible = Raster.of(pixels[None], animal.rig.surface.faces, size).visible(points[None])[0, :, None]
        places = points[:, :2] / size
        shown = visible & (sample(seen.masks[n, ..., None].float(), places) > 0.5)
        rows.append(F.normalize(sample(seen.features[n], places), dim=1) * shown)
    features = torch.stack(rows)
    return float((features * F.normalize(features.sum(0) - features, dim=2)).sum() / features.norm(dim=2).sum())
