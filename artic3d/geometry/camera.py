"""The pinhole camera. Its axes are x right, y down and z away."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.crops import Crop
from artic3d.geometry.rotations import as_angles, from_angles
from artic3d.runtime.devices import constant

USUAL_PERSPECTIVE = 0.14  # 1 / the camera's distance, for an animal about 2 long
NEAREST = 0.1  # of the camera's distance: a point that is nearer, or behind it, is projected as if it lay there


def look(angles: Tensor) -> Tensor:
    """(..., 3, 3) camera from model, for azimuth, elevation and roll. At azimuth 0 the animal faces the camera."""
    turn = from_angles(angles, (1, 0, 2))
    return turn * constant((1, -1, -1), turn)[:, None]


def project(points: Tensor, perspective: Tensor, scale: Tensor, centre: Tensor) -> Tensor:
    """From (..., 3, V) in the camera's axes, about the model's origin. Depth is divided too, so planes stay planes."""
    nearness = (1 + perspective[..., None, None] * points[..., 2:, :]).clamp_min(NEAREST)
    return torch.addcmul(F.pad(centre, (0, 1))[..., None], points, scale[..., None, None] / nearness)


@dataclass(frozen=True)
class Camera:
    """It looks at the model's origin."""

    rotation: Tensor  # (3, 3) camera from model
    perspective: Tensor  # () 1 / its distance
    scale: Tensor  # () pixels a unit, at that distance
    centre: Tensor  # (2,) the principal point, in pixels

    def to(self, device: torch.device) -> Camera:
        return Camera(*(value.to(device) for value in vars(self).values()))

    def pixels(self, points: Tensor) -> Tensor:
        """(..., V, 3) for the renderer, from (..., V, 3) in the model's frame."""
        return project(self.rotation @ points.mT, self.perspective, self.scale, self.centre).mT

    def matrix(self) -> Tensor:
        """(3, 4) from the model's frame to homogeneous pixels."""
        intrinsics = torch.eye(3)
        intrinsics[:2, :2] *= self.scale / self.perspective
        intrinsics[:2, 2] = self.centre
        return intrinsics @ torch.column_stack([self.rotation, torch.tensor([0, 0, 1 / self.perspective])])

    def angles(self) -> Tensor:
        """Azimuth, elevation and roll, as `look` takes them."""
        return as_angles(self.rotation[None] * torch.tensor([1, -1, -1])[:, None], "yxz")[0]

    def with_depth(self, points: Tensor) -> Tensor:
        """As `pixels`, but with true depth, in pixels at the animal's own distance."""
        return torch.cat([self.pixels(points)[..., :2], (points @ self.rotation[2])[..., None] * self.scale], -1)

    def into(self, crop: Crop, size: int) -> Camera:
        """A photo's camera, for a crop of that photo at this size."""
        zoom = size / crop.side
        return replace(self, scale=self.scale * zoom, centre=(self.centre - torch.tensor([crop.left, crop.top])) * zoom)

    @staticmethod
    def framing(points: Tensor, azimuth: float, elevation: float, size: tuple[int, int], fill: float = 0.88) -> Camera:
        """A camera that shows all of these (..., 3) points, in a picture of this width and height."""
        rotation = look(torch.tensor([azimuth, elevation, 0]))
        camera = Camera(rotation, torch.tensor(USUAL_PERSPECTIVE), torch.ones(()), torch.zeros(2))
        low, high = camera.pixels(points.reshape(-1, 3))[:, :2].aminmax(dim=0)
        scale = fill * (torch.tensor(size) / (high - low)).min()
        return replace(camera, scale=scale, centre=(torch.tensor(size) - scale * (low + high)) / 2)
