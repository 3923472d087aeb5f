"""Fit ensembles through the command line, and report cost and scores.

    python benchmarks/ensembles.py SCORER OUT ENSEMBLE... [--config PRESET] [key=value ...]

An ENSEMBLE is a folder with `photos/` and `truth.json`. SCORER is a script that is called with that folder and a
folder of npz meshes, and prints JSON. The fit gets the photos alone.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from common import cpu_name

COMMAND = [sys.executable, "-m", "artic3d"]


def measured(command):
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return {
        "wall": round(time.perf_counter() - start),
        "cpu": round(usage.ru_utime + usage.ru_stime),
        "gb": round(usage.ru_maxrss / 2**20, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer")
    parser.add_argument("out", type=Path)
    parser.add_argument("words", nargs="+")
    parser.add_argument("--config", default="default")
    options = parser.parse_intermixed_args()
    print(cpu_name())
    for folder in (Path(word) for word in options.words if "=" not in word):
        run, meshes = options.out / folder.name, options.out / f"{folder.name}-npz"
        settings = [word for word in options.words if "=" in word]
        cost = measured(
            [
                *COMMAND,
                "fit",
                folder / "photos",
                "--out",
                run,
                "--name",
                folder.name,
                "--config",
                options.config,
                *settings,
            ]
        )
        measured([*COMMAND, "export", run, "--format", "npz", "--out", meshes])
        scores = subprocess.check_output([sys.executable, options.scorer, folder, meshes, "--sheet", f"{run}.png"])
        stages = {
            name: round(spent["cpu"]) for name, spent in json.loads((run / "run.json").read_text())["seconds"].items()
        }
        print(json.dumps({"set": folder.name, **json.loads(scores), **cost, "stages": stages}), flush=True)
