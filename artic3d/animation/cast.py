"""One animal or several in one scene, as one mesh under one texture."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from artic3d.animation.clip import FPS, Clip
from artic3d.model.rig import Rig

ABREAST = 3  # at most, in one rank
ROOM = 1.9, 1.15  # between two, in their widths and lengths
STAGGER = 0.45  # of a length, by which each is ahead of the one on its right
OUT_OF_STEP = 0.382  # of a loop, from each to the next: no two come out alike


class Part(NamedTuple):
    rig: Rig
    clip: Clip
    texture: Tensor  # (S, S, 3) uint8


@dataclass(frozen=True)
class Cast:
    lead: Clip  # the first animal's, or the longest
    floor: float
    vertices: Tensor  # (K, V, 3), without a loop's last frame
    faces: Tensor
    uvs: Tensor
    texture: Tensor

    @staticmethod
    def of(parts: list[Part]) -> Cast:
        """They are of one run. Loops are played in the time of the first; another clip holds its last pose."""
        clips, floor = [part.clip.evenly() for part in parts], parts[0].rig.floor
        if loops := all(clip.loops for clip in clips):
            seconds = float(clips[0].times[-1])
            clips[1:] = [replace(c, stamps=torch.linspace(0, seconds, len(c.shifts))).evenly() for c in clips[1:]]
        lead = replace(max(clips, key=lambda clip: len(clip.shifts)), loops=loops)
        frames, tracks = torch.arange(round(float(lead.times[-1]) * FPS) + (not loops)), []
        for n, (part, clip) in enumerate(zip(parts, clips)):
            rows = (
                frames.roll(round(n * OUT_OF_STEP * len(frames))) if loops else frames.clamp_max(len(clip.shifts) - 1)
            )
            tracks.append(clip.vertices(part.rig)[rows] + torch.tensor([0, floor - part.rig.floor, 0]))

        width, _, length = torch.stack([(track.amax(1) - track.amin(1)).amax(0) for track in tracks]).amax(0).tolist()
        ranks, files = (torch.tensor(values) for values in zip(*(divmod(n, ABREAST) for n in range(len(parts)))))
        across = min(ROOM[0] * width, width + length / 3)
        places = torch.stack([across * files, 0.0 * files, -length * (ROOM[1] * ranks - STAGGER * files)], 1)
        vertices = torch.cat([track + place for track, place in zip(tracks, places - places.mean(0))], 1)
        firsts = accumulate((len(part.rig.vertices) for part in parts), initial=0)
        faces = torch.cat([part.rig.surface.faces + first for part, first in zip(parts, firsts)])
        return Cast(lead, floor, vertices, faces, *_atlas(parts))


def _atlas(parts: list[Part]) -> tuple[Tensor, Tensor]:
    across, size, uvs = math.ceil(len(parts) ** 0.5), len(parts[0].texture), []
    texture = parts[0].texture.new_zeros(across, size, across, size, 3)
    for n, part in enumerate(parts):
        row, column = divmod(n, across)
        texture[row, :, column] = part.texture
        uvs.append((part.rig.surface.uvs + torch.tensor([column, row])) / across)
    return torch.cat(uvs), texture.view(across * size, across * size, 3)
