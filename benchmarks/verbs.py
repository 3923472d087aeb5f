"""Every verb that takes a run, through the command line and through the API, in wall seconds on an idle machine.

    python benchmarks/verbs.py NEW_PHOTO RUN... [--only VERB,...]

The command line's times include starting Python. The API's are for a process that has imported the verb already.
`eval` gets 20 keypoints a photo, taken from the run's own meshes.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from common import COMMAND, cpu_name, measured, table

import artic3d
import artic3d.animation.video
import artic3d.evaluation.scores
import artic3d.evaluation.stability
import artic3d.evaluation.transfer
import artic3d.exporting.budget
import artic3d.workflows.add
import artic3d.workflows.correct
import artic3d.workflows.fit
from artic3d.runtime.machine import keep_freed_memory


def annotations(run):
    images, notes = [], []
    for n, (animal, record) in enumerate(zip(run.animals, run.manifest.photos)):
        points = animal.in_photo()[:, :2]
        low, high = points.aminmax(dim=0)
        keypoints = [value for point in points[:: len(points) // 20][:20].tolist() for value in (*point, 2)]
        images.append({"id": n, "file_name": record.file})
        notes.append({"image_id": n, "bbox": [*low.tolist(), *(high - low).tolist()], "keypoints": keypoints})
    return json.dumps({"images": images, "annotations": notes})


def verbs_on(source, photo, work):
    """Each one's words for the command line, and its call."""
    run, other = (shutil.copytree(source, work / name) for name in ("run", "other"))
    first = artic3d.open_run(run).animals[0]
    x, y = first.in_photo()[:, :2].median(0).values.tolist()
    keys, out, video = work / "keys.yaml", work / "out", work / "video.mp4"
    keys.write_text(f"keys: [{{time: 0}}, {{time: {59 / 30}, pose: photo}}]")
    (truth := work / "truth.json").write_text(annotations(artic3d.open_run(run)))
    bare = shutil.copytree(source, work / "bare", ignore=shutil.ignore_patterns("glb", "report"))
    (species,) = artic3d.export(run, work, "species")
    return {
        "help": (["--help"], None),
        "export": (["export", run, "--out", out], lambda: artic3d.export(run, out)),
        "export built anew": (["export", bare, "--out", out], lambda: artic3d.export(bare, out)),
        "export obj": (["export", run, "--out", out, "--format", "obj"], lambda: artic3d.export(run, out, "obj")),
        "export npz": (["export", run, "--out", out, "--format", "npz"], lambda: artic3d.export(run, out, "npz")),
        "export 2000 triangles": (
            ["export", run, "--out", out, "--triangles", "2000"],
            lambda: artic3d.export(run, out, triangles=2000),
        ),
        "export species": (
            ["export", run, "--out", out, "--format", "species"],
            lambda: artic3d.export(run, out, "species"),
        ),
        "fit --species": (
            ["fit", photo, "--species", species, "--out", work / "one"],
            lambda: artic3d.fit(photo, work / "another", species=species),
        ),
        "transfer": (
            ["transfer", run, first.id, "all", f"{x},{y}"],
            lambda: artic3d.transfer(run, first.id, None, [(x, y)]),
        ),
        "animate": (
            ["animate", run, "--motion", keys, "--out", video],
            lambda: artic3d.animate(run, None, keys, video),
        ),
        "eval": (["eval", run, "--annotations", truth], lambda: artic3d.evaluate(run, truth)),
        "stability": (["stability", run], lambda: artic3d.stability(run)),
        "export csv": (["export", run, "--out", out, "--format", "csv"], lambda: artic3d.export(run, out, "csv")),
        "correct": (
            ["correct", run, first.id, f"head={x},{y}"],
            lambda: artic3d.correct(other, first.id, joints={"head": (x, y)}),
        ),
        "undo": (["correct", run, first.id, "--undo"], lambda: artic3d.correct(other, first.id, undo=True)),
        "add": (["add", run, photo], lambda: artic3d.add(other, photo)),
    }


def column(source):
    with tempfile.TemporaryDirectory() as folder:
        cells, verbs = {}, verbs_on(source, options.photo, Path(folder))
        for name in options.only.split(",") if options.only else verbs:
            words, call = verbs[name]
            cost, start = measured(*COMMAND, *words), time.perf_counter()
            cells[name] = f"{cost['wall']:.1f}" + (f" / {(call(), time.perf_counter() - start)[1]:.1f}" if call else "")
            print(source, name, cells[name], f"({cost['cpu']} CPU-s)", file=sys.stderr, flush=True)
        return cells


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("runs", type=Path, nargs="+")
parser.add_argument("--only")
options = parser.parse_args()
keep_freed_memory()
columns = {f"{len(artic3d.open_run(run).ids)} photos": column(run) for run in options.runs}
print(cpu_name())
table(["Verb", *columns], ([name, *(c[name] for c in columns.values())] for name in next(iter(columns.values()))))
