"""Check the GLBs of runs with outside code.

python benchmarks/assets.py RUN...
"""

import json
import subprocess
import sys
from pathlib import Path

import trimesh
from common import table

import artic3d

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS / "helpers"))
from glb_reader import Glb, photo_pose_error  # noqa: E402


def check(folder):
    run = artic3d.open_run(folder)
    paths = [run.folder / "glb" / f"{id}.glb" for id in run.ids]
    found = json.loads(
        subprocess.check_output(["node", TESTS / "validator" / "validate.js", *paths, *run.folder.glob("*.glb")])
    )
    faces = run.species.surface.faces.numpy()
    mesh = trimesh.Trimesh(run.species.vertices, faces, process=False)
    error = max(
        photo_pose_error(Glb(path), {"vertices": animal.in_photo().numpy(), "faces": faces})
        for path, animal in zip(paths, run.animals)
    )
    sizes = [f"{max(path.stat().st_size for path in files) / 1e6:.1f}" for files in (paths, run.folder.glob("*.glb"))]
    closed = f"{mesh.body_count}{'' if mesh.is_watertight else ', open'}"
    return [run.title, sum(map(len, found.values())), f"{error:.4%}", closed, *sizes]


if __name__ == "__main__":
    header = ["Run", "Validator errors and warnings", "Photo pose error", "Components", "Animal, MB", "Species, MB"]
    table(header, map(check, sys.argv[1:]))
