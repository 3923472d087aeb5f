"""Fit generated creatures, and regress their true errors on the signs. Prints the table in artic3d/quality/assess.py.

python benchmarks/calibrate_quality.py WORK
"""

import sys
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import nnls
from scipy.stats import spearmanr

import artic3d
from artic3d.config import load_settings
from artic3d.fitting.review import reviewed
from artic3d.fitting.targets import Evidence
from artic3d.quality.assess import SIGNS, pooled
from artic3d.quality.signs import signs_of
from artic3d.synthetic.ensemble import creatures, write_demo, write_known

KINDS = """hoofed pawed soft_pawed big_pawed bushy_tailed antlered trunked perching soaring scratching cruising waisted
giraffe-1 giraffe-2 giraffe-3""".split()  # noqa: SIM905
PHOTOS, SEED = 20, 1000
SETTINGS = ["detail.rounds=0", "surface.triangles=9000", "texture.size=128"]  # the signs are taken before the detail
RIDGE = 1.0  # the signs say much the same, and each should have a voice


def measure(kind, folder):
    """The signs, and the logarithm of an error that counts 3D distance and missed keypoints alike."""
    ensemble = folder / "ensemble"
    if not (folder / "run" / "report.html").exists():
        if kind.startswith("giraffe"):
            write_demo(ensemble, PHOTOS, SEED + int(kind[-1]))
        else:
            write_known(ensemble, kind, creatures(kind, PHOTOS, SEED), PHOTOS)
        artic3d.fit(ensemble / "photos", folder / "run", settings=SETTINGS)
    run = artic3d.open_run(folder / "run")
    scores = artic3d.evaluate(run, ensemble / "truth.json", scans=ensemble / "meshes")["per_photo"]
    evidence = reviewed(Evidence(run.observations, torch.device("cpu")), run.fit())
    signs = pooled(signs_of(run.fit(), evidence, load_settings().fit.phases.trial), run.animals)
    error, hits = (np.array([scores[id].get(key) for id in run.ids], float) for key in ("error3d", "pck10"))
    errors = np.log(error) + np.log((105 - hits) / 20) / 4
    return np.stack([signs[name] for name in SIGNS], 1)[np.isfinite(errors)], errors[np.isfinite(errors)]


if __name__ == "__main__":
    sets = [measure(kind, Path(sys.argv[1], kind)) for kind in sys.argv[2:] or KINDS]
    usual = np.concatenate([signs for signs, _ in sets]).mean(0)
    sets = [(np.log((1 + signs / usual) / 2), errors) for signs, errors in sets]
    # The weights rank the animals of one ensemble, so each ensemble's own level is left out.
    x, y = (np.concatenate([values - values.mean(0) for values in column]) for column in zip(*sets))
    damping = np.diag(x.std(0)) * (RIDGE * len(x)) ** 0.5
    weights = nnls(np.vstack([x, damping]), np.r_[y, 0 * usual])[0]
    x, y = map(np.concatenate, zip(*sets))
    slope, offset = np.polyfit(x @ weights, y, 1)
    for name, level, weight in zip(SIGNS, usual, slope * weights):
        print(f"{name}: usual {level:.3f}, weight {weight:.2f}")
    print(f"usual error {np.exp(offset):.2f}")
    print(f"mean Spearman correlation {np.mean([spearmanr(x @ weights, y)[0] for x, y in sets]):.2f}")
