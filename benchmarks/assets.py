"""Check the GLBs of runs with outside code, and the skin through the whole walk.

python benchmarks/assets.py RUN...
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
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
    faces, source = run.species.surface.faces.numpy(), run.species.surface.split[0].numpy()
    mesh = trimesh.Trimesh(run.species.vertices, faces, process=False)
    errors, folded, lengths, inside_out, slips = [], [], [], 0, []
    for path, animal in zip(paths, run.animals):
        glb = Glb(path)
        errors.append(photo_pose_error(glb, {"vertices": animal.in_photo().numpy(), "faces": faces}))
        frames = np.zeros((37, len(mesh.vertices), 3))
        frames[:, source] = [glb.skinned("walk_forward", frame) for frame in range(37)]
        for vertices in frames[:-1:3]:
            corners = vertices[faces]
            normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            folded.append((normals[mesh.face_adjacency].prod(1).sum(1) < 0).mean())
            inside_out += (corners[:, 0] * normals).sum() <= 0
            edges = np.linalg.norm(np.diff(vertices[mesh.edges_unique], axis=1)[:, 0], axis=1)
            lengths.append(np.log2(edges / edges.mean()))
        step = np.linalg.norm(frames[-1, 0] - frames[0, 0]) / 36
        for leg in run.skeleton.legs:
            foot = frames[:, animal.rig.foot(leg)]
            down = foot[..., 1].min(1) < 2e-4
            moves = np.diff(foot, axis=0)[np.arange(36), foot[:-1, :, 1].argmin(1)][down[:-1] & down[1:]]
            slips.extend(np.linalg.norm(moves[:, [0, 2]], axis=1) / step)
    by_frame = [
        np.reshape(values, (len(paths), -1)).mean(0).max()
        for values in (folded, (np.abs(lengths - np.median(lengths, 0)) > 1).mean(1))
    ]
    closed = f"{mesh.body_count}{'' if mesh.is_watertight else ', open'}"
    issues = sum(map(len, found.values()))
    return [
        run.folder.name,
        issues,
        f"{max(errors):.4%}",
        closed,
        *(f"{100 * v:.2f}" for v in by_frame),
        inside_out,
        f"{np.mean(slips):.1%}",
    ]


if __name__ == "__main__":
    header = [
        "Run",
        "Validator errors and warnings",
        "Photo pose error",
        "Components",
        "Folded",
        "Stretched",
        "Inside out",
        "Foot slip",
    ]
    table(header, map(check, sys.argv[1:]))
