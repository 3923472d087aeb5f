"""The anatomy probe's accuracy on generated creatures that it was not trained on, and on renders of artists' models.

    python benchmarks/probe.py CREATURES [ENSEMBLE ...]

An ENSEMBLE is a folder with `photos/`, and with true `meshes/` in the frame of the npz export.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from common import table

from artic3d.config import load_settings
from artic3d.geometry.mesh import vertex_normals
from artic3d.inputs.folders import find_photos
from artic3d.perception.dino import Dino
from artic3d.perception.observe import observe
from artic3d.render.raster import Raster
from artic3d.synthetic.probe_scores import degrees, held_out_scores


def normal_errors(folder):
    """Mean degrees: of all the animal's pixels, of the more confident half, and of normals that all face the camera."""
    seen, _ = observe(find_photos(folder / "photos"), load_settings().perception)
    size, rows = seen.masks.shape[-1], []
    for n, (id, crop) in enumerate(zip(seen.ids, seen.crops)):
        true = np.load(folder / "meshes" / f"{id}.npz")
        faces = torch.tensor(true["faces"]).long()
        vertices = (torch.tensor(true["vertices"]).float() - torch.tensor([crop.left, crop.top, 0])) * size / crop.side
        raster = Raster.of(vertices[None], faces, size)
        shown = seen.masks[n] & raster.mask()[0].bool()
        theirs = raster.colours(vertex_normals(vertices, faces)[None])[0][shown]
        maps = torch.cat([seen.readings.normals[n], seen.readings.confidence[n]], 2).float().permute(2, 0, 1)
        ours = F.interpolate(maps[None], size, mode="bilinear")[0].permute(1, 2, 0)[shown]
        errors, flat = degrees(ours[:, :3], theirs), degrees(torch.tensor([[0.0, 0, -1]]), theirs)
        rows.append([errors.mean(), errors[ours[:, 3] >= ours[:, 3].median()].mean(), flat.mean()])
    return folder.name, *np.mean(rows, 0, float).round(1)


if __name__ == "__main__":
    scores = held_out_scores(Dino(load_settings().features.model, "auto"), int(sys.argv[1]))
    table(["Held-out creatures", "Score"], ((name, f"{value:.3g}") for name, value in scores.items()))
    table(
        ["Set", "Normals, degrees", "The surer half", "All facing the camera"],
        map(normal_errors, map(Path, sys.argv[2:])),
    )
