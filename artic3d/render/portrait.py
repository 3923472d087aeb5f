"""Lit, smooth-edged pictures of one mesh, in one pass. `portrait` is the Numba twin of `shrink(textured(...))`."""

import numpy as np
import torch
from numpy import float32 as f32
from numpy import ndarray
from torch import Tensor

from artic3d.render.raster import Raster
from artic3d.render.shading import USUAL_BRIGHTNESS, brightness
from artic3d.render.zbuffer import corner_weights
from artic3d.runtime.compiled import arrays, inlined, serial

SAMPLES = 2  # across a pixel
RELIEF = 0.55  # how much of our light is added to the texture's own


def portrait(pixels: Tensor, faces: Tensor, uvs: Tensor, texture: Tensor, background: Tensor) -> Tensor:
    """(H, W, 3) from 0 to 1: (V, 3) pixels under an 8-bit (S, S, 3) texture, before an (H, W, 3) background.

    Before premultiplied RGBA, it is that too.
    """
    height, width, _ = background.shape
    raster = Raster.of(SAMPLES * pixels[None], faces, SAMPLES * height, SAMPLES * width)
    gains = (1 + RELIEF * (brightness(raster)[0, :, 0] - USUAL_BRIGHTNESS)) / 255
    image = background.clone(memory_format=torch.contiguous_format)
    _lay_over(*arrays(raster.fragments.face[0], raster.vertices[0].T, faces, uvs, gains, texture, image))
    return image


@serial
def _lay_over(
    face: ndarray, pixels: ndarray, faces: ndarray, uvs: ndarray, gains: ndarray, texture: ndarray, image: ndarray
) -> None:
    size, share = len(texture), f32(1 / SAMPLES**2)
    for row in range(len(image)):
        for column in range(image.shape[1]):
            red = green = blue = covered = f32(0)
            for sample in range(SAMPLES**2):
                y, x = np.uint32(SAMPLES * row + sample // SAMPLES), np.uint32(SAMPLES * column + sample % SAMPLES)
                if face[y, x] < 0:
                    continue
                f, px, py = np.uint32(face[y, x]), f32(x) + f32(0.5), f32(y) + f32(0.5)
                a, b, c = np.uint32(faces[f, 0]), np.uint32(faces[f, 1]), np.uint32(faces[f, 2])
                wa, wb, wc = corner_weights(pixels, a, b, c, px, py)
                gain = wa * gains[a] + wb * gains[b] + wc * gains[c]
                left, u = texel_before(wa * uvs[f, 0, 0] + wb * uvs[f, 1, 0] + wc * uvs[f, 2, 0], size)
                top, v = texel_before(wa * uvs[f, 0, 1] + wb * uvs[f, 1, 1] + wc * uvs[f, 2, 1], size)
                red += min(gain * between_texels(texture, top, left, 0, u, v), f32(1))
                green += min(gain * between_texels(texture, top, left, 1, u, v), f32(1))
                blue += min(gain * between_texels(texture, top, left, 2, u, v), f32(1))
                covered += f32(1)
            if covered:
                totals = red, green, blue, covered
                for k in range(image.shape[2]):
                    image[row, column, k] += share * (totals[k] - covered * image[row, column, k])


def tinted(pixels: Tensor, faces: Tensor, colours: Tensor, size: int) -> Tensor:
    """(size, size, 4) premultiplied RGBA of (V, 3) pixels with (V, 3) colours, lit."""
    raster, image = Raster.of(SAMPLES * pixels[None], faces, SAMPLES * size), torch.zeros(size, size, 4)
    _tint(*arrays(raster.fragments.face[0], raster.vertices[0].T, faces, colours * brightness(raster)[0], image))
    return image / SAMPLES**2


@serial
def _tint(face: ndarray, pixels: ndarray, faces: ndarray, colours: ndarray, sums: ndarray) -> None:
    for y in range(len(face)):
        for x in range(face.shape[1]):
            if face[y, x] >= 0:
                a, b, c = faces[face[y, x], 0], faces[face[y, x], 1], faces[face[y, x], 2]
                wa, wb, wc = corner_weights(pixels, a, b, c, f32(x + 0.5), f32(y + 0.5))
                for k in range(3):
                    colour = wa * colours[a, k] + wb * colours[b, k] + wc * colours[c, k]
                    sums[y // SAMPLES, x // SAMPLES, k] += min(max(colour, 0), 1)
                sums[y // SAMPLES, x // SAMPLES, 3] += 1


@inlined
def between_texels(texture: ndarray, top: int, left: int, k: int, u: f32, v: f32) -> f32:
    bottom, right = np.uint32(top + 1), np.uint32(left + 1)
    a, b, c, d = texture[top, left, k], texture[top, right, k], texture[bottom, left, k], texture[bottom, right, k]
    upper, lower = f32(a) + u * (f32(b) - f32(a)), f32(c) + u * (f32(d) - f32(c))
    return upper + v * (lower - upper)


@inlined
def texel_before(coordinate: f32, size: int) -> tuple[np.uint32, f32]:
    """The texel before a coordinate, and the share of the one after."""
    place = coordinate * f32(size) - f32(0.5)
    place = min(place, f32(size - 1)) if place > 0 else f32(0)
    before = np.uint32(min(int(place), size - 2))
    return before, place - f32(before)
