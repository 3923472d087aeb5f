"""Our textures against plain projection, on the demo animal.

python benchmarks/texture.py DEMO_RUN
"""

import sys

import numpy as np
import torch
from common import table
from truth import colour_errors, pictures, with_true_shape

import artic3d
from artic3d.render.shading import sample
from artic3d.synthetic.creature import Breed, build
from artic3d.synthetic.ensemble import shots
from artic3d.texture.atlas import Atlas
from artic3d.texture.paint import Painter
from artic3d.texture.views import view_of


def projected(animal, photo, atlas):
    """Every texel takes the pixel that it lands on, seen or not."""
    return atlas.image(sample(photo.float(), atlas.spread(animal.in_crop(1)[:, :2])))


def background_share(texture, atlas):
    """The giraffe is red before it is green or blue; grass and sky are not."""
    red, green, blue = texture.flatten(0, 1)[atlas.pixels].float().T
    return float((torch.maximum(green, blue) > red + 5).float().mean())


run, rig = artic3d.open_run(sys.argv[1]), build(Breed())
truths = list(shots(rig, Breed(), len(run.ids), seed=0))
photos, rows = [run.photo(n) for n in range(len(truths))], []
for shape, animals in (
    ("fitted", run.animals),
    ("true", [with_true_shape(a, rig, s) for a, s in zip(run.animals, truths)]),
):
    atlas = Atlas(animals[0].rig.surface, 1024)
    painter = Painter(
        animals[0].rig, animals, [view_of(*row) for row in zip(animals, photos, run.observations.masks)], 1024
    )
    methods = {
        "plain projection": [projected(animal, photo, atlas) for animal, photo in zip(animals, photos)],
        "ours": [painter.paint(animal, painter.wardrobe.coats[animal.id]).colours for animal in animals],
    }
    for name, textures in methods.items():
        seen, unseen = np.mean(
            [colour_errors(*pictures(a, t, rig, s)) for a, t, s in zip(animals, textures, truths)], 0
        )
        rows.append(
            [
                shape,
                name,
                f"{seen:.1f}",
                f"{unseen:.1f}",
                f"{np.mean([background_share(t, atlas) for t in textures]):.2%}",
            ]
        )
table(["Shape", "Texture", "Photo's view", "Unseen views", "Texels of grass or sky"], rows)
