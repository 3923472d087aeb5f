"""Square crops around an animal."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from artic3d.geometry.boxes import Box


@dataclass(frozen=True)
class Crop:
    """A square in pixels of the upright photo. It may reach past the photo's edges."""

    left: float
    top: float
    side: float
    width: int  # of the photo
    height: int
    window: Box | None = None  # the picture inside a transparent margin, whose edges count as the photo's

    @staticmethod
    def around(box: Box, size: tuple[int, int], margin: float, window: Box | None = None) -> Crop:
        left, top, right, bottom = box
        side = margin * max(right - left, bottom - top)
        return Crop((left + right - side) / 2, (top + bottom - side) / 2, side, *size, window)

    def cut(self, image: Image.Image, pixels: int) -> np.ndarray:
        """Resample the photo, which may have been decoded smaller. Past its edges, the last pixel repeats."""
        x, y, end_x, end_y = window = self.window or (0, 0, self.width, self.height)
        image, (left, top, right, bottom) = cropped(image, self.window, self.width), self.cells(window, pixels)
        corners = np.array([left, top, right, bottom]) * self.side / pixels + (self.left - x, self.top - y) * 2
        source = (corners / ((end_x - x, end_y - y) * 2)).clip(0, 1) * (image.size * 2)
        inside = np.asarray(image.resize((right - left, bottom - top), Image.Resampling.BICUBIC, tuple(source)))
        padding = [(top, pixels - bottom), (left, pixels - right)] + [(0, 0)] * (inside.ndim - 2)
        return np.pad(inside, padding, mode="edge")

    def regrid(self, values: Tensor, other: Crop, size: int, padding: str = "border") -> Tensor:
        """(size, size, C) over another crop of the same photo, from (H, W, C) values over this one."""
        scale = other.side / self.side
        x, y = (2 * shift / self.side + scale - 1 for shift in (other.left - self.left, other.top - self.top))
        grid = F.affine_grid(torch.tensor([[[scale, 0, x], [0, scale, y]]]), [1, 1, size, size], align_corners=False)
        channels = values.float().permute(2, 0, 1)[None]
        return F.grid_sample(channels, grid, padding_mode=padding, align_corners=False)[0].permute(1, 2, 0)

    def place[T: (float, np.ndarray)](self, x: T, y: T) -> tuple[T, T]:
        """A point of the photo, from -1 to 1 across the crop."""
        return 2 * (x - self.left) / self.side - 1, 2 * (y - self.top) / self.side - 1

    def cells(self, box: Box, pixels: int) -> tuple[int, int, int, int]:
        """The box's left, top, right and bottom on a grid of this many cells a side."""
        corners = (np.array(box) - (self.left, self.top) * 2) * pixels / self.side
        left, top, right, bottom = corners.round().clip(0, pixels).astype(int).tolist()
        return left, top, right, bottom

    def covered(self, box: Box, pixels: int) -> np.ndarray:
        """The cells of the grid that lie in the box."""
        left, top, right, bottom = self.cells(box, pixels)
        inside = np.zeros((pixels, pixels), bool)
        inside[top:bottom, left:right] = True
        return inside

    def box_of(self, mask: np.ndarray) -> Box:
        """In pixels of the photo, of a mask over this crop."""
        left, top, right, bottom = box_of(mask, (self.side, self.side))
        return left + self.left, top + self.top, right + self.left, bottom + self.top

    def known(self, pixels: int) -> np.ndarray:
        """The cells of the grid that the photo shows."""
        return self.covered(self.window or (0, 0, self.width, self.height), pixels)


def cropped(image: Image.Image, window: Box | None, width: int) -> Image.Image:
    """The window of a photo of this width, which may have been decoded smaller."""
    return image.crop(tuple(np.multiply(window, image.width / width).tolist())) if window else image


def box_of(mask: np.ndarray, size: tuple[float, float]) -> Box:
    """The box of a mask that spans an image of this width and height."""
    columns, rows = (np.flatnonzero(mask.any(axis)).tolist() for axis in (0, 1))
    x, y = size[0] / mask.shape[1], size[1] / mask.shape[0]
    return columns[0] * x, rows[0] * y, (columns[-1] + 1) * x, (rows[-1] + 1) * y
