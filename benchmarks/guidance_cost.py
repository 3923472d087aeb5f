"""The default guidance against the authors' schedules, on Stable Diffusion 1.5's architecture with random weights.

    python benchmarks/guidance_cost.py RUN

A whole run would take hours on a CPU. So each network pass is timed once, and the passes are counted by running
the real code with a prior that only counts. What that run spends on rendering and optimising is added to ours;
the authors' schedules are charged for their passes alone.
"""

import sys
import time
from collections import Counter

import torch
import torch.nn.functional as F
from common import cpu_name, table
from stable_diffusion import networks

import artic3d
from artic3d.animation.cast import Cast, Part
from artic3d.animation.motions import rest_to_pose
from artic3d.animation.performer import Performer
from artic3d.animation.video import Stage
from artic3d.config import load_settings
from artic3d.guidance.prior import Passes
from artic3d.guidance.refine import refine_animal
from artic3d.guidance.tdass import fine_tune
from artic3d.guidance.views import OwnView


class Counting:
    size, device, alphas = 512, torch.device("cpu"), torch.linspace(0.999, 0.005, 1000)

    def __init__(self):
        self.counts = Counter()

    def encode(self, images):
        self.counts["encode"] += len(images)
        return F.pad(F.avg_pool2d(images.permute(0, 3, 1, 2), 8), (0, 0, 0, 0, 0, 1))

    def decode(self, latents):
        self.counts["decode"] += len(latents)
        return F.interpolate(latents[:, :3], 512).permute(0, 2, 3, 1)

    def noise(self, noisy, *_):
        self.counts["noise"] += len(noisy)
        return torch.zeros_like(noisy)


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


@torch.no_grad()
def pace():
    unet, vae, _ = networks().values()
    print(f"{unet.num_parameters():,} and {vae.num_parameters():,} parameters")
    return Passes(
        seconds(lambda: vae.encode(torch.randn(1, 3, 512, 512))),
        seconds(lambda: unet(torch.randn(2, 4, 64, 64), 500, torch.randn(2, 77, 768))),
        seconds(lambda: vae.decode(torch.randn(1, 4, 64, 64))),
    )


run, settings, each = artic3d.open_run(sys.argv[1]), load_settings(), pace()
animal, texture, refining, animating = run.animals[0], run.texture(0), Counting(), Counting()
clip = rest_to_pose(Performer.of(animal.rig, animal.rotations, run.animals))
stage = Stage(Cast.of([Part(animal.rig, clip, texture.colours)]), settings.video)
frames, guidance = len(stage), settings.guidance
view = OwnView(animal, run.observations, 0, run.photo(0), run.texture(0).colours)
rest = seconds(lambda: refine_animal(animal, texture, view, refining, "", guidance.novel_view, 0))
other = seconds(
    lambda: fine_tune(
        torch.stack(list(stage.frames())),
        stage.raster,
        False,
        [""] * frames,
        animating,
        guidance.tdass,
        0,
    )
)
jobs = [
    ("Refining one animal", Passes(**refining.counts), rest, Passes(200, 600, 200)),
    # Their frames stay latents throughout, so they are charged one encoding and one decoding only.
    (
        "T-DASS, a frame",
        Passes(**{k: v / frames for k, v in animating.counts.items()}),
        other / frames,
        Passes(1, 150, 1),
    ),
]
print(cpu_name(), each)
rows = []
for name, ours, extra, theirs in jobs:
    mine, authors = ours.seconds(each) + extra, theirs.seconds(each)
    counts = [f"{p.encode:g} / {p.noise:g} / {p.decode:g}" for p in (ours, theirs)]
    rows.append([name, counts[0], f"{mine:,.0f}", counts[1], f"{authors:,.0f}", f"{mine / authors:.2f}"])
table(["Job", "Our passes", "CPU-s", "The authors' passes", "CPU-s", "Ratio"], rows)
