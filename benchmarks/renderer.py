"""Silhouette forward plus backward, beside PyTorch3D on the same meshes, in one run.

    python benchmarks/renderer.py PYTORCH3D_PYTHON [PIXELS ...]

PYTORCH3D_PYTHON is the Python of an environment of its own:

    micromamba create -p DIR -c conda-forge python=3.9 "pytorch3d=0.7.4=cpu*"
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import torch
from common import cpu_name, table

from artic3d.geometry.camera import Camera
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.surface import rigid_parts
from artic3d.render.raster import Raster
from artic3d.synthetic.creature import Breed, skeleton_of

REPEATS = 200


def twelve_parts(subdivisions):
    bones = [bone for bone in skeleton_of(Breed(legs=0.9, neck=0.5, girth=1.3)).half if bone.role in ("body", "leg")]
    bones = [bone for bone in bones if "_3" not in bone.name and "_4" not in bone.name] + skeleton_of(
        Breed(neck=0.5)
    ).half[2:4]
    skeleton = Skeleton.from_half(bones)
    surface = rigid_parts(skeleton, subdivisions, subdivisions)
    with torch.no_grad():
        return surface.vertices(Shape(skeleton, 1, subdivisions, torch.Generator())())[0].T, surface.faces


def ours(pixels, faces, size):
    vertices = pixels[None].clone().requires_grad_()
    mask = Raster.of(vertices, faces, size).mask()
    mask.square().mean().backward()
    return mask[0].detach().numpy() > 0


def main(peer, *sizes):
    torch.set_num_threads(1)
    numba.set_num_threads(1)
    rows = []
    for size in map(int, sizes or (256, 512)):
        for subdivisions in (2, 3):
            points, faces = twelve_parts(subdivisions)
            pixels = Camera.framing(points, 1.2, 0.1, (size, size), 0.8).pixels(points)
            mask = ours(pixels, faces, size)
            start = time.process_time()
            for _ in range(REPEATS):
                ours(pixels, faces, size)
            seconds = (time.process_time() - start) / REPEATS
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "mesh.npz")
                np.savez(file, pixels=pixels.numpy(), faces=faces.numpy(), size=size)
                subprocess.run([peer, Path(__file__).with_name("pytorch3d_peer.py"), "time", file], check=True)
                theirs = dict(np.load(file))
            ratio, agreement = theirs["seconds"] / seconds, (theirs["mask"] == mask).mean()
            rows.append(
                [
                    size,
                    len(faces),
                    f"{1000 * seconds:.1f} ms",
                    f"{theirs['seconds']:.1f} s",
                    f"{ratio:,.0f}",
                    f"{agreement:.4%}",
                ]
            )
    print(cpu_name())
    table(["Pixels", "Faces", "Ours", "PyTorch3D", "Ratio", "Hard masks agree"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
