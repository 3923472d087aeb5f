"""A mesh in the frame of its photo, and points that ride on it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import scipy  # it loads each part on first use, and `transfer` mostly needs none
import torch
from torch import Tensor

from artic3d.model.rig import Animal
from artic3d.render.raster import Raster
from artic3d.runtime.errors import Artic3dError, first_line

LARGEST_RENDER = 2048  # pixels a side
TOLERANCE_PIXELS = 1.5  # how far behind the surface a visible point may lie
TOLERANCE_SHARE = 0.01  # and this share of the mesh's size further


@dataclass(frozen=True)
class Riders:
    """K points of a surface, which can be found again on any mesh with the same vertex order."""

    corners: Tensor  # (K, 3)
    weights: Tensor  # (K, 3)

    def on(self, vertices: Tensor) -> Tensor:
        """(..., K, 3) from (..., V, 3)."""
        return (vertices[..., self.corners, :] * self.weights[..., None]).sum(-2)


@dataclass(frozen=True)
class PhotoMesh:
    vertices: Tensor  # (V, 3): x and y in pixels of the upright photo, and depth
    faces: Tensor
    size: tuple[int, int]  # the photo's width and height

    @staticmethod
    def of(animal: Animal) -> PhotoMesh:
        return PhotoMesh(animal.in_photo(), animal.rig.surface.faces, (animal.crop.width, animal.crop.height))

    @staticmethod
    def read(path: Path, size: tuple[int, int]) -> PhotoMesh:
        try:
            with np.load(path) as arrays:
                vertices, faces = arrays["vertices"].astype(np.float32), arrays["faces"].astype(np.int64)
        except (OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
            cause = first_line(error)
            raise Artic3dError(f"{path} must be an npz file with `vertices` and `faces`: {cause}") from error
        in_threes = vertices.shape[1:] == faces.shape[1:] == (3,)
        if not (in_threes and faces.size and faces.min() >= 0 and faces.max() < len(vertices)):
            raise Artic3dError(f"{path}: vertices must be (V, 3), and faces (F, 3) indices into them")
        if not np.isfinite(vertices).all():
            raise Artic3dError(f"{path}: some vertices are not finite")
        return PhotoMesh(torch.tensor(vertices), torch.tensor(faces), size)

    @property
    def zoom(self) -> float:
        return min(1, LARGEST_RENDER / max(self.size))

    @cached_property
    def raster(self) -> Raster:
        """Of both sides of each face, since other methods may wind them either way."""
        width, height = (round(side * self.zoom) for side in self.size)
        return Raster.of(self.vertices[None] * self.zoom, torch.cat([self.faces, self.faces.flip(1)]), height, width)

    @cached_property
    def mask(self) -> np.ndarray:
        return self.raster.fragments.face[0].numpy() >= 0

    def visible(self, points: Tensor) -> Tensor:
        """(K,) whether these (K, 3) points of the surface are in the photo and in front."""
        tolerance = TOLERANCE_PIXELS + TOLERANCE_SHARE * self.zoom * float(np.ptp(self.vertices.numpy(), axis=0).max())
        return self.raster.visible(points[None] * self.zoom, tolerance)[0]

    def under(self, points: np.ndarray) -> Riders:
        """The surface at the covered pixels nearest to (K, 2) points."""
        places = points * self.zoom
        cells = np.floor(places).astype(int).clip(0, np.array(self.mask.shape[::-1]) - 1)
        beside = ~self.mask[cells[:, 1], cells[:, 0]]
        if beside.any():
            rim = np.argwhere(self.mask & ~scipy.ndimage.minimum_filter(self.mask, 3, mode="constant"))[:, ::-1]
            cells[beside] = rim[scipy.spatial.KDTree(rim + 0.5).query(places[beside])[1]]
        x, y = torch.tensor(cells).T
        face, weights = self.raster.barycentric(torch.zeros_like(x), y, x)
        return Riders(self.raster.faces[face], weights)

    def exactly_under(self, points: np.ndarray) -> Riders:
        """As `under`, but on each point's own line of sight: at an edge, its pixel's centre may show another part."""
        riders = self.under(points)
        for n, point in enumerate(torch.tensor(points)):
            if hit := self._first_hit(point):
                riders.corners[n], riders.weights[n] = hit.corners[0], hit.weights[0]
        return riders

    def exactly_visible(self, points: Tensor) -> Tensor:
        """As `visible`; and so is a point that nothing hides on its own line of sight, whatever its pixel shows."""
        shown, inside = self.visible(points), ((points[:, :2] >= 0) & (points[:, :2] < torch.tensor(self.size))).all(1)
        for n in (inside & ~shown).nonzero()[:, 0]:
            hit = self._first_hit(points[n, :2])
            shown[n] = not hit or hit.on(self.vertices)[0, 2] > points[n, 2] - TOLERANCE_PIXELS
        return shown

    def _first_hit(self, point: Tensor) -> Riders | None:
        """Of the line of sight through a (2,) place in the photo."""
        corners = self.vertices[self.faces].double()
        a, b = (corners[..., :2].roll(steps, 1) - point for steps in (-1, 1))
        areas = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
        weights = areas / areas.sum(1, keepdim=True)
        if not len(faces := (weights >= 0).all(1).nonzero()[:, 0]):
            return None
        face = faces[(weights[faces] * corners[faces, :, 2]).sum(1).argmin(0, keepdim=True)]
        return Riders(self.faces[face], weights[face].float())

    def nearest_vertices(self, points: np.ndarray) -> Riders:
        """The papers' way: the nearest corner of any face that is seen."""
        seen = self.raster.faces[self.raster.fragments.face[0, self.mask].unique().long()].unique()
        nearest = seen[scipy.spatial.KDTree(self.vertices[seen, :2]).query(points)[1]]
        return Riders(nearest[:, None].expand(-1, 3), torch.full((len(points), 3), 1 / 3))
