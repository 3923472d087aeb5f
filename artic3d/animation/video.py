"""Rendering animals in motion."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from PIL import ImageColor
from scipy import ndimage
from torch import Tensor

from artic3d.animation.cast import Cast
from artic3d.animation.clip import FPS
from artic3d.animation.floor import floor_points, shadow
from artic3d.config import VideoSettings
from artic3d.geometry.camera import Camera
from artic3d.render.portrait import portrait
from artic3d.render.raster import Raster
from artic3d.runtime.devices import one_thread
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.workers import threaded_map

SKY, FLOOR = (0.96, 0.965, 0.975), (0.86, 0.865, 0.86)
CONTRAST = 0.035  # of the floor's squares
SHARPNESS = 12  # of their edges: the gain of a sine that is then clipped
STILL_TILE, LARGEST_TILE = 0.5, 1.2  # two squares, in the model's units: where the floor does not move, and at most
FLOOR_RADIUS = 0.9  # of the scene's length: there the floor has faded into the sky by a factor of e
SHADOW, CONTACT, CONTACT_HEIGHT = 0.3, 0.55, 0.05  # shares of the light that they take; and in the model's units
FILL = 0.84  # of the picture's side, by the whole motion
FRAMING_STRIDE = 5  # the camera is placed by one vertex in so many
LEASH, FOLLOWING = 1.0, 0.4  # the way in the model's units past which the camera follows; and seconds of its smoothing

CHEQUERED, TRANSPARENT = "floor", "transparent"


def backdrop(background: str) -> Tensor:
    """(3,) its colour; or (4,) zeros, for none."""
    if background == TRANSPARENT:
        return torch.zeros(4)
    try:
        return torch.tensor(SKY if background == CHEQUERED else [c / 255 for c in ImageColor.getrgb(background)[:3]])
    except ValueError as error:
        raise Artic3dError(
            f"the background is {CHEQUERED}, {TRANSPARENT}, or a colour such as white or #20c040; not {background!r}"
        ) from error


class Stage:
    """Animals over their shadows. A chequered floor moves at their speed, and the camera keeps up if they go far."""

    @one_thread()
    def __init__(self, cast: Cast, settings: VideoSettings, background: str = CHEQUERED) -> None:
        self.cast, self.size, self.chequered = cast, settings.size // 2 * 2, background == CHEQUERED
        clip, self.backdrop = cast.lead, backdrop(background)
        followed = _followed(clip.shifts[: len(cast.vertices)])
        self.vertices = cast.vertices - followed[:, None]
        self.travel = followed[:, ::2] + F.pad(clip.speed * clip.times[: len(followed), None], (1, 0))
        some = self.vertices[:, ::FRAMING_STRIDE]
        angles = math.radians(settings.azimuth), math.radians(settings.elevation)
        self.camera = Camera.framing(torch.cat([some, self._below(some)]), *angles, (self.size,) * 2, FILL)
        self.ground, near = floor_points(self.camera, cast.floor, self.size, self.size)
        radius = FLOOR_RADIUS * 2 * some[..., ::2].abs().max()
        self.near = near * (-(self.ground / radius).square().sum(-1, keepdim=True)).exp()
        # One cycle moves the floor by whole squares, so the loop closes.
        stride = clip.speed * float(clip.times[-1])
        self.tile = stride / math.ceil(stride / LARGEST_TILE) if stride else STILL_TILE

    def __len__(self) -> int:
        return len(self.vertices)

    def raster(self, frame: int) -> Raster:
        return Raster.of(self.camera.pixels(self.vertices[frame, None]), self.cast.faces, self.size)

    def frames(self) -> Iterator[Tensor]:
        return threaded_map(self.frame, range(len(self)), "Frames")

    def frame(self, k: int) -> Tensor:
        """(size, size, 3) from 0 to 1; or with no background, premultiplied RGBA."""
        vertices, cast, background = self.vertices[k], self.cast, self.backdrop
        if self.chequered:
            stripes = (self.ground + self.travel[k]).mul_(math.tau / self.tile).sin_().mul_(SHARPNESS).clamp_(-1, 1)
            floor = torch.tensor(FLOOR) - background + CONTRAST * stripes[..., :1] * stripes[..., 1:]
            background = torch.addcmul(background, self.near, floor)
        darkness = self._darkness(vertices)
        background = torch.lerp(background, torch.tensor([0.0, 0, 0, 1][: background.shape[-1]]), darkness)
        return portrait(self.camera.pixels(vertices), cast.faces, cast.uvs, cast.texture, background)

    def _darkness(self, vertices: Tensor) -> Tensor:
        """(size, size, 1) under a noon sun. It is deeper round a foot, which would else seem to float."""
        faces, flat = self.cast.faces, self.camera.pixels(self._below(vertices))[None]
        touching = faces[vertices[faces[:, 0], 1] < self.cast.floor + CONTACT_HEIGHT]
        darkness = SHADOW * shadow(flat, faces, self.size, self.size)[0]
        return darkness + CONTACT * shadow(flat, touching, self.size, self.size)[0] if len(touching) else darkness

    def _below(self, points: Tensor) -> Tensor:
        return points.index_fill(-1, torch.tensor(1), self.cast.floor)


def _followed(shifts: Tensor) -> Tensor:
    """(K, 3) by which the camera moves."""
    ways = shifts * torch.tensor([1, 0, 1])
    if (ways - ways[0]).norm(dim=1).max() < LEASH:
        return 0 * ways
    return torch.tensor(ndimage.gaussian_filter1d(ways.numpy(), FOLLOWING * FPS, 0, mode="nearest"))
