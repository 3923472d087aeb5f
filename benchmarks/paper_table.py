"""The supplement's Table 1 (PCK@0.05), from the ensembles in ensembles/ whose data is in place.

python benchmarks/paper_table.py [--config PRESET] [--rows ROW ...] [--ensembles FOLDER] [key=value ...]
"""

import argparse
from pathlib import Path

from common import table

import artic3d
from artic3d.inputs.ensemble import describe

SPECIES = ("elephant", "giraffe", "kangaroo", "penguin", "tiger", "zebra", "horse", "cow", "sheep")
# Each row's settings, and the figures that the supplement prints for it. It has none for Pascal-Part.
ROWS = {
    "hi-lassie": ("never", "never", "dass", (37.6, 54.3, 31.9, 41.7, 57.4, 60.1)),
    "hi-lassie+": ("never", "always", "sds", (38.3, 54.8, 32.8, 41.8, 57.7, 61.3)),
    "dass": ("never", "always", "dass", (38.8, 56.1, 34.0, 42.7, 58.5, 61.9)),
    "enhancement": ("always", "never", "dass", (39.0, 57.3, 34.6, 43.4, 58.5, 62.4)),
    "full": ("always", "always", "dass", (39.8, 58.0, 35.3, 43.8, 59.3, 63.0)),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("settings", nargs="*")
parser.add_argument("--config", default="paper")
parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
parser.add_argument("--ensembles", type=Path, default=Path(__file__).parents[1] / "ensembles")
options = parser.parse_args()

lines, baseline = [], {}
for row in options.rows:
    enhance, refine, method, published = ROWS[row]
    words = [f"guidance.enhance={enhance}", f"guidance.refine={refine}", f"guidance.novel_view.method={method}"]
    cells = []
    for n, species in enumerate(SPECIES):
        file, ours = options.ensembles / f"{species}.yaml", "no data"
        if all(path.exists() for path in describe(file)["annotations"]):
            run = artic3d.fit(
                file, Path("outputs", "table", row, species), config=options.config, settings=words + options.settings
            )
            if len(run.manifest.guided) < [enhance, refine].count("always"):
                raise SystemExit(f"guidance failed on {species}, so its figure would not be that of the row {row}")
            scores = artic3d.evaluate(run, file)
            ours, baseline[species] = scores["pck05"], scores["baselines"]["same_place"]["pck05"]
        cells.append(f"{ours} ({published[n]})" if n < len(published) else ours)
    lines.append([row, *cells])
lines.append(["same place in the box", *(baseline.get(species, "no data") for species in SPECIES)])
table(["Ours (published)", *SPECIES], lines)
