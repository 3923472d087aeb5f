"""Stop a fit at 20 random moments, with kill -9 and Ctrl-C in turn, and compare its files with an unbroken fit's.

python benchmarks/interruptions.py PHOTOS WORK [key=value ...]
"""

import itertools
import json
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from common import COMMAND

from artic3d.files import file_digest

photos, work, *settings = sys.argv[1:]
chance, signals, stops = random.Random(0), itertools.cycle([signal.SIGKILL, signal.SIGINT]), 0


def started(run):
    """Once it has reported its first stage as done before, or has been at work for a while."""
    command = [*COMMAND, "fit", photos, "--out", run, *settings]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if (run / ".unfinished" / "stages.json").exists():
        process.stderr.readline()
    return process


def contents(run):
    return {name: file_digest(run / name) for name in json.loads((run / "run.json").read_bytes())["files"]}


shutil.rmtree(work, ignore_errors=True)
start = time.perf_counter()
started(Path(work, "unbroken")).communicate()
duration = time.perf_counter() - start
for run in (Path(work, str(n)) for n in itertools.count()):
    while True:
        process, early = started(run), not (run / ".unfinished" / "stages.json").exists()
        try:
            messages = process.communicate(
                timeout=chance.uniform(0.5 * early, 0.9 if early else 0.2) * duration if stops < 20 else None
            )[1]
            break
        except subprocess.TimeoutExpired:
            process.send_signal(next(signals))
            stops += 1
            print(f"stop {stops}, after:", (process.communicate()[1].splitlines() or ["-"])[-1][:70], flush=True)
    assert process.returncode == 0 and contents(run) == contents(Path(work, "unbroken")), messages
    print(f"{run.name}: every file is the unbroken fit's", flush=True)
    if stops >= 20:
        break
