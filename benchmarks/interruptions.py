"""Stop 20 fits, with kill -9 and Ctrl-C in turn, at a random moment within each twentieth of the time. Run each
again, and compare its files with an unbroken fit's.

python benchmarks/interruptions.py PHOTOS WORK [key=value ...]
"""

import json
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from common import COMMAND

from artic3d.runtime.files import file_digest

STOPS = 20
photos, work, *settings = sys.argv[1:]


def started(run):
    command = [*COMMAND, "fit", photos, "--out", run, *settings]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finished(run):
    """The fit's messages, and a digest of every file in its folder. The manifest's timings are left out."""
    process = started(run)
    messages = process.communicate()[1]
    assert process.returncode == 0, messages
    files = {str(path.relative_to(run)): file_digest(path) for path in run.rglob("*") if path.is_file()}
    manifest = json.loads((run / "run.json").read_bytes(), object_hook=lambda entry: entry | {"seconds": None})
    return messages, files | {"run.json": hash(json.dumps(manifest, sort_keys=True))}


def stopped(run, stop, seconds):
    """False if the fit ended first."""
    process = started(run)
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    process.send_signal(stop)
    process.communicate()
    return process.returncode != 0 and not (run / "report.html").exists()


Path(work).mkdir()
start = time.perf_counter()
_, unbroken = finished(Path(work, "unbroken"))
duration, chance = time.perf_counter() - start, random.Random(0)
for n in range(STOPS):
    run, stop, moment = Path(work, str(n)), (signal.SIGKILL, signal.SIGINT)[n % 2], (n + chance.random()) / STOPS
    while not stopped(run, stop, moment * duration):
        shutil.rmtree(run)
        duration *= 0.95
    messages, files = finished(run)
    assert files == unbroken, f"{run} differs in {set(files.items()) ^ set(unbroken.items())}"
    kept = messages.count("done before")
    print(f"{stop.name} at {moment:.0%}: {kept} stages kept; all {len(files)} files are the unbroken fit's", flush=True)
    shutil.rmtree(run)
