"""Train the anatomy probe on generated creatures, and write its weights.

    python -m artic3d.synthetic.train_probe [--out FILE] [--creatures N] [--steps N] [--batch N] [--seed N]

The defaults made the weights that the package ships. They take an hour on two CPU cores, and 3 MB a creature.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
import typer
from torch import Tensor

from artic3d.perception.anatomy_probe import WEIGHTS, AnatomyProbe
from artic3d.perception.dino import Dino, has_bfloat16
from artic3d.runtime.machine import keep_freed_memory
from artic3d.runtime.progress import track
from artic3d.synthetic.lessons import Lesson, lessons
from artic3d.synthetic.probe_losses import losses

RATE, WEIGHT_DECAY, MOMENTUM = 3e-3, 0.05, 0.9
WARM_UP, DECAY, RENDERING = 0.03, 0.65, 0.9  # shares of the steps. New creatures arrive throughout the last of these
DROPOUT, TOKEN_NOISE, RESTYLING = 0.1, 0.25, 0.4  # what keeps it from leaning on anything that only renders have


def curriculum(new: Iterator[Lesson], count: int, steps: int, seed: int) -> Iterator[Lesson]:
    """A lesson a step, from those that have been made so far. The newer are likelier, having had fewer turns."""
    made: list[Lesson] = []
    for step, draw in enumerate(np.random.default_rng(seed).random(steps)):
        made += islice(new, min(count, 1 + int(count * step / (RENDERING * steps))) - len(made))
        yield made[int(len(made) * draw**0.5)]


def loss_of(probe: AnatomyProbe, lesson: Lesson) -> dict[str, Tensor]:
    """The tokens are shaken, and moved by part of the difference between two other animals."""
    halved = lesson.labels.is_cuda or has_bfloat16()
    with torch.autocast(lesson.labels.device.type, torch.bfloat16, halved):
        tokens, mean, gate = probe.centred(*(layer if halved else layer.float() for layer in lesson.layers))
        tokens = tokens + RESTYLING * torch.rand_like(mean[..., :1]) * (mean.roll(1, 0) - mean.roll(2, 0))
        kept, noise = F.dropout(torch.ones_like(mean), DROPOUT), TOKEN_NOISE * torch.randn_like(tokens[:1])
        maps, summary = probe((tokens + noise) * kept)
    return losses(maps, summary, gate, lesson)


NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the odd polynomial that takes every singular value towards 1
ORTHOGONAL_STEPS, ADAMS_SIZE = 4, 0.2  # the latter is the usual RMS of Adam's step, over its rate


def orthogonal(matrix: Tensor) -> Tensor:
    """Muon's direction, at the size of Adam's. torch's own Muon insists on bfloat16, which many CPUs only emulate."""
    tall, (a, b, c) = len(matrix) > matrix.shape[1], NEWTON_SCHULZ
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(ORTHOGONAL_STEPS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=b, alpha=c), wide, beta=a)
    return (wide.T if tall else wide) * (ADAMS_SIZE * max(matrix.shape) ** 0.5)


def learn(probe: AnatomyProbe, course: Iterator[Lesson], steps: int) -> None:
    """The matrices take Muon's steps, with which it learns sooner than with Adam's."""
    momenta = {m.weight: torch.zeros_like(m.weight) for m in probe.modules() if isinstance(m, torch.nn.Linear)}
    adam = torch.optim.Adam([values for values in probe.parameters() if values not in momenta], fused=True)
    for step, lesson in enumerate(track(course, "Training", steps)):
        probe.zero_grad()
        torch.stack([*loss_of(probe, lesson).values()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(probe.parameters(), 1.0)
        adam.param_groups[0]["lr"] = rate = RATE * min((step + 1) / (WARM_UP * steps), 1, (1 - step / steps) / DECAY)
        adam.step()
        with torch.no_grad():
            for matrix, momentum in momenta.items():
                assert matrix.grad is not None
                ahead = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
                matrix.mul_(1 - rate * WEIGHT_DECAY).sub_(orthogonal(ahead), alpha=rate)


def train(
    out: Path = WEIGHTS,
    creatures: int = 2304,
    steps: int = 1700,
    batch: int = 8,
    seed: int = 0,
    features: str = "facebook/dinov2-small",
    device: str = "auto",
) -> None:
    keep_freed_memory()
    torch.manual_seed(seed)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles anew for every shape of crop
    torch.set_float32_matmul_precision("high")
    dino = Dino(features, device)
    probe = AnatomyProbe().to(dino.device)
    probe.fingerprint.copy_(dino.fingerprint)
    learn(probe, curriculum(lessons(dino, creatures, batch, seed), creatures // batch, steps, seed), steps)
    safetensors.torch.save_file({name: values.half().cpu() for name, values in probe.state_dict().items()}, out)


if __name__ == "__main__":
    typer.run(train)
