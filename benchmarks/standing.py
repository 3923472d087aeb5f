"""How many of the animals listed in standing.json stay upright in Bullet.

python benchmarks/standing.py RUN...
"""

import json
import sys
from pathlib import Path

import artic3d
from artic3d.evaluation.stability import FALLEN

listed = json.loads(Path(__file__).with_suffix(".json").read_text())
for run in map(artic3d.open_run, sys.argv[1:]):
    tilts = artic3d.stability(run, listed[run.title])
    fallen = [id for id, tilt in tilts.items() if tilt >= FALLEN]
    print(f"{run.folder}: {len(tilts) - len(fallen)} of {len(tilts)} upright; fallen: {', '.join(fallen)}")
