"""An animal in its own photo's view, and in novel ones."""

import math

import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from artic3d.fitting.losses.image import silhouette, weighted
from artic3d.geometry.camera import Camera
from artic3d.model.rig import Animal, Rig
from artic3d.model.surface import Surface
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster
from artic3d.render.shading import resized, shrink, textured

SAMPLES, OWN_SIZE = 2, 192  # across a pixel; pixels across the photo's crop
FILL = 0.85  # of a novel view
OPAQUE = 0.99
LIGHT_BLUR = 4  # pixels
FACING = 0.7  # the cosine within which a head points at the camera, or away


def render(surface: Surface, posed: Tensor, colours: Tensor, camera: Camera, size: int) -> tuple[Tensor, Raster]:
    """(size, size, 4) premultiplied RGBA of (V, 3) vertices, under a texture that runs from 0 to 1."""
    raster = Raster.of(SAMPLES * camera.to(posed.device).pixels(posed)[None], surface.faces, SAMPLES * size)
    return shrink(textured(raster, surface.uvs, colours), SAMPLES)[0], raster


def around(animal: Animal, start: float, elevations: list[float], size: int) -> list[Camera]:
    """One camera an elevation, evenly round the animal. `start` turns them all, in steps between them."""
    posed, step = animal.posed(), 2 * math.pi / len(elevations)
    return [Camera.framing(posed, step * (k + start), up, (size, size), FILL) for k, up in enumerate(elevations)]


def view_name(rig: Rig, rotations: Tensor, camera: Camera) -> str:
    """Where the head points says whether a face belongs in the picture, which keeps one off the back of the head."""
    head = max((b for b, bone in enumerate(rig.skeleton.bones) if bone.role == "head"), default=0)
    forward = rig.transforms(rotations[None])[0, head, :, 2]
    towards = -float(F.normalize(forward[[0, 2]], dim=0) @ F.normalize(camera.rotation[2, [0, 2]], dim=0))
    return "front" if towards > FACING else "back" if towards < -FACING else "side"


class OwnView:
    def __init__(self, animal: Animal, seen: Observations, n: int, crop: Tensor, colours: Tensor) -> None:
        """`crop` is the sharp crop of the animal's photo, which is row `n` of the observations.

        The 8-bit `colours` were painted without the photo's broad light, which guidance must not put back.
        """
        self.camera, self.photo = animal.camera.into(animal.crop, OWN_SIZE), resized(crop / 255, OWN_SIZE)
        layers = resized(torch.stack([seen.masks[n], seen.known[n]], 2), SAMPLES * OWN_SIZE).permute(2, 0, 1)
        self.wanted = weighted(layers[None])
        self.inside = (F.avg_pool2d(layers[:1], SAMPLES)[0, ..., None] > OPAQUE).float()
        image = render(animal.rig.surface, animal.posed(), colours / 255, self.camera, OWN_SIZE)[0]
        greys = torch.stack([image[..., :3], self.photo]).mean(3) * self.inside[..., 0] * (image[..., 3] > OPAQUE)
        painted, lit = ndimage.gaussian_filter(greys.numpy(), (0, LIGHT_BLUR, LIGHT_BLUR)) + 1e-4
        self.photo = self.photo * torch.tensor(painted / lit)[..., None]

    def errors(self, surface: Surface, posed: Tensor, colours: Tensor) -> tuple[Tensor, Tensor]:
        """The silhouette's loss, and the mean squared error of the colours."""
        image, raster = render(surface, posed, colours, self.camera, OWN_SIZE)
        photo, wanted, inside = (values.to(posed.device) for values in (self.photo, self.wanted, self.inside))
        both = inside * (image[..., 3:].detach() > OPAQUE)
        return silhouette(raster, wanted).sum(), (both * (image[..., :3] - photo).square()).sum() / (3 * both.sum() + 1)
