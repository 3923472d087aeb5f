"""The losses. Those of a view return one value a view; those of the shared shape return one value."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor
from trimesh.graph import face_adjacency

from artic3d.fitting.targets import sample_crop
from artic3d.model.pose import Poses
from artic3d.model.shape import RestParts, Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.sphere import sphere
from artic3d.model.surface import Surface
from artic3d.render.raster import Raster
from artic3d.render.shading import vertex_normals

ZOOM_SIZE = 48
SPILL = 0.6
USUAL_ELEVATION = 0.12


def robust(squared: Tensor, knee: float) -> Tensor:
    """The square near zero, and linear in the distance past the knee."""
    return 2 * knee * ((squared + knee**2).sqrt() - knee)


def _mismatch(raster: Raster, animal: Tensor, known: Tensor) -> Tensor:
    """Masks lose legs in grass more often than they gain any, so spilling over costs less than falling short."""
    return known * (SPILL + (1 - SPILL) * animal) * (raster.mask() - animal).square()


def silhouette(raster: Raster, masks: Tensor) -> Tensor:
    """The squared error over the known pixels of (M, 2, S, S) masks, as a share of the animal's area."""
    animal, known = masks.unbind(1)
    return _mismatch(raster, animal, known).sum((1, 2)) / (animal.sum((1, 2)) + 0.02 * animal[0].numel())


def zoomed_silhouette(crop: Tensor, surface: Surface, masks: Tensor, part: Tensor) -> Tensor:
    """The silhouette's error in a square around one part a view, so that a paw counts as much as a belly."""
    with torch.no_grad():
        member = F.normalize(surface.weight_table[part], p=1, dim=1)[:, None]
        centre = (crop[:, :2] * member).sum(2, keepdim=True)
        reach = 0.06 + 2.2 * ((crop[:, :2] - centre).square() * member).sum(2).amax(1).sqrt()[:, None, None]
        theta = torch.cat([reach * torch.eye(2, device=crop.device), centre], 2)
        grid = F.affine_grid(theta, [len(crop), 1, ZOOM_SIZE, ZOOM_SIZE], align_corners=False)
        animal, known = F.grid_sample(masks, grid, padding_mode="border", align_corners=False).unbind(1)
    scale = ZOOM_SIZE / 2 / reach
    raster = Raster.of(
        torch.addcmul(ZOOM_SIZE / 2 - F.pad(centre, (0, 0, 0, 1)) * scale, crop, scale).mT, surface.faces, ZOOM_SIZE
    )
    return _mismatch(raster, animal, known).mean((1, 2))


def outside(points: Tensor, distances: Tensor) -> Tensor:
    """How far (M, 2, K) points lie outside the mask. Unlike the silhouette's gradient, this reaches any distance."""
    beyond = (points.abs() - 1).relu().sum(1) * 0.3
    return robust((sample_crop(distances, points.mT)[:, 0] + beyond).square(), 0.03).mean(1)


def camera(poses: Poses) -> Tensor:
    """People hold cameras level, at about the animal's height, and prefer its face to its rump."""
    azimuth, elevation, roll = poses.angles.unbind(1)
    level = ((elevation - USUAL_ELEVATION) / 0.25).square() + (roll / 0.1).square() + (poses.lens / 0.5).square()
    return level + 15 * (-5 * azimuth.detach().cos() - 1.5).sigmoid()


def pose(poses: Poses, skeleton: Skeleton) -> Tensor:
    """Heavy-tailed, so that the rest pose is the usual one, and not halfway between standing and lying.

    Legs that twist or swing sideways get no such mercy: a silhouette would gladly cross them.
    """
    legs = poses.joints[:, [bone for leg in skeleton.legs for bone in leg], 1:]
    return robust(poses.joints.square(), 1.0).sum((1, 2)) + 0.3 * legs.square().sum((1, 2))


def symmetry(poses: Poses, skeleton: Skeleton) -> Tensor:
    return robust((poses.joints[..., 0] - poses.joints[:, skeleton.twins, 0]).square(), 0.5).sum(1) / 2


def bones(shape: Shape) -> Tensor:
    """Whatever is thin and often misplaced would rather shrink away, so ears and horns are held to their size."""
    sizes = shape.length.square() + 0.3 * shape.girth.square().sum(1) + 0.5 * shape.socket.square().sum(1)
    turns = 0.3 * shape.turn.square().sum(1) + shape.turn[:, 0].square()
    # Legs that are mixed up in some photos would drift to the midline, where the mix-up costs nothing.
    legs = shape.length.new_tensor([bone.role == "leg" for bone in shape.skeleton.half])
    turns = turns + 25 * legs * (shape.turn[:, 0].square() + shape.socket[:, 0].square())
    return (sizes * (1 + 40 * _slight(shape)) + turns + 3 * shape.width.square()).sum()


def _slight(shape: Shape) -> Tensor:
    return shape.length.new_tensor([bone.role == "other" and bone.side > 0 for bone in shape.skeleton.half])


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
    faces = sphere(subdivisions).faces
    return torch.tensor(faces, device=device), torch.tensor(face_adjacency(faces).T.copy(), device=device)
