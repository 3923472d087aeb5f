"""Refining one animal's texture and shape with the DASS loss on novel views."""

import math

import torch
from torch import Tensor

from artic3d.config import NovelViewSettings
from artic3d.geometry.camera import Camera
from artic3d.guidance.dass import dass_targets, prompt, sds_gradient
from artic3d.guidance.prior import Passes, Prior, finite
from artic3d.guidance.views import SAMPLES, OwnView, around, render, view_name
from artic3d.model.rig import Animal, Texture
from artic3d.model.skinning import skin
from artic3d.render.shading import as_bytes, over, resized
from artic3d.runtime.progress import track

LOWEST, HIGHEST = math.radians(-15), math.radians(30)  # elevations of the novel views
DARKEST, BRIGHTEST = 0.25, 0.75  # of each channel of their backgrounds
OUTLINE_WEIGHT, STROKE_WEIGHT = 0.05, 20  # against the colour error in the photo
GRADIENT_FLOOR = 3e-3  # Adam's epsilon, times the pixels: a texel that the views barely touch must barely move
CONFIDENCE_POWER = 3  # so that a mirrored texel is still mostly free
PALETTE_STRIDE = 7


def refinement_passes(animals: int, settings: NovelViewSettings) -> Passes:
    views = animals * settings.views * settings.refreshes
    if settings.method == "sds":
        return Passes(3 * views * settings.dass.steps, views * settings.dass.steps)  # backwards costs two passes
    return Passes(views, views * settings.dass.steps, views * (1 + settings.dass.keep_detail))


class Residuals:
    """A change to an animal's texture and a change to its shape, on the prior's device."""

    def __init__(self, animal: Animal, texture: Texture, prior: Prior, trust: float) -> None:
        device, rig, self.size = prior.device, animal.rig, prior.size
        self.surface = rig.surface.to(device)
        self.rest, self.transforms = rig.vertices.to(device), rig.transforms(animal.rotations[None]).to(device)
        self.original = texture.colours.to(device) / 255
        self.freedom = 1 - trust * (texture.confidence.to(device)[..., None] / 255) ** CONFIDENCE_POWER
        # Priors drift in hue. Changes are scaled along the axes of the coat's own colours, so a zebra stays grey.
        confident = texture.confidence.flatten()[::PALETTE_STRIDE] >= texture.confidence.max() // 2
        shown = self.original.flatten(0, 1)[::PALETTE_STRIDE][confident]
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

    def picture(self, camera: Camera, background: Tensor) -> Tensor:
        """(1, size, size, 3)"""
        return over(render(self.surface, self.posed(), self.colours(), camera, self.size)[0], background)[None]


def refine_animal(
    animal: Animal, texture: Texture, own: OwnView, prior: Prior, name: str, settings: NovelViewSettings, seed: int
) -> tuple[Tensor, Tensor]:
    """(V, 3) vertices at rest, and (S, S, 3) 8-bit colours."""
    generator, free = torch.Generator().manual_seed(seed), Residuals(animal, texture, prior, settings.trust)
    paint = {"params": [free.paint], "lr": settings.texture_rate, "eps": GRADIENT_FLOOR / prior.size**2}
    adam = torch.optim.Adam([paint, {"params": [free.strokes], "lr": settings.shape_rate}])
    for _ in track(range(settings.refreshes), f"Refining {animal.id}"):
        start, heights = float(torch.rand((), generator=generator)), torch.rand(settings.views, generator=generator)
        cameras = around(animal, start, (LOWEST + (HIGHEST - LOWEST) * heights).tolist(), prior.size)
        backgrounds = DARKEST + (BRIGHTEST - DARKEST) * torch.rand(settings.views, 3, generator=generator)
        views = list(zip(cameras, backgrounds.to(prior.device)))
        sides = [
            view_name(animal.rig, animal.rotations, camera) if settings.view_prompts else None for camera in cameras
        ]
        prompts = [prompt(name, side) for side in sides]
        if settings.method == "dass":
            with torch.no_grad():
                pictures = torch.cat([free.picture(*view) for view in views])
                targets = dass_targets(prior, pictures, prompts, settings.dass, generator)
        # SDS needs the prior at every step, so it gets as many steps as DASS accumulates: the same UNet passes.
        for _ in range(settings.steps if settings.method == "dass" else settings.dass.steps):
            adam.zero_grad()
            for k, view in enumerate(views):  # each goes backwards by itself, so the memory is that of one
                picture = free.picture(*view)
                if settings.method == "dass":
                    loss = (picture - targets[k]).square().mean()
                else:
                    loss = (picture * sds_gradient(prior, picture, [prompts[k]], settings.dass, generator)).mean()
                (settings.weight / len(views) * loss).backward()
            outline, colour = own.errors(free.surface, free.posed(), free.colours())
            (colour + OUTLINE_WEIGHT * outline + STROKE_WEIGHT * free.strokes.square().mean()).backward()
            adam.step()
    vertices, colours = (finite(values.detach(), "refinement") for values in (free.vertices(), free.colours()))
    return vertices.cpu(), as_bytes(colours).cpu()
