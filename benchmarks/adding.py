"""Fit 20 photos, add the rest, and score the pool.

python benchmarks/adding.py ENSEMBLE WORK
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np

import artic3d

ensemble, work = map(Path, sys.argv[1:])
photos = sorted((ensemble / "photos").iterdir())
photos = [photos[n] for n in np.random.default_rng(0).permutation(len(photos))]
(work / "first").mkdir(parents=True)
for photo in photos[:20]:
    shutil.copy(photo, work / "first")
run = artic3d.fit(work / "first", work / "run")
wall, cpu = time.perf_counter(), time.process_time()
run = artic3d.add(run, photos[20:])
wall, cpu = (
    (now - start) / len(photos[20:]) for now, start in ((time.perf_counter(), wall), (time.process_time(), cpu))
)
scores = artic3d.evaluate(run, ensemble / "truth.json")
print(f"{ensemble.name}: {scores['photos']} photos, pck10 {scores['pck10']}; {wall:.1f} s and {cpu:.1f} CPU-s a photo")
