"""The priors. Those of a view return one value a view; those of the shared shape return one value."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.mesh import vertex_normals
from artic3d.geometry.sphere import sphere
from artic3d.model.pose import Poses
from artic3d.model.shape import RestParts, Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.surface import Surface
from artic3d.runtime.devices import constant, indices

USUAL_ELEVATION = 0.12


def robust(squared: Tensor, knee: float) -> Tensor:
    """The square near zero, and linear in the distance past the knee."""
    return 2 * knee * ((squared + knee**2).sqrt() - knee)


def camera(poses: Poses) -> Tensor:
    """People hold cameras level, at about the animal's height, and prefer its face to its rump."""
    azimuth, elevation, roll = poses.angles.unbind(1)
    level = ((elevation - USUAL_ELEVATION) / 0.25).square() + (roll / 0.1).square() + (poses.lens / 0.5).square()
    return level + 15 * (-8 * azimuth.detach().cos() - 4.5).sigmoid()


def pose(poses: Poses, skeleton: Skeleton) -> Tensor:
    """Heavy-tailed, so that the rest pose is the usual one, and not halfway between standing and lying.

    Legs that twist or swing sideways get no such mercy: a silhouette would gladly cross them.
    """
    legs = poses.joints[..., 1:] * constant([bone.role == "leg" for bone in skeleton.bones], poses.joints)[:, None]
    return robust(poses.joints.square(), 1.0).sum((1, 2)) + 0.3 * legs.square().sum((1, 2))


def symmetry(poses: Poses, skeleton: Skeleton) -> Tensor:
    swings = poses.joints[..., 0]
    return robust((swings - swings.index_select(1, indices(skeleton.twins, swings))).square(), 0.5).sum(1) / 2


def bones(shape: Shape) -> Tensor:
    """Whatever is thin and often misplaced would rather shrink away, so ears and horns are held to their size."""
    sizes = shape.length.square() + 0.3 * shape.girth.square().sum(1) + 0.5 * shape.socket.square().sum(1)
    turns = 0.3 * shape.turn.square().sum(1) + shape.turn[:, 0].square()
    # Legs that are mixed up in some photos would drift to the midline, where the mix-up costs nothing.
    legs = constant([bone.role == "leg" for bone in shape.skeleton.half], shape.length)
    turns = turns + 25 * legs * (shape.turn[:, 0].square() + shape.socket[:, 0].square())
    return (sizes * (1 + 40 * _slight(shape)) + turns + 3 * shape.width.square()).sum()


def _slight(shape: Shape) -> Tensor:
    return constant([bone.role == "other" and bone.side > 0 for bone in shape.skeleton.half], shape.length)


def proportions(shape: Shape, photos: Tensor) -> Tensor:
    """An animal may be stout or leggy as a whole more easily than in one bone."""
    length, girth = shape.own_length[photos], shape.own_girth[photos]
    return sum(
        (v.square().sum(1) * 0.3 + (v - v[:, shape.parents]).square().sum(1)) for v in (length, girth.mean(2) * 0.7)
    ) + 0.5 * girth.diff(dim=2).square().sum((1, 2))


def laplacian(rest: RestParts, shape: Shape) -> Tensor:
    """Of the MLPs' offsets over each sphere, with a light pull towards no offset."""
    rough = rest.offsets @ _laplacian(shape.subdivisions, rest.offsets.device)
    return rough.square().mean((1, 2, 3)) + (rest.offsets.square().mean((2, 3)) * (0.25 + 3 * _slight(shape))).mean(1)


def normal(rest: RestParts, shape: Shape) -> Tensor:
    """One less the cosine between the normals of neighbouring faces, squared to spare curvature and punish creases."""
    faces, pairs = _face_pairs(shape.subdivisions, rest.points.device)
    points = rest.points[:, : rest.offsets.shape[1]].mean(0, keepdim=True)
    a, b, c = (points.index_select(3, corner) for corner in faces.T)
    u, v = b - a, c - a
    normals = u.roll(-1, 2) * v.roll(1, 2) - u.roll(1, 2) * v.roll(-1, 2)
    normals = normals * (normals.square().sum(2, keepdim=True) + 1e-14).rsqrt()
    return (1 - (normals.index_select(3, pairs[0]) * normals.index_select(3, pairs[1])).sum(2)).square().mean((1, 2))


def fairness(surface: Surface, shape: Shape, strokes: Tensor) -> Tensor:
    """How quickly the skin's curvature changes. Unlike curvature itself, that costs a thin leg nothing."""
    vertices = surface.vertices(shape())[0].T
    with torch.no_grad():
        centred = vertices - vertices.mean(0)
        mean = surface.neighbour_mean(torch.cat([centred, centred.square()], 1))
        edge = (mean[:, 3:] - 2 * centred * mean[:, :3] + centred.square()).sum(1, keepdim=True).clamp_min(1e-8).sqrt()
        normals = vertex_normals(vertices, surface.faces)
    bulge = ((vertices - surface.neighbour_mean(vertices)) * normals).sum(1, keepdim=True) / edge
    wide = surface.neighbour_mean(surface.neighbour_mean(bulge))
    sliding = strokes - normals * (strokes * normals).sum(1, keepdim=True)
    hollow = (-wide).relu()
    plain = (1 - 4 * _slight(shape)[shape.source] @ surface.weight_table).relu()[:, None]  # an ear is no lump
    lumps = (plain * ((bulge - wide).square() + 0.3 * hollow.square())).mean()
    return 100 * lumps + 0.03 * ((strokes.square() * (10 - 9 * plain) + 4 * sliding.square()) / edge**2).mean()


@cache
def _laplacian(subdivisions: int, device: torch.device) -> Tensor:
    faces = torch.tensor(sphere(subdivisions).faces)
    count = int(faces.max()) + 1
    neighbours = torch.zeros(count, count).index_put((faces, faces.roll(1, 1)), torch.ones(()))
    return ((torch.eye(count) - F.normalize(neighbours, p=1, dim=0)) * count / 40).to(device)


@cache
def _face_pairs(subdivisions: int, device: torch.device) -> tuple[Tensor, Tensor]:
    faces = torch.tensor(sphere(subdivisions).faces)
    edges = faces.minimum(faces.roll(1, 1)) * len(faces) + faces.maximum(faces.roll(1, 1))
    return faces.to(device), (edges.flatten().argsort() // 3).view(-1, 2).T.contiguous().to(device)
