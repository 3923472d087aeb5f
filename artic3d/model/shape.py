"""The rest shape: bones and their parts, shared by the ensemble and then varied for each photo."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artic3d.geometry.mesh import vertex_normals
from artic3d.geometry.segments import nearest_on_segment
from artic3d.geometry.sphere import sphere
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.axes import across_of, bone_axes, swing_axes
from artic3d.model.bacon import PartMLPs
from artic3d.model.skeleton import Skeleton, twin
from artic3d.runtime.devices import constant

WIDTH_OVER_HEIGHT = 0.85  # of a part whose `width` is 0
USUAL_WIDTH = -0.12  # of a part that is not flat, until photos from the front say otherwise
DETACHED = 1e-3  # in its radius: a bone that starts further than this from its parent has a socket that can move


@dataclass(frozen=True)
class RestParts:
    """N rest shapes. N is 1 for the shared one."""

    starts: Tensor  # (N, B, 3)
    ends: Tensor  # (N, B, 3)
    radii: Tensor  # (N, B, 2)
    points: Tensor  # (N, B, 3, L), each part's sphere in the model's frame
    offsets: Tensor  # (N, half, 3, L), what the MLPs added, in radii


class Shape(nn.Module):
    """Each part is a sphere stretched into a tapered capsule along its bone, plus its MLP's offset.

    Only the midline and left bones have parameters, so every rest shape is mirror symmetric. All parameters
    are changes from the skeleton, in the bone's own sizes.
    """

    vectors: Tensor
    radii: Tensor
    sockets: Tensor
    anchors: Tensor
    lineage: Tensor
    parents: Tensor
    freedom: Tensor
    across: Tensor
    flats: Tensor
    usual_width: Tensor
    swings: Tensor
    source: Tensor
    flip: Tensor
    sphere: Tensor
    mirror: Tensor
    along: Tensor
    outward: Tensor

    def __init__(self, skeleton: Skeleton, photos: int, subdivisions: int, generator: torch.Generator) -> None:
        super().__init__()
        self.skeleton, self.subdivisions = skeleton, subdivisions
        half, ball = skeleton.half, sphere(subdivisions)
        count = len(half)
        starts, ends = np.array([b.start for b in half]), np.array([b.end for b in half])
        vectors, radii = ends - starts, np.array([b.radii for b in half])

        # A bone starts at the nearest point of its parent plus a socket, so it follows when the parent grows.
        parents = np.array(skeleton.parents[:count]).clip(0)
        share, sockets = nearest_on_segment(starts, starts[parents], vectors[parents])
        sockets[0] = starts[0]
        lineage = skeleton.lineage[:count, :count]
        along, outward = _capsules(ball.points, np.linalg.norm(vectors, axis=1), radii)
        constants = {
            "vectors": vectors,
            "radii": radii,
            "sockets": sockets,
            "flats": [bone.flat for bone in half],
            "usual_width": [0 if any(bone.flat) else USUAL_WIDTH for bone in half],
            "anchors": lineage @ (np.eye(count)[parents] * share[:, None]),
            "lineage": lineage,
            "freedom": [(bone.side, 1, 1) for bone in half],
            "flip": [MIRROR if bone.side < 0 else (1, 1, 1) for bone in skeleton.bones],
            "sphere": ball.points,
            "along": along,
            "outward": outward,
        }
        source = [skeleton.index[twin(b.name) if b.side < 0 else b.name] for b in skeleton.bones]
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(np.array(values, np.float32)), persistent=False)
        for name, values in {"parents": parents, "source": source, "mirror": ball.mirror}.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        self.register_buffer("across", across_of(self.vectors), persistent=False)
        self.register_buffer("swings", swing_axes(skeleton), persistent=False)
        self.detached = [i > 0 and bool(np.abs(sockets[i]).max() > DETACHED * radii[i, 0]) for i in range(count)]

        self.turn = nn.Parameter(torch.zeros(count, 3))
        self.socket = nn.Parameter(torch.zeros(count, 3))
        self.length = nn.Parameter(torch.zeros(count))
        self.girth = nn.Parameter(torch.zeros(count, 2))  # at the start, at the end
        self.width = nn.Parameter(self.usual_width.clone())  # sideways, on top of the girth
        self.own_length = nn.Parameter(torch.zeros(photos, count))
        self.own_girth = nn.Parameter(torch.zeros(photos, count, 2))
        self.mlps = PartMLPs(count, photos, generator)

    def forward(self, photos: Tensor | None = None, detail: bool = False) -> RestParts:
        """The shared shape; with `photos`, in their own proportions; with `detail`, through their own layers."""
        length, girth = self.length[None], self.girth[None]
        if photos is not None:
            length, girth = length + self.own_length[photos], girth + self.own_girth[photos]
        size = self.vectors.norm(dim=1, keepdim=True)
        direction = F.normalize(self.vectors / size + self.turn * self.freedom, dim=1)
        vectors, radii = direction * size * length.exp()[..., None], self.radii * girth.exp()
        free = self.freedom * constant(self.detached, self.freedom)[:, None]
        sockets = self.sockets + self.socket * free * self.radii[self.parents].mean(1, keepdim=True)
        growth = (girth - self.girth)[:, self.parents].mean(2, keepdim=True).exp()
        starts = self.anchors @ vectors + self.lineage @ (sockets * growth)
        middle = starts[:, :1] + vectors[:, :1] / 2 - self.sockets[0] - self.vectors[0] / 2
        starts = starts - middle

        offsets = self.mlps(self.sphere, photos if detail else None)
        mirrored = offsets.index_select(3, self.mirror) * constant(MIRROR, offsets)[:, None]
        offsets = torch.lerp((offsets + mirrored) / 2, offsets, self.freedom[:, :1, None])
        widening = F.pad((self.width + math.log(WIDTH_OVER_HEIGHT))[:, None, None], (0, 2)).exp()
        axes = bone_axes(direction, self.across) * widening
        axes = axes - self.flats[..., None] * (F.normalize(self.flats, dim=1)[:, None] @ axes)
        radius = torch.lerp(radii[..., :1, None], radii[..., 1:, None], self.along)
        points = starts[..., None] + vectors[..., None] * self.along + axes @ (self.outward + offsets) * radius

        left = points[:, self.source[len(self.vectors) :]]
        right = left.index_select(3, self.mirror) * constant(MIRROR, points)[:, None]
        starts, ends = starts[:, self.source] * self.flip, (starts + vectors)[:, self.source] * self.flip
        return RestParts(starts, ends, radii[:, self.source], torch.cat([points, right], 1), offsets)

    def own(self) -> dict[str, Tensor]:
        """The parameters that have a row a photo."""
        return {name: self.get_parameter(name) for name in ("own_length", "own_girth", "mlps.own")}

    def with_photos(self, own: dict[str, Tensor]) -> Shape:
        """The same shared shape, on the CPU, for photos with these parameters of their own."""
        result = Shape(self.skeleton, len(own["own_length"]), self.subdivisions, torch.Generator())
        result.requires_grad_(False).load_state_dict(self.state_dict() | own)
        return result

    def depth_in_parts(self, rest: RestParts, points: Tensor) -> Tensor:
        """(B, P) about how deep (P, 3) points lie in each part, in its radii. Outside is negative."""
        surface = rest.points[0].mT
        normals = vertex_normals(surface, torch.tensor(sphere(self.subdivisions).faces, device=points.device))
        surface = surface[:, : len(sphere(2).points)]  # a finer sphere starts with a coarser one, which is enough
        nearest = torch.cdist(points[None], surface).argmin(2)[..., None].expand(-1, -1, 3)
        offset = surface.gather(1, nearest) - points
        return (offset * normals.gather(1, nearest)).sum(2) / rest.radii[0].mean(1, keepdim=True)

    @torch.no_grad()
    def fitted_skeleton(self) -> Skeleton:
        """The skeleton with the shared shape's joints and radii."""
        rest = self()
        columns = (v[0].cpu().double().round(decimals=4).add(0).tolist() for v in (rest.starts, rest.ends, rest.radii))
        rows = zip(self.skeleton.half, *columns)
        bones = [replace(bone, start=tuple(a), end=tuple(b), radii=tuple(radii)) for bone, a, b, radii in rows]
        return Skeleton.from_half(bones, self.skeleton.reference)


CAP_BONUS = 0.08  # of the bone's length, so that a thin bone's caps get more than their share of points


def _capsules(points: np.ndarray, lengths: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wrap the sphere around each bone: the share along it (B, 1, L), and the way out from there (B, 3, L).

    A point's angle from the sphere's lower pole is spread over the capsule's outline: cap, side, cap.
    """
    caps = radii * math.pi / 2 + CAP_BONUS * lengths[:, None]
    arc = np.arccos(-points[:, 1].clip(-1, 1)) / math.pi * (caps.sum(1) + lengths)[:, None]
    along = ((arc - caps[:, :1]) / lengths[:, None]).clip(0, 1)
    first_cap = (arc / caps[:, :1]).clip(0, 1)
    last_cap = (arc - caps[:, :1] - lengths[:, None]).clip(0) / caps[:, 1:]
    angle = math.pi / 2 * (first_cap + last_cap)
    around = points[:, [0, 2]] / np.linalg.norm(points[:, [0, 2]], axis=1, keepdims=True).clip(1e-9)
    return along[:, None], np.stack([np.sin(angle) * around[:, 0], -np.cos(angle), np.sin(angle) * around[:, 1]], 1)
