"""T-DASS: fine-tuning an animation's latents towards DASS targets, and towards each other along the surface flow."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.config import TdassSettings
from artic3d.guidance.dass import dass, decoded
from artic3d.guidance.prior import Passes, Prior
from artic3d.render.flow import Flow, surface_flow
from artic3d.render.raster import Raster
from artic3d.runtime.progress import track

FADE = 64  # as a divisor of the frame's side


def tdass_passes(frames: int, settings: TdassSettings) -> Passes:
    frames *= settings.method != "rigid"
    return Passes(frames, frames * settings.refreshes * settings.dass.steps, frames * (1 + settings.dass.keep_detail))


def fine_tune(
    frames: Tensor,
    raster: Callable[[int], Raster],
    loops: bool,
    prompts: list[str],
    prior: Prior,
    settings: TdassSettings,
    seed: int,
) -> Tensor:
    """(K, size, size, 3) from frames of the prior's size. `raster` gives the mesh in each frame.

    The method `dass` treats each frame by itself, and `rigid` leaves them as they are: the paper's baselines.
    """
    if settings.method == "rigid":
        return frames
    generator, start, count = torch.Generator().manual_seed(seed), prior.encode(frames), len(frames)
    neighbours = []
    for step in (-1, 1) if settings.method == "tdass" and count > 1 else ():
        others = [(k + step) % count if loops else min(max(k + step, 0), count - 1) for k in range(count)]
        flow = Flow.join(
            [surface_flow(raster(k), raster(other)).shrunk(start.shape[-1]) for k, other in enumerate(others)]
        )
        neighbours.append((others, Flow(flow.offsets.to(start.device), flow.valid.to(start.device))))

    # Latents warp poorly, which would blur what the render had right. Their change from the render warps well.
    base = start if settings.dass.keep_detail else torch.zeros_like(start)
    latents = start
    for _ in track(range(settings.refreshes), "T-DASS"):
        target = (dass(prior, latents, prompts, settings.dass, generator) - base).permute(0, 2, 3, 1)
        change = (latents - base).permute(0, 2, 3, 1) if neighbours else target
        # L_recon + L_temp = |z - target|^2 + w sum |z - warp(neighbour)|^2, which for fixed neighbours is least at
        # this weighted mean.
        for _ in range(settings.steps if neighbours else 0):
            pulls = [(settings.temporal * flow.valid, flow.warp(change[others])) for others, flow in neighbours]
            change = (target + sum(w * warped for w, warped in pulls)) / (1 + sum(w for w, _ in pulls))
        latents = base + change.permute(0, 3, 1, 2)
    result = decoded(prior, frames, start, latents, settings.dass.keep_detail)
    if not settings.dass.keep_detail:
        return result
    # The prior has nothing to add to the stage, so the change fades out just past the animal's outline.
    reach = 2 * (prior.size // FADE) + 1
    near = F.max_pool2d(torch.cat([raster(k).mask() for k in range(count)]), reach, 1, reach // 2)
    return torch.lerp(frames, result, F.avg_pool2d(near, reach, 1, reach // 2)[..., None])
