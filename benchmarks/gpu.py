"""A fit on a CUDA GPU beside the same on the CPU, and then with guidance at Stable Diffusion's real size.

    python benchmarks/gpu.py ENSEMBLE SPECIES WORK [cpu|cuda|guided ...] [--random-weights] [key=value ...]

ENSEMBLE is a folder with `photos/` and `truth.json`. With --random-weights nothing is downloaded: guidance does all
its work, on a model that knows nothing, and its checks then reject the result. For 30 photos on an H100, the targets
are 15 s without guidance and 120 s with it.
"""

import shutil
import sys
import time
from pathlib import Path

import torch
from common import cpu_name, table

import artic3d
from artic3d.runtime.machine import keep_freed_memory
from artic3d.workflows.guidance import Guide

MODES = {
    "cpu": ["device=cpu", "guidance.enhance=never", "guidance.refine=never"],
    "cuda": ["device=cuda", "guidance.enhance=never", "guidance.refine=never"],
    "guided": ["device=cuda", "guidance.enhance=always", "guidance.refine=always"],
}
WARM_UP = ["fit.rounds=1", "skeleton.candidates=1", "texture.size=128"]  # which compiles and loads every kernel

if not torch.cuda.is_available():
    sys.exit("this benchmark needs a CUDA GPU")
ensemble, species, work, *words = sys.argv[1:]
settings, modes = [word for word in words if "=" in word], [word for word in words if word in MODES] or MODES
keep_freed_memory()
if "--random-weights" in words:
    from stable_diffusion import write_checkpoint

    settings.append(f"guidance.model={write_checkpoint(Path(work, 'checkpoint'))}")
    Guide.objection = lambda *_: None


def fit(name, words):
    shutil.rmtree(Path(work, name), ignore_errors=True)
    return artic3d.fit(Path(ensemble, "photos"), Path(work, name), name=species, settings=words + settings)


def row(mode):
    if mode != "guided":
        fit(mode, MODES[mode] + WARM_UP)
    torch.cuda.reset_peak_memory_stats()
    start, run = time.perf_counter(), fit(mode, MODES[mode])
    wall, scores = time.perf_counter() - start, artic3d.evaluate(run, Path(ensemble, "truth.json"))
    stages = ", ".join(f"{name} {seconds.wall:.1f}" for name, seconds in run.manifest.seconds.items())
    memory = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}"
    return mode, f"{wall:.1f}", memory, *(scores.get(name, "") for name in ("pck10", "iou", "error3d")), stages


print(f"{torch.cuda.get_device_name()}; {cpu_name()}, {torch.get_num_threads()} threads; torch {torch.__version__}")
table(["Fit", "Wall, s", "GPU, GB", "pck10", "iou", "error3d", "Stages, s"], map(row, modes))
