"""Discover each ensemble's skeleton, and have a script count its limbs. Later stages change no bone, and do not run.

    python benchmarks/body_plans.py COUNTER OUT SEEDS ENSEMBLE...

COUNTER is called with an ensemble's name and a folder that holds `skeleton.json`. SEEDS is such as 0,1. Each
skeleton's picture is left beside that file, since counting cannot see a wing where a leg should be.
"""

import subprocess
import sys
from pathlib import Path

from common import table
from PIL import Image

from artic3d.config import load_settings
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.fitting.bake import species_rig
from artic3d.fitting.targets import Targets
from artic3d.inputs.folders import find_photos
from artic3d.perception.observe import observe
from artic3d.report import pictures
from artic3d.runtime.devices import choose_device
from artic3d.runtime.machine import keep_freed_memory


def row(counter, out, folder, seed):
    settings, place = load_settings(overrides=[f"seed={seed}"]), Path(out, f"{folder.name}-{seed}")
    seen, _ = observe(find_photos(folder / "photos"), settings.perception)
    targets = Targets.of(seen, choose_device(settings.device))
    fit, (best, *_) = choose_skeleton(seen, targets, SkeletonHints(), DiscoverySettings.of(settings))
    place.mkdir(parents=True, exist_ok=True)
    (place / "skeleton.json").write_text(fit.model.skeleton.to_json())
    tiles = pictures.rest_tiles(species_rig(fit)) + pictures.fit_tiles(fit, seen)
    Image.fromarray(pictures.sheet(tiles).numpy()).save(place / "skeleton.png")
    verdict = subprocess.run([sys.executable, counter, folder.name, place], capture_output=True, text=True).stdout
    return folder.name, seed, best.plan or "an outline", fit.model.skeleton.summary(), verdict.strip()


if __name__ == "__main__":
    keep_freed_memory()
    counter, out, seeds, *folders = sys.argv[1:]
    rows = (row(counter, out, Path(folder), seed) for folder in folders for seed in seeds.split(","))
    table(["Set", "Seed", "From", "Skeleton", "Verdict"], rows)
