"""A fit on a GPU beside the same on the CPU, and then with guidance at Stable Diffusion's real size.

    python benchmarks/gpu.py WORK [cpu|gpu|guided ...] [--ensemble FOLDER --name SPECIES] [--download] [key=value ...]

It first checks that a trial step, and the features of a photo, are the CPU's. Without an ensemble, which is a folder
with `photos/` and `truth.json`, 30 demo photos are rendered. Without --download, guidance does all its work on a model
of random weights, and its checks then reject the result. For 30 photos on an H100, the targets are 15 s without
guidance and 120 s with it. It fails if the GPU disagrees, or scores clearly worse.
"""

import argparse
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import torch
from common import cpu_name, table
from PIL import Image

import artic3d
from artic3d.config import load_settings
from artic3d.fitting.trial import disagreement
from artic3d.perception.dino import Dino
from artic3d.runtime.machine import keep_freed_memory
from artic3d.synthetic.ensemble import write_demo
from artic3d.workflows.guidance import Guide

MODES = {"cpu": "never", "gpu": "never", "guided": "always"}
WARM_UP = ["fit.rounds=1", "fit.teachers=8", "skeleton.candidates=1", "texture.size=128"]  # loads every kernel
LEAST_COSINE, NOISE = 0.99, {"pck10": 3, "iou": 0.01}  # of the tokens; and what another seed may lose

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("work", type=Path)
parser.add_argument("words", nargs="*")
parser.add_argument("--ensemble", type=Path)
parser.add_argument("--name", default="giraffe")
parser.add_argument("--download", action="store_true")
options = parser.parse_intermixed_args()
settings, modes = [w for w in options.words if "=" in w], [w for w in options.words if w in MODES] or list(MODES)
gpu = torch.accelerator.current_accelerator(check_available=True)
if not gpu and modes != ["cpu"]:
    sys.exit("there is no GPU, so only `cpu` can run")
keep_freed_memory()
ensemble = options.ensemble or write_demo(options.work / "ensemble", 30, 0).parent
print(f"{torch.cuda.get_device_name() if torch.cuda.is_available() else gpu}; {cpu_name()}; torch {torch.__version__}")

if gpu:
    if cause := disagreement(gpu):
        sys.exit(cause)
    photo = np.asarray(Image.open(min((ensemble / "photos").iterdir())).convert("RGB").resize((448, 448)))
    model = load_settings(overrides=settings).features.model
    ours, theirs = (Dino(model, device)(photo).tokens.float() for device in ("cpu", gpu.type))
    cosine = torch.cosine_similarity(ours, theirs, 2).mean()
    print(f"A trial step agrees; the tokens' mean cosine is {cosine:.4f}")
    if cosine < LEAST_COSINE:
        sys.exit("the features differ")
if "guided" in modes and not options.download:
    from stable_diffusion import write_checkpoint

    settings.append(f"guidance.model={write_checkpoint(options.work / 'checkpoint')}")
    Guide.objection = lambda *_: None


def measured(mode, more=()):
    """The run; and a row a stage, with its seconds and the most that the GPU held."""
    rows, starts, on_cuda = [], {}, mode != "cpu" and gpu.type == "cuda"

    def listen(stage, done, total):
        if (done, total) == (0, 1):
            starts[stage] = time.perf_counter()
            on_cuda and torch.cuda.reset_peak_memory_stats()
        elif (done, total) == (1, 1) and stage in starts:
            memory = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}" if on_cuda else ""
            rows.append((mode, stage, f"{time.perf_counter() - starts.pop(stage):.1f}", memory))

    words = [f"device={'cpu' if mode == 'cpu' else gpu.type}", *settings, *more]
    words += [f"guidance.{use}={MODES[mode]}" for use in ("enhance", "refine")]
    shutil.rmtree(out := options.work / mode, ignore_errors=True)
    start = time.perf_counter()
    run = artic3d.fit(ensemble / "photos", out, name=options.name, settings=words, progress=listen)
    return run, [*rows, (mode, "in all", f"{time.perf_counter() - start:.1f}", "")]


scores = {}
for mode in modes:
    if mode == "gpu":
        measured(mode, WARM_UP)
    run, rows = measured(mode)
    table(["Fit", "Stage", "Wall, s", "GPU, GB"], rows)
    scores[mode] = artic3d.evaluate(run, ensemble / "truth.json")
table(["Fit", *NOISE], [(mode, *(row.get(key) for key in NOISE)) for mode, row in scores.items()])
compared = NOISE.keys() & scores.get("cpu", ()) & scores.get("gpu", {}).keys()
if worse := [key for key in compared if scores["gpu"][key] < scores["cpu"][key] - NOISE[key]]:
    sys.exit(f"the GPU's {' and '.join(worse)} is worse than another seed's would be")
