"""The one surface type: a mesh that follows the parts' shapes, and is skinned to their bones."""

import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from artic3d.geometry.blend import Blend
from artic3d.geometry.mesh import edges, far_corners
from artic3d.geometry.sphere import sphere
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.shape import RestParts
from artic3d.model.skeleton import Skeleton
from artic3d.runtime.devices import constant

INFLUENCES = 4  # bones a vertex
RING_STEPS = 6  # taken round a vertex, which is two thirds of the way where it has up to 9 neighbours
STROKE_SMOOTHINGS = 6


@dataclass(frozen=True)
class Surface:
    """Rigid parts are the case with one-hot weights; a fused skin has blended ones."""

    faces: Tensor  # (F, 3) over welded vertices, wound outwards
    uvs: Tensor  # (F, 3, 2), from the texture's top left
    bones: Tensor  # (V, 4)
    weights: Tensor  # (V, 4), each row summing to 1
    taps: Tensor  # (V, K) points of the parts' spheres, as bone * L + point
    tap_weights: Tensor  # (V, K); with the taps, the vertex's coordinates on those spheres
    lift: Tensor  # (V, 3) from that blend of the parts to the vertex
    mirror: Tensor  # (V,) each vertex's twin on the other side
    bone_count: int

    def __len__(self) -> int:
        return len(self.bones)

    def to(self, device: torch.device) -> Surface:
        return replace(self, **{field.name: getattr(self, field.name).to(device) for field in fields(self)[:-1]})

    @cached_property
    def weight_table(self) -> Tensor:
        """(B, V)"""
        table = self.weights.new_zeros(self.bone_count, len(self))
        return table.scatter_add(0, self.bones.T, self.weights.T)

    @cached_property
    def part(self) -> Tensor:
        """(V,) the bone with the most weight."""
        return self.weight_table.argmax(0)

    @cached_property
    def split(self) -> tuple[Tensor, Tensor, Tensor]:
        """Vertices with one UV each: their (W,) welded vertices, their (W, 2) UVs, and (F, 3) faces over them."""
        rows, corners = torch.cat([self.faces[..., None], self.uvs], 2).flatten(0, 1).unique(dim=0, return_inverse=True)
        return rows[:, 0].long(), rows[:, 1:], corners.view(-1, 3)

    @property
    def fused(self) -> bool:
        return self.taps.shape[1] > 1

    def neighbour_mean(self, values: Tensor) -> Tensor:
        """Average (V, C) values over each vertex's neighbours."""
        return self._averaging(values)

    @cached_property
    def _averaging(self) -> Blend:
        starts, ends = edges(self.faces)  # closed, so both ways round
        return Blend(starts, ends, 1 / starts.bincount()[starts], len(self))

    @cached_property
    def neighbours(self) -> tuple[Tensor, Tensor]:
        """(V + 1,) where each vertex's neighbours start in a list of them all; and that list."""
        starts, ends = edges(self.faces)
        return torch.nn.functional.pad(starts.bincount().cumsum(0), (1, 0)), ends[starts.argsort(stable=True)]

    @cached_property
    def tripods(self) -> Tensor:
        """(3, V) three neighbours of each vertex, spread around it in the faces' winding."""
        (starts, ends), nexts = edges(self.faces), far_corners(self.faces)
        keys, order = (starts * len(self) + ends).sort()
        base = torch.arange(len(self), device=keys.device) * len(self)
        ring = [keys[torch.searchsorted(keys, base)] - base]
        for _ in range(RING_STEPS):
            ring.append(nexts[order[torch.searchsorted(keys, base + ring[-1])]])
        neighbours = starts.bincount().clamp_max(RING_STEPS * 3 // 2)
        steps = (neighbours * torch.arange(3, device=keys.device)[:, None] + 1) // 3
        return torch.stack(ring).gather(0, steps)

    @cached_property
    def _tapping(self) -> Blend:
        vertex, tap = self.tap_weights.nonzero(as_tuple=True)
        return Blend(vertex, self.taps[vertex, tap], self.tap_weights[vertex, tap], len(self))

    def vertices(self, rest: RestParts) -> Tensor:
        """(N, 3, V) in the rest pose."""
        blend = self._tapping(rest.points.permute(1, 3, 0, 2).flatten(0, 1).flatten(1))
        return blend.T.contiguous().view(len(rest.points), 3, -1) + self.lift.T

    def sculpted(self, strokes: Tensor) -> Surface:
        """Moved by (V, 3) strokes, made smooth and symmetric. Optimising those, not vertices, keeps the mesh even."""
        for _ in range(STROKE_SMOOTHINGS):
            strokes = self.neighbour_mean(strokes)
        surface = copy.copy(self)
        vars(surface).update(
            weight_table=self.weight_table, part=self.part, tripods=self.tripods, _tapping=self._tapping
        )
        vars(surface)["lift"] = self.lift + (strokes + strokes[self.mirror] * constant(MIRROR, strokes)) / 2
        return surface


CELL_MARGIN = 0.02  # of a part's cell of the texture, on each side
TURNS_A_CELL = 1.5  # of longitude, across its width


def rigid_parts(skeleton: Skeleton, subdivisions: int, shape_subdivisions: int) -> Surface:
    """One closed sphere a bone, on the first points of the shape's spheres."""
    ball, count = sphere(subdivisions), len(skeleton)
    size = len(ball.points)
    bone, point = np.divmod(np.arange(count * size), size)

    # Each part has a cell of the texture, and in it longitude and latitude. A face that crosses the date line
    # is carried past it, into the cell's spare third.
    x, y, z = ball.points[ball.faces].transpose(2, 0, 1)
    turn = np.arctan2(x, z) / (2 * np.pi) % 1
    turn += turn < turn.max(1, keepdims=True) - 0.5
    columns = int(np.ceil(count**0.5))
    cell = np.stack(np.divmod(np.arange(count), columns)[::-1], 1)[:, None, None]
    in_cell = np.stack([turn / TURNS_A_CELL, np.arccos(y.clip(-1, 1)) / np.pi], -1)
    uvs = (cell + CELL_MARGIN + (1 - 2 * CELL_MARGIN) * in_cell) / columns
    return Surface(
        faces=torch.tensor((ball.faces + size * np.arange(count)[:, None, None]).reshape(-1, 3)),
        uvs=torch.tensor(uvs.reshape(-1, 3, 2), dtype=torch.float32),
        bones=torch.tensor(bone)[:, None].repeat(1, INFLUENCES),
        weights=torch.eye(INFLUENCES)[0].repeat(len(bone), 1),
        taps=torch.tensor(bone * len(sphere(shape_subdivisions).points) + point)[:, None],
        tap_weights=torch.ones(len(bone), 1),
        lift=torch.zeros(len(bone), 3),
        mirror=torch.tensor(np.array(skeleton.twins)[bone] * size + ball.mirror[point]),
        bone_count=count,
    )
