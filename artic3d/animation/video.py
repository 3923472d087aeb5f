"""Rendering a clip."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from artic3d.animation.clip import FPS, Clip
from artic3d.animation.floor import flattened, floor_points, shadow
from artic3d.config import VideoSettings
from artic3d.geometry.camera import Camera
from artic3d.model.rig import Rig
from artic3d.render.portrait import portrait
from artic3d.render.raster import Raster
from artic3d.runtime.devices import one_thread
from artic3d.runtime.workers import threaded_map

SKY, FLOOR = (0.96, 0.965, 0.975), (0.86, 0.865, 0.86)
CONTRAST = 0.035  # of the floor's squares
SHARPNESS = 12  # of their edges: the gain of a sine that is then clipped
STILL_TILE = 0.5  # two squares, in the model's units, where the floor does not move
FLOOR_RADIUS = 1.5  # in the model's units: there the floor has faded into the sky by a factor of e
SHADOW = 0.33  # the share of the light that it takes
FILL = 0.84  # of the picture's side, by the whole motion
FRAMING_STRIDE = 5  # the camera is placed by one vertex in so many


class Stage:
    """A clip before a fixed camera, on a chequered floor that moves at the clip's speed."""

    @one_thread()
    def __init__(self, rig: Rig, clip: Clip, settings: VideoSettings) -> None:
        self.rig, self.clip, self.size = rig, clip, settings.size // 2 * 2
        self.vertices = clip.vertices(rig)[: -1 if clip.loops else None]
        angles = math.radians(settings.azimuth), math.radians(settings.elevation)
        self.camera = Camera.framing(self.vertices[:, ::FRAMING_STRIDE], *angles, (self.size, self.size), FILL)
        self.ground, self.near = floor_points(self.camera, rig.floor, self.size, self.size)
        self.near = self.near * (-(self.ground / FLOOR_RADIUS).square().sum(-1, keepdim=True)).exp()
        # One cycle moves the floor by whole squares, so the loop closes.
        self.tile = clip.speed * float(clip.times[-1]) or STILL_TILE

    def __len__(self) -> int:
        return len(self.vertices)

    def raster(self, frame: int) -> Raster:
        return Raster.of(self.camera.pixels(self.vertices[frame, None]), self.rig.surface.faces, self.size)

    def frames(self, texture: Tensor) -> Iterator[Tensor]:
        """(size, size, 3) from 0 to 1, under an 8-bit texture."""
        (x, z), near = self.ground.permute(2, 0, 1).contiguous(), self.near[..., 0]
        plain = torch.lerp(torch.tensor(SKY), torch.tensor(FLOOR), self.near)
        columns = CONTRAST * near * self._stripes(x)

        def frame(k: int) -> Tensor:
            vertices, surface = self.vertices[k], self.rig.surface
            squares = columns * self._stripes(z + self.clip.speed * k / FPS)
            flat = self.camera.pixels(flattened(vertices[None], self.rig.floor))
            light = 1 - SHADOW * shadow(flat, surface.faces, self.size, self.size)[0]
            background = (plain + squares[..., None]).mul_(light)
            return portrait(self.camera.pixels(vertices), surface.faces, surface.uvs, texture, background)

        return threaded_map(frame, range(len(self)), "Frames")

    def _stripes(self, places: Tensor) -> Tensor:
        return (2 * math.pi / self.tile * places).sin_().mul_(SHARPNESS).clamp_(-1, 1)
