"""Decoder-based accumulative score sampling (DASS), and the score distillation (SDS) that it replaces."""

import numpy as np
import torch
from torch import Tensor

from artic3d.config import DassSettings
from artic3d.guidance.prior import Prior

RATE, CLAMP = 0.5, 1.0  # of a step against the score, and the largest score that counts


def prompt(name: str, view: str | None = None) -> str:
    return f"A photo of {name}" + (f", {view} view" if view else "")


def score(
    prior: Prior, latents: Tensor, prompts: list[str], time: float, weight: float, generator: torch.Generator
) -> Tensor:
    """(1 - a)(predicted noise - added noise), at a time from 0 to 1. Its mean points away from likely images."""
    timestep = round(time * (len(prior.alphas) - 1))
    alpha = float(prior.alphas[timestep])
    added = torch.randn(latents.shape, generator=generator).to(latents.device)
    return (1 - alpha) * (
        prior.noise(alpha**0.5 * latents + (1 - alpha) ** 0.5 * added, timestep, prompts, weight) - added
    )


@torch.no_grad()
def dass(
    prior: Prior,
    latents: Tensor,
    prompts: list[str],
    settings: DassSettings,
    generator: torch.Generator,
    free: Tensor | float = 1.0,
) -> Tensor:
    """Accumulate the score in the latents, where they are `free`. No gradient passes through any network."""
    for time in np.linspace(*settings.timestep, settings.steps).tolist():
        latents = latents - RATE * free * score(prior, latents, prompts, time, settings.weight, generator).clamp(
            -CLAMP, CLAMP
        )
    return latents


@torch.no_grad()
def decoded(prior: Prior, images: Tensor, before: Tensor, after: Tensor, keep_detail: bool) -> Tensor:
    """The images after their latents have moved. Adding only the change leaves out the autoencoder's own blur."""
    result = prior.decode(after).to(images.device)
    return (images + result - prior.decode(before).to(images.device) if keep_detail else result).clamp(0, 1)


@torch.no_grad()
def dass_targets(
    prior: Prior, images: Tensor, prompts: list[str], settings: DassSettings, generator: torch.Generator
) -> Tensor:
    latents = prior.encode(images)
    return decoded(prior, images, latents, dass(prior, latents, prompts, settings, generator), settings.keep_detail)


def sds_gradient(
    prior: Prior, images: Tensor, prompts: list[str], settings: DassSettings, generator: torch.Generator
) -> Tensor:
    """The gradient of the images: one score each, carried back through the encoder."""
    gradients = []
    with torch.enable_grad():
        for image, words in zip(images.detach().split(1), prompts):
            latents = prior.encode(image.requires_grad_())
            time = float(np.interp(float(torch.rand((), generator=generator)), (0, 1), settings.timestep))
            gradients += torch.autograd.grad(
                latents, image, score(prior, latents.detach(), [words], time, settings.weight, generator)
            )
    return torch.cat(gradients)
