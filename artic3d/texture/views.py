"""What one photo can give to a texture: where each vertex finds its colour, and how far to trust it."""

from dataclasses import dataclass

import torch
from scipy import ndimage
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.rig import Animal, Rig
from artic3d.model.surface import Surface
from artic3d.render.raster import Raster
from artic3d.render.shading import resized, sample
from artic3d.texture.cleaning import logarithm, without_background

SEEN = 0.15, 0.45  # the cosines of `View.trust`, for the animal's own photo


@dataclass(frozen=True)
class View:
    image: Tensor  # (S, S, 3) uint8, with the animal's colours carried out over the background
    places: Tensor  # (V, 2) in the image, from 0 to 1
    normals: Tensor  # (V, 3) in the camera's axes
    clear: Tensor  # (V,) from 0 to 1: on the animal, and behind nothing
    colours: Tensor  # (V, 3) logarithms, a little blurred
    grain: Tensor  # (V, 1) the light and dark of the coat's own pattern

    def trust(self, cosines: tuple[float, float] = SEEN) -> Tensor:
        """(V,). It rises between these cosines of the angle at which the surface is seen."""
        return self.clear * smoothstep(-self.normals[:, 2], *cosines)


def on_face(rig: Rig) -> Tensor:
    """(V,) from 0 to 1. A coat's pattern may be repeated freely; eyes may not."""
    return rig.surface.weight_table[rig.skeleton.face].sum(0)


SIZE, COLOUR_SIZE = 384, 96  # of the render that decides what is seen; and of the image that colours are read from
OFF_MASK = 0.002, 0.012  # in crops: the distances from the mask between which trust fades


def view_of(animal: Animal, photo: Tensor, mask: Tensor) -> View:
    surface, vertices = animal.rig.surface, animal.in_crop(SIZE)
    image, outside = without_background(photo, mask)
    places, normals = vertices[:, :2] / SIZE, vertex_normals(vertices, surface.faces)
    on_animal = 1 - smoothstep(sample(outside[..., None], places)[:, 0], *OFF_MASK)
    clear = _unoccluded(surface, vertices, -normals[:, 2]) * on_animal * ((places - 0.5).abs() < 0.5).all(1)
    colours = sample(resized(logarithm(image), COLOUR_SIZE), places)
    grain = sample(grain_of(image, float(animal.camera.scale / animal.crop.side), GRAIN_SIZE), places)
    return View(image, places, normals, clear, colours, grain.mean(1, keepdim=True))


GRAIN, GRAIN_SIZE = 0.04, 192  # a blur in the model's units, which takes out shadows but not stripes; and pixels


def grain_of(image: Tensor, scale: float, size: int) -> Tensor:
    """(size, size, 3) logarithms of an image that has `scale` sides to the model's unit, less their blur."""
    logarithms, sigma = logarithm(image), GRAIN * scale * COLOUR_SIZE
    blurred = torch.tensor(ndimage.gaussian_filter(resized(logarithms, COLOUR_SIZE).numpy(), (sigma, sigma, 0)))
    return resized(logarithms, size) - resized(blurred, size)


DEPTH_TOLERANCE = 3.0  # in pixels
GRAZING = 0.22  # a cosine, below which the depth test fails for no occluder
FULL_SHADOW = 0.4  # a vertex with this share of its neighbours hidden counts as hidden itself


def _unoccluded(surface: Surface, vertices: Tensor, facing: Tensor) -> Tensor:
    """(V,). A small error in the fit puts an occluder's colour on what lies just behind it, so shadows are widened."""
    raster = Raster.of(vertices[None], surface.faces, SIZE)
    hidden = (~raster.visible(vertices[None], DEPTH_TOLERANCE)[0] & (facing > GRAZING)).float()[:, None]
    return 1 - smoothstep(torch.maximum(hidden, surface.neighbour_mean(hidden))[:, 0], 0.0, FULL_SHADOW)
