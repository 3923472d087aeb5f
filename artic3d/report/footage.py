"""A video of a sequence's fit, beside its footage."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from artic3d.animation.clip import FPS
from artic3d.animation.encoding import encoded
from artic3d.data.images import read_rgb
from artic3d.data.photos import Photo
from artic3d.geometry.crops import Crop
from artic3d.render.portrait import portrait
from artic3d.report.pictures import PAPER
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.workers import threaded_map
from artic3d.store import layout
from artic3d.store.sequence import Sequence

LONGEST_SIDE = 640  # of each half
FADED = 0.75  # the footage behind the model


def beside_the_footage(run: Sequence, frames: list[Photo], times: list[float]) -> bytes:
    """An MP4 at an even rate, in which each frame stays for as long as it does in the footage."""
    crop, coat, animals = run.animals[0].crop, run.texture(0).colours, {animal.id: animal for animal in run.animals}
    zoom = min(LONGEST_SIDE / max(crop.width, crop.height), 1)
    width, height = (round(zoom * side / 2) * 2 for side in (crop.width, crop.height))

    def picture(frame: Photo) -> Tensor:
        image = caught(Artic3dError, partial(read_rgb, frame.path), [1 / zoom])
        if isinstance(image, Artic3dError):
            return torch.full((height, 2 * width, 3), PAPER)
        footage = torch.tensor(np.asarray(image.resize((width, height)))) / 255
        fit = footage + FADED * (PAPER - footage)
        if animal := animals.get(frame.id):
            pixels = animal.camera.into(Crop(0, 0, crop.width, crop.width, crop.height), width).pixels(animal.posed())
            fit = portrait(pixels, animal.rig.surface.faces, animal.rig.surface.uvs, coat, fit)
        return torch.cat([footage, fit], 1)

    counts = np.diff(np.round(np.subtract(times, times[0]) * FPS), append=np.round((times[-1] - times[0]) * FPS) + 1)
    pictures = threaded_map(picture, [frame for frame, count in zip(frames, counts) if count], "Video")
    repeated = (image for image, count in zip(pictures, counts[counts > 0]) for _ in range(int(count)))
    return encoded(repeated, 2 * width, height, run.folder / layout.FOOTAGE)
