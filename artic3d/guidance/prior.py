"""The diffusion prior, behind the three calls that guidance needs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import torch
from torch import Tensor

from artic3d.config import GuidanceSettings
from artic3d.guidance.checkpoint import load_checkpoint
from artic3d.runtime.devices import choose_device, is_out_of_memory
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import log


class Prior(Protocol):
    """Images are (N, size, size, 3) from 0 to 1. Whatever the networks use, all that goes in and out is float32."""

    size: int
    device: torch.device
    alphas: Tensor  # the cumulative alpha of each timestep

    def encode(self, images: Tensor) -> Tensor: ...

    def decode(self, latents: Tensor) -> Tensor: ...

    def noise(self, noisy: Tensor, timestep: int, prompts: list[str], weight: float) -> Tensor:
        """The noise that the model sees in these latents, with classifier-free guidance of this weight."""


@dataclass(frozen=True)
class Passes:
    """Counts of network passes, or the seconds that one of each takes. A guided prediction is one pass."""

    encode: float = 0
    noise: float = 0
    decode: float = 0

    def seconds(self, each: Passes) -> float:
        return self.encode * each.encode + self.noise * each.noise + self.decode * each.decode


class LatentDiffusion:
    """A text-conditioned model in diffusers' format, such as Stable Diffusion 1.5 or 2.1."""

    def __init__(self, settings: GuidanceSettings, device: str) -> None:
        self.recipe, self.device = (settings, device), choose_device(device)
        self.rows = 2 * settings.batch  # of one UNet pass: each image goes in with and without its prompt
        self.dtype = torch.float16 if self.device.type == "cuda" else torch.float32
        scheduler, self.tokenizer, self.text, self.vae, self.unet, self.decoder = load_checkpoint(
            settings, self.device, self.dtype
        )
        self.alphas, self.prediction = scheduler.alphas_cumprod, scheduler.config.prediction_type
        self.size: int = self.unet.config.sample_size * 2 ** (len(self.vae.config.block_out_channels) - 1)
        self._prompts: dict[str, Tensor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Sent to another process, it is loaded again there."""
        return LatentDiffusion, self.recipe

    def encode(self, images: Tensor) -> Tensor:
        """One image at a time, as in `decode`: at 512 px, that keeps the autoencoder under 2 GB."""
        pixels = (2 * images.permute(0, 3, 1, 2) - 1).to(self.device, self.dtype)
        latents = torch.cat([self.vae.encode(image).latent_dist.mean for image in pixels.split(1)])
        return finite(latents.float() * self.vae.config.scaling_factor, "encoder")

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        scaled = (latents / self.decoder.config.scaling_factor).to(self.dtype)
        pixels = torch.cat([self.decoder.decode(latent).sample for latent in scaled.split(1)])
        return finite(pixels.float(), "decoder").permute(0, 2, 3, 1) / 2 + 0.5

    @torch.no_grad()
    def noise(self, noisy: Tensor, timestep: int, prompts: list[str], weight: float) -> Tensor:
        context = torch.cat([self._embedded(prompt) for prompt in [""] * len(prompts) + prompts])
        plain, prompted = self._predicted(noisy.to(self.dtype).repeat(2, 1, 1, 1), timestep, context).float().chunk(2)
        output, alpha = finite(plain + weight * (prompted - plain), "denoiser"), float(self.alphas[timestep])
        # With z_t = sqrt(a) z + sqrt(1 - a) e and v = sqrt(a) e - sqrt(1 - a) z, e = sqrt(a) v + sqrt(1 - a) z_t.
        return output if self.prediction == "epsilon" else alpha**0.5 * output + (1 - alpha) ** 0.5 * noisy

    def _predicted(self, latents: Tensor, timestep: int, context: Tensor) -> Tensor:
        """In batches, which are halved for good whenever the memory runs out."""
        while True:
            try:
                batches = zip(latents.split(self.rows), context.split(self.rows))
                return torch.cat([self.unet(rows, timestep, words).sample for rows, words in batches])
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error) or min(self.rows, len(latents)) == 1:
                    raise
            self.rows = min(self.rows, len(latents)) // 2
            log.warning("out of memory; going on with a smaller batch")
            torch.cuda.empty_cache()

    def _embedded(self, prompt: str) -> Tensor:
        if prompt not in self._prompts:
            length = self.text.config.max_position_embeddings
            tokens = self.tokenizer(
                prompt, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
            )
            self._prompts[prompt] = self.text(tokens.input_ids.to(self.device))[0]
        return self._prompts[prompt]

    @cached_property
    def pace(self) -> Passes:
        """Seconds a pass, measured by running each once, which also shows early that they work."""

        def timed(call: Callable[[], Tensor]) -> tuple[Tensor, float]:
            start = time.perf_counter()
            return call(), time.perf_counter() - start

        for _ in range(2 if self.device.type == "cuda" else 1):  # a GPU's first pass loads its kernels
            latents, encode = timed(lambda: self.encode(torch.full((1, self.size, self.size, 3), 0.5)))
            _, noise = timed(partial(self.noise, latents, len(self.alphas) // 2, [""], 1.0))
            _, decode = timed(partial(self.decode, latents))
        return Passes(encode, noise, decode)

    def announce(self, work: str, passes: Passes) -> None:
        minutes = passes.seconds(self.pace) / 60
        duration = f"{minutes / 60:.1f} hours" if minutes > 120 else f"{minutes:.0f} minutes"
        duration = duration if minutes > 1.5 else "a minute or less"
        log.info("%s: about %s of diffusion on the %s", work, duration, self.device.type.upper())


def finite(values: Tensor, source: str) -> Tensor:
    if not values.isfinite().all():
        raise Artic3dError(
            f"guidance stopped: the {source} gave values that are not finite; try lower weights or another model"
        )
    return values
