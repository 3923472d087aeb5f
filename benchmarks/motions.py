"""Measure every clip of every well-fitted animal of some runs, and draw each run's contact sheet.

python benchmarks/motions.py SHEETS_DIR RUN...
"""

import math
import sys
from pathlib import Path

import numpy as np
import torch
from common import table
from PIL import Image

import artic3d
from artic3d.animation.cast import Cast, Part
from artic3d.animation.motions import actions_of
from artic3d.animation.performer import Performer
from artic3d.animation.video import Stage
from artic3d.config import VideoSettings
from artic3d.model.rig import well_fitted
from artic3d.report.pictures import sheet

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from clip_measures import measured

TILE, VIEWS = 200, [(90, 6), (0, 3)]  # azimuths, and the frames from each


def rows_of(run):
    found = {}
    for n in well_fitted(run.animals):
        animal = run.animals[n]
        for name, make in actions_of(Performer.of(animal.rig, animal.rotations, run.animals)).items():
            if name != "walk_forward":
                found.setdefault(name, []).append(measured(animal.rig, make()))
    for name, rows in found.items():
        columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        travel = f"{np.median(columns['travel']):.2f}, {columns['travel'].min():.2f}"
        worst = (f"{100 * columns[key].max():.2f}" for key in ("slip", "sunk", "folded", "stretched"))
        yield [run.title, name, len(rows), travel, *worst]


def contact_sheet(run):
    animal, tiles = run.animals[run.showpiece], []
    for name, make in actions_of(Performer.of(animal.rig, animal.rotations, run.animals)).items():
        for azimuth, count in VIEWS * (name != "walk_forward"):
            settings = VideoSettings(size=TILE, azimuth=azimuth, elevation=8)
            stage = Stage(Cast.of([Part(animal.rig, make(), run.texture(run.showpiece).colours)]), settings)
            tiles += [stage.frame(math.floor(k * len(stage) / count)) for k in range(count)]
    return Image.fromarray(sheet(tiles, sum(count for _, count in VIEWS)).numpy())


if __name__ == "__main__":
    torch.set_num_threads(1)
    runs = [artic3d.open_run(folder) for folder in sys.argv[2:]]
    for n, run in enumerate(runs):
        contact_sheet(run).save(Path(sys.argv[1], f"motions-{n + 1}.png"))
    header = ["Run", "Clip", "Animals", "Travel: median, least", "Slip, %", "Sunk, %", "Folded, %", "Stretched, %"]
    table(header, (row for run in runs for row in rows_of(run)))
