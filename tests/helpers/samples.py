"""A small picture, and the EXIF data of a camera that tells too much."""

import numpy as np
from hypothesis import settings
from PIL import Image

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
y, x = np.mgrid[:60, :90]
PICTURE = Image.fromarray(np.stack([2.5 * x, 4 * y, 255 - x - 2 * y], 2).astype(np.uint8))


def tagged(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    exif.get_ifd(0x8825)[2] = (48.0, 51.0, 30.0)
    exif[271] = "SecretCamera"
    return exif.tobytes()
