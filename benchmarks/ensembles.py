"""Fit ensembles through the command line, and report cost and scores.

    python benchmarks/ensembles.py SCORER OUT ENSEMBLE... [--config PRESET] [--boxes] [--seeds 0,1,2] [key=value ...]

An ENSEMBLE is a folder with `photos/` and `truth.json`. SCORER is a script that is called with that folder and a
folder of npz meshes, and prints JSON. The fit gets the photos alone, or with --boxes the folder's boxes.json too.
"""

import argparse
import json
from pathlib import Path

from common import COMMAND, cpu_name, measured, scored

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer")
    parser.add_argument("out", type=Path)
    parser.add_argument("words", nargs="+")
    parser.add_argument("--config", default="default")
    parser.add_argument("--boxes", action="store_true")
    parser.add_argument("--seeds", default="0")
    options = parser.parse_intermixed_args()
    print(cpu_name())
    settings = [word for word in options.words if "=" in word]
    for folder in (Path(word) for word in options.words if "=" not in word):
        for seed in options.seeds.split(","):
            run = options.out / f"{folder.name}{'-boxes' * options.boxes}-{seed}"
            words = ["--config", options.config, *["--boxes", folder / "boxes.json"] * options.boxes, *settings]
            cost = measured(*COMMAND, "fit", folder / "photos", "--out", run, *words, f"seed={seed}")
            print(json.dumps({"run": run.name, **scored(options.scorer, folder, run), **cost}), flush=True)
