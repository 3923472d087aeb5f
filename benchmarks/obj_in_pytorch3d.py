"""Load a run's first OBJ and its camera into PyTorch3D, and compare the silhouette with ours.

python benchmarks/obj_in_pytorch3d.py PYTORCH3D_PYTHON RUN
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import artic3d
from artic3d.render.raster import Raster

peer, run = sys.argv[1], artic3d.open_run(sys.argv[2])
animal = run.animals[0]
with tempfile.TemporaryDirectory() as folder:
    (path,) = artic3d.export(run, folder, "obj", photos=[animal.id])
    subprocess.run([peer, Path(__file__).with_name("pytorch3d_peer.py"), "obj", path, f"{folder}/mask.npy"], check=True)
    theirs = np.load(f"{folder}/mask.npy")
ours = Raster.of(animal.in_photo()[None], animal.rig.surface.faces, *theirs.shape).mask()[0].numpy() > 0
print(f"silhouette IoU {(ours & theirs).sum() / (ours | theirs).sum():.4f}")
