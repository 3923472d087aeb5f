import itertools
import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "artic3d"]


def measured(*command):
    """Wall and CPU seconds, and peak memory."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return {"wall": round(wall, 2), "cpu": round(cpu, 1), "gb": round(usage.ru_maxrss / 2**20, 2)}


def scored(scorer, folder, run):
    """The scorer's figures for a run's meshes. Its sheet is left beside the run."""
    measured(*COMMAND, "export", run, "--format", "npz", "--out", f"{run}-npz")
    return json.loads(subprocess.check_output([sys.executable, scorer, folder, f"{run}-npz", "--sheet", f"{run}.png"]))


def stage_seconds(run, clock):
    return {name: round(spent[clock]) for name, spent in json.loads((run / "run.json").read_bytes())["seconds"].items()}


def cpu_name():
    info = Path("/proc/cpuinfo")
    return re.search(r"model name\s*: (.*)", info.read_text())[1] if info.exists() else platform.processor()


def table(header, rows):
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
