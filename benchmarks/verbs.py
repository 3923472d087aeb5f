"""Every verb but `fit`, through the command line and through the API, in wall seconds on an idle machine.

    python benchmarks/verbs.py RUN NEW_PHOTO [VERB ...]

The command line's times include starting Python. The API's are for a process that has imported the verb already.
`eval` gets 20 keypoints a photo, taken from the run's own meshes.
"""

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


def annotations(run):
    images, notes = [], []
    for n, (animal, record) in enumerate(zip(run.animals, run.manifest.photos)):
        points = animal.in_photo()[:, :2]
        low, high = points.aminmax(dim=0)
        keypoints = [value for point in points[:: len(points) // 20][:20].tolist() for value in (*point, 2)]
        images.append({"id": n, "file_name": record.file})
        notes.append({"image_id": n, "bbox": [*low.tolist(), *(high - low).tolist()], "keypoints": keypoints})
    return json.dumps({"images": images, "annotations": notes})


source, photo = map(Path, sys.argv[1:3])
with tempfile.TemporaryDirectory() as folder:
    work = Path(folder)
    run, other = (shutil.copytree(source, work / name) for name in ("run", "other"))
    first = artic3d.open_run(run).animals[0]
    x, y = first.in_photo()[:, :2].median(0).values.tolist()
    keys, out, video = work / "keys.yaml", work / "out", work / "video.mp4"
    keys.write_text(f"keys: [{{time: 0}}, {{time: {59 / 30}, pose: photo}}]")
    (truth := work / "truth.json").write_text(annotations(artic3d.open_run(run)))
    bare = shutil.copytree(source, work / "bare", ignore=shutil.ignore_patterns("glb", "report"))
    verbs = {
        "help": (["--help"], None),
        "export": (["export", run, "--out", out], lambda: artic3d.export(run, out)),
        "export, built anew": (["export", bare, "--out", out], lambda: artic3d.export(bare, out)),
        "export obj": (["export", run, "--out", out, "--format", "obj"], lambda: artic3d.export(run, out, "obj")),
        "export npz": (["export", run, "--out", out, "--format", "npz"], lambda: artic3d.export(run, out, "npz")),
        "export 2,000 triangles": (
            ["export", run, "--out", out, "--triangles", "2000"],
            lambda: artic3d.export(run, out, triangles=2000),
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

    def row(name):
        words, call = verbs[name]
        wall, start = measured(*COMMAND, *words)["wall"], time.perf_counter()
        return name, wall, call and (call(), round(time.perf_counter() - start, 2))[1]

    print(f"{cpu_name()}; {len(artic3d.open_run(run).ids)} photos")
    table(["Verb", "Command line", "API"], map(row, sys.argv[3:] or verbs))
