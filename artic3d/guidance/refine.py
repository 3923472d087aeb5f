"""Refining one animal's texture and shape with the DASS loss on novel views."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.config import NovelViewSettings
from artic3d.fitting.imaging import silhouette, weighted
from artic3d.geometry.camera import Camera
from artic3d.guidance.dass import dass_targets, prompt, sds_gradient
from artic3d.guidance.prior import Passes, Prior, finite
from artic3d.model.rig import Animal, Rig, Texture
from artic3d.model.skinning import skin
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster
from artic3d.render.shading import as_bytes, over, resized, shrink, textured
from artic3d.runtime.progress import track

ELEVATIONS = (math.radians(-15), math.radians(30))
SAMPLES, OWN_SIZE = 2, 192
IOU_NOISE, COLOUR_NOISE = 0.003, 0.5 / 255  # changes too small to call worse


@dataclass(frozen=True)
class Refinement:
    vertices: Tensor  # (V, 3) at rest
    colours: Tensor  # (S, S, 3) uint8
    iou: tuple[float, float]  # in its own photo, before and after
    colour_error: tuple[float, float]

    @property
    def accepted(self) -> bool:
        return self.iou[1] >= self.iou[0] - IOU_NOISE and self.colour_error[1] <= self.colour_error[0] + COLOUR_NOISE


def refinement_passes(animals: int, settings: NovelViewSettings) -> Passes:
    views = animals * settings.views * settings.refreshes
    if settings.method == "sds":
        return Passes(3 * views * settings.dass.steps, views * settings.dass.steps)  # backwards costs two passes
    return Passes(views, views * settings.dass.steps, views * (1 + settings.dass.keep_detail))


def view_name(rig: Rig, rotations: Tensor, camera: Camera) -> str:
    """Where the head points says whether a face belongs in the picture, which keeps one off the back of the head."""
    head = max((b for b, bone in enumerate(rig.skeleton.bones) if bone.role == "head"), default=0)
    forward = rig.transforms(rotations[None])[0, head, :, 2]
    towards = -float(F.normalize(forward[[0, 2]], dim=0) @ F.normalize(camera.rotation[2, [0, 2]], dim=0))
    return "front" if towards > 0.7 else "back" if towards < -0.7 else "side"


class _Workpiece:
    """The animal with a change to its texture and a change to its shape, on the prior's device."""

    def __init__(self, animal: Animal, texture: Texture, prior: Prior, trust: float) -> None:
        device, rig = prior.device, animal.rig
        self.surface = rig.surface.to(device)
        self.rest, self.transforms = rig.vertices.to(device), rig.transforms(animal.rotations[None]).to(device)
        self.original = texture.colours.to(device) / 255
        self.freedom = 1 - trust * (texture.confidence.to(device)[..., None] / 255) ** 3
        # Priors drift in hue. Changes are scaled along the axes of the coat's own colours, so a zebra stays grey.
        shown = self.original.flatten(0, 1)[::7][texture.confidence.flatten()[::7] >= texture.confidence.max() // 2]
        variances, axes = torch.linalg.eigh(shown.T.cov() + 1e-6 * torch.eye(3, device=device))
        self.palette = (axes * (variances / variances[-1]).clamp_min(0) ** (trust / 2)).T
        detail = min(len(self.original), SAMPLES * prior.size)
        self.paint = torch.zeros(detail, detail, 3, device=device, requires_grad=True)
        self.strokes = torch.zeros_like(self.rest, requires_grad=True)

    def colours(self) -> Tensor:
        return self.original + self.freedom * resized(self.paint @ self.palette, len(self.original))

    def vertices(self) -> Tensor:
        return self.rest + self.surface.sculpted(self.strokes).lift - self.surface.lift

    def posed(self) -> Tensor:
        return skin(self.vertices().T[None], self.surface.weight_table, self.transforms)[0].T

    def render(self, posed: Tensor, colours: Tensor, camera: Camera, size: int) -> tuple[Tensor, Raster]:
        raster = Raster.of(SAMPLES * camera.to(posed.device).pixels(posed)[None], self.surface.faces, SAMPLES * size)
        return shrink(textured(raster, self.surface.uvs, colours), SAMPLES)[0], raster


def refine_animal(
    animal: Animal,
    texture: Texture,
    seen: Observations,
    n: int,
    crop: Tensor,
    prior: Prior,
    name: str,
    settings: NovelViewSettings,
    seed: int,
) -> Refinement:
    """`crop` is the sharp crop of the animal's photo, which is row `n` of the observations."""
    generator, size, device = torch.Generator().manual_seed(seed), prior.size, prior.device
    piece = _Workpiece(animal, texture, prior, settings.trust)
    own_camera, photo = animal.camera.into(animal.crop, OWN_SIZE), resized(crop / 255, OWN_SIZE).to(device)
    masks = (
        resized(torch.stack([seen.masks[n], seen.known[n]], 2), SAMPLES * OWN_SIZE).permute(2, 0, 1)[None].to(device)
    )
    inside = (F.avg_pool2d(masks[:, 0], SAMPLES)[0, ..., None] > 0.99).float()

    def own_view(posed: Tensor, colours: Tensor) -> tuple[Tensor, Tensor, float]:
        image, raster = piece.render(posed, colours, own_camera, OWN_SIZE)
        both = inside * (image[..., 3:].detach() > 0.99)
        ours, theirs = (raster.fragments.face >= 0) & (masks[:, 1] > 0.5), masks[:, 0] > 0.5
        colour = (both * (image[..., :3] - photo).square()).sum() / (3 * both.sum() + 1)
        return silhouette(raster, weighted(masks)).sum(), colour, float((ours & theirs).sum() / (ours | theirs).sum())

    def measure() -> tuple[float, float]:
        with torch.no_grad():
            _, colour, iou = own_view(piece.posed(), piece.colours().clamp(0, 1))
        return iou, float(colour.sqrt())

    before = measure()
    adam = torch.optim.Adam(
        [
            {"params": [piece.paint], "lr": settings.texture_rate, "eps": 3e-3 / size**2},
            {"params": [piece.strokes], "lr": settings.shape_rate},
        ]
    )
    for _ in track(range(settings.refreshes), f"Refining {animal.id}"):
        cameras, backgrounds = _novel_views(animal, settings.views, size, generator)
        prompts = [
            prompt(name, view_name(animal.rig, animal.rotations, camera) if settings.view_prompts else None)
            for camera in cameras
        ]

        def novel(
            posed: Tensor, colours: Tensor, cameras: list[Camera] = cameras, backgrounds: Tensor = backgrounds
        ) -> Tensor:
            return torch.stack(
                [over(piece.render(posed, colours, c, size)[0], b.to(device)) for c, b in zip(cameras, backgrounds)]
            )

        if settings.method == "dass":
            with torch.no_grad():
                targets = dass_targets(prior, novel(piece.posed(), piece.colours()), prompts, settings.dass, generator)
        # SDS needs the prior at every step, so it gets as many steps as DASS accumulates: the same UNet passes.
        for _ in range(settings.steps if settings.method == "dass" else settings.dass.steps):
            posed, colours = piece.posed(), piece.colours()
            images = novel(posed, colours)
            if settings.method == "dass":
                guidance = (images - targets).square().mean()
            else:
                guidance = (images * sds_gradient(prior, images, prompts, settings.dass, generator)).mean()
            outline, colour, _ = own_view(posed, colours)
            loss = settings.weight * guidance + colour + 0.05 * outline + 20 * piece.strokes.square().mean()
            adam.zero_grad()
            finite(loss, "refinement").backward()
            adam.step()
    iou, colour_error = zip(before, measure())
    return Refinement(
        finite(piece.vertices(), "refinement").detach().cpu(),
        as_bytes(piece.colours().detach()).cpu(),
        iou,
        colour_error,
    )


def _novel_views(animal: Animal, count: int, size: int, generator: torch.Generator) -> tuple[list[Camera], Tensor]:
    """Evenly round the animal from a random start, each at a random elevation and before a random muted colour."""
    start, heights = float(torch.rand((), generator=generator)), torch.rand(count, generator=generator).tolist()
    posed, (low, high) = animal.posed(), ELEVATIONS
    cameras = [
        Camera.framing(posed, 2 * math.pi * (k + start) / count, low + (high - low) * h, (size, size), 0.85)
        for k, h in enumerate(heights)
    ]
    return cameras, 0.25 + 0.5 * torch.rand(count, 3, generator=generator)
