"""The README's picture, from a demo run.

python benchmarks/front_page.py DEMO_RUN docs/demo.jpg
"""

import sys
from pathlib import Path

import torch
from PIL import Image

import artic3d
from artic3d.animation.cast import Cast, Part
from artic3d.animation.gaits import walk
from artic3d.animation.performer import Performer
from artic3d.animation.video import Stage
from artic3d.config import VideoSettings
from artic3d.render.portrait import tinted
from artic3d.render.shading import over
from artic3d.report import pictures

SIZE = 400
run = artic3d.open_run(sys.argv[1])
n = run.showpiece
animal, texture = run.animals[n], run.texture(n).colours
photo = torch.nn.functional.interpolate(run.photo(n).permute(2, 0, 1)[None] / 255, SIZE, mode="area")[0].permute(
    1, 2, 0
)
colours = animal.rig.surface.weight_table.T @ pictures.bone_colours(run.skeleton)
tiles = [photo, over(tinted(animal.in_crop(SIZE), animal.rig.surface.faces, colours, SIZE), 0.5 + photo / 2)]
cast = Cast.of([Part(animal.rig, walk(Performer.of(animal.rig, animal.rotations, run.animals)), texture)])
tiles += [Stage(cast, VideoSettings(size=SIZE, azimuth=azimuth, elevation=10)).frame(0) for azimuth in (50, -115)]
Image.fromarray(pictures.sheet(tiles).numpy()).save(Path(sys.argv[2]), quality=90)
