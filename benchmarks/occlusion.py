"""How much keypoint transfer loses when a quarter of the animal's box is covered in a third of the photos.

    python benchmarks/occlusion.py SCORER OUT ENSEMBLE [key=value ...]

The cover is a random rectangle, filled in turn with one colour and with noise. The covered and the clean photos are
each fitted, and both fits are scored on the keypoints that the covers leave.
"""

import json
import sys
from pathlib import Path

import numpy as np
from common import COMMAND, measured, scored
from PIL import Image


def write_covered(source, target):
    random, truth = np.random.default_rng(0), json.loads((source / "truth.json").read_bytes())
    names = {image["id"]: image["file_name"] for image in truth["images"]}
    (target / "photos").mkdir(parents=True, exist_ok=True)
    chosen = random.permutation(len(names))[: round(len(names) / 3)].tolist()
    for n, note in enumerate(truth["annotations"]):
        name = names[note["image_id"]]
        if n not in chosen:
            (target / "photos" / name).write_bytes((source / "photos" / name).read_bytes())
            continue
        pixels, size = np.array(Image.open(source / "photos" / name).convert("RGB")), np.array(note["bbox"][2:]) / 2
        low = (note["bbox"][:2] + random.random(2) * size).clip(0).astype(int)
        high = low + size.astype(int)
        cover = pixels[low[1] : high[1], low[0] : high[0]]
        cover[:] = random.integers(256, size=cover.shape if chosen.index(n) % 2 else 3)
        Image.fromarray(pixels).save(target / "photos" / name, quality=95)
        points = np.reshape(note["keypoints"], (-1, 3))
        points[((points[:, :2] >= low) & (points[:, :2] < high)).all(1)] = 0
        note["keypoints"] = points.ravel().tolist()
    (target / "truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    scorer, out, source = map(Path, sys.argv[1:4])
    write_covered(source, out / "covered")
    for name, folder in (("clean", source), ("covered", out / "covered")):
        measured(*COMMAND, "fit", folder / "photos", "--out", out / f"{name}-run", *sys.argv[4:])
        print(name, scored(scorer, out / "covered", out / f"{name}-run")["pck10"], flush=True)
