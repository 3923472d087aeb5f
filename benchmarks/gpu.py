"""A fit on a CUDA GPU, without diffusion and with it. For 30 photos on an H100, the targets are 20 s and 120 s.

python benchmarks/gpu.py PHOTOS SPECIES WORK [key=value ...]
"""

import shutil
import sys
from pathlib import Path

import torch
from common import COMMAND, measured, stage_seconds, table

if not torch.cuda.is_available():
    sys.exit("this benchmark needs a CUDA GPU")
photos, species, work, *settings = sys.argv[1:]


def row(mode):
    run, words = Path(work, mode), ["device=cuda", f"guidance.enhance={mode}", f"guidance.refine={mode}", *settings]
    for _ in range(2):  # the first run downloads and compiles
        shutil.rmtree(run, ignore_errors=True)
        cost = measured(*COMMAND, "fit", photos, "--name", species, "--out", run, *words)
    return mode, cost["wall"], stage_seconds(run, "wall")


print(torch.cuda.get_device_name())
table(["Diffusion", "Wall, s", "Stages"], map(row, ("never", "always")))
