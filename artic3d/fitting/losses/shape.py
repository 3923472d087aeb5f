"""Priors on the shared shape, and on each photo's changes to it."""

import math
from dataclasses import replace
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting.losses.term import Loss, State, loss
from artic3d.geometry.mesh import adjacency, vertex_normals
from artic3d.geometry.sphere import sphere
from artic3d.model.shape import Shape
from artic3d.model.skeleton import NAPE
from artic3d.runtime.devices import constant


def _appendages(shape: Shape) -> Tensor:
    """1 for each ear, horn, fin or antenna. Whatever is thin and often misplaced would rather shrink away."""
    flags = [b.role in ("ear", "horn", "fin") or (b.role == "other" and b.side > 0) for b in shape.skeleton.half]
    return constant(flags, shape.length)


GIRTH_COST, SOCKET_COST, TURN_COST, WIDTH_COST = 0.3, 0.5, 0.3, 2  # against a bone's length
APPENDAGE_SIZE_COST = 40
LEG_DRIFT_COST = 25  # legs that are mixed up in some photos would drift to the midline, where that costs nothing


NAPE_COST = 100


def _swelling(shape: Shape) -> Tensor:
    """For each bone, by how much the end of the neck that it sits on is too thick for it, if it is the skull.

    The neck would otherwise grow round the head, and carry its skin.
    """
    bones, girths = shape.skeleton.half, shape.radii.log() + shape.girth
    skull = [bone.role == "head" and bones[above].role == "neck" for bone, above in zip(bones, shape.skeleton.parents)]
    return constant(skull, girths) * (girths[shape.parents, 1] - girths[:, 0] - math.log(NAPE)).relu()


@loss("bones", "bones")
def bones_loss(state: State) -> Tensor:
    """The shared bones stay near the skeleton's."""
    shape = state.model.shape
    return _bones(shape, shape.length, shape.girth, shape.socket, shape.turn, shape.width - shape.usual_width)


def bones_near(learned: Shape) -> Loss:
    """In the place of `bones_loss`: they stay near those of a species, which knows what these photos do not show."""
    names = "length", "girth", "socket", "turn", "width"
    anchors = [learned.get_parameter(name).tolist() for name in names]

    def value(state: State) -> Tensor:
        shape = state.model.shape
        return _bones(shape, *(shape.get_parameter(n) - constant(a, shape.length) for n, a in zip(names, anchors)))

    return replace(bones_loss, value=value)


def _bones(shape: Shape, length: Tensor, girth: Tensor, socket: Tensor, turn: Tensor, width: Tensor) -> Tensor:
    sizes = length.square() + GIRTH_COST * girth.square().sum(1)
    sizes = sizes + SOCKET_COST * socket.square().sum(1)
    turns = TURN_COST * turn.square().sum(1) + turn[:, 0].square()
    legs = constant([bone.role == "leg" for bone in shape.skeleton.half], length)
    turns = turns + LEG_DRIFT_COST * legs * (turn[:, 0].square() + socket[:, 0].square())
    turns = turns + NAPE_COST * _swelling(shape).square()
    return (sizes * (1 + APPENDAGE_SIZE_COST * _appendages(shape)) + turns + WIDTH_COST * width.square()).sum()


CHANGE_COST, TAPER_COST = 0.3, 0.5  # against a bone's difference from its parent
GIRTH_SCALE = 0.7  # girth varies more between animals than length does


VARIED, MOST_SAMENESS = 0.11, 20  # the usual change of a bone where breeds are mixed


@torch.no_grad()
def sameness(shape: Shape) -> Tensor:
    """From 1 up: how much tighter than for mixed breeds the proportions are held, as they have come out alike so far.

    A body that cannot simply be shorter is seen to be turned.
    """
    variance = (shape.own_length.square().mean(1) + shape.own_girth.mean(2).square().mean(1)).median() / 2
    return torch.where(variance > 0, VARIED**2 / variance, 1).clamp(1, MOST_SAMENESS)


@loss("proportions", "proportions", "detail", ranks_views=True)
def proportions_loss(state: State) -> Tensor:
    """An animal may be stout or leggy as a whole more easily than in one bone."""
    shape, photos = state.model.shape, state.poses.photo
    length, girth = shape.own_length[photos], shape.own_girth[photos]
    changes = sum(
        change.square().sum(1) * CHANGE_COST + (change - change[:, shape.parents]).square().sum(1)
        for change in (length, girth.mean(2) * GIRTH_SCALE)
    )
    return state.doubt * state.sameness * (changes + TAPER_COST * girth.diff(dim=2).square().sum((1, 2)))


@loss("space", "space")
def space_loss(state: State) -> Tensor:
    return state.coefficients.square().sum(1)


OFFSET_COST, APPENDAGE_OFFSET_COST = 0.25, 3  # against roughness
BLADE_COST = 5  # of a flat part's roughness: it is broad, and its rim creases
LAPLACIAN_POINTS = 40  # a sphere of more points has its Laplacian scaled up, so that a shape costs the same on any


@loss("laplacian", "parts", "detail")
def laplacian_loss(state: State) -> Tensor:
    """Of the MLPs' offsets over each sphere, with a light pull towards no offset."""
    offsets, shape = state.rest.offsets, state.model.shape
    roughness = (offsets @ _laplacian(shape.subdivisions, offsets.device)).square().mean((2, 3))
    roughness = (roughness * constant([BLADE_COST if any(b.flat) else 1 for b in shape.skeleton.half], offsets)).mean(1)
    sizes = offsets.square().mean((2, 3)) * (OFFSET_COST + APPENDAGE_OFFSET_COST * _appendages(shape))
    return state.doubt * (roughness + sizes.mean(1))


@loss("warp", "warp")
def warp_loss(state: State) -> Tensor:
    assert state.warp
    return state.doubt * state.warp.strain()


@loss("normal", "parts")
def normal_loss(state: State) -> Tensor:
    """One less the cosine between the normals of neighbouring faces, squared to spare curvature and punish creases."""
    rest = state.rest
    faces, pairs = _face_pairs(state.model.shape.subdivisions, rest.points.device)
    points = rest.points[:, : rest.offsets.shape[1]].mean(0, keepdim=True)
    a, b, c = (points.index_select(3, corner) for corner in faces.T)
    u, v = b - a, c - a
    normals = u.roll(-1, 2) * v.roll(1, 2) - u.roll(1, 2) * v.roll(-1, 2)
    normals = normals * (normals.square().sum(2, keepdim=True) + 1e-14).rsqrt()
    return (1 - (normals.index_select(3, pairs[0]) * normals.index_select(3, pairs[1])).sum(2)).square().mean((1, 2))


LUMP_COST, STROKE_COST = 100, 0.03
HOLLOW_COST = 0.3  # against a lump
APPENDAGE_REACH = 4  # a vertex with a quarter of its weight on an ear counts as ear, and an ear is no lump
APPENDAGE_STROKE_COST, SLIDING_COST = 10, 4  # against a stroke on the body


@loss("fairness", "skin")
def fairness_loss(state: State) -> Tensor:
    """How quickly the skin's curvature changes. Unlike curvature itself, that costs a thin leg nothing."""
    surface, shape, strokes = state.model.surface, state.model.shape, state.strokes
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
    plain = (1 - APPENDAGE_REACH * _appendages(shape)[shape.source] @ surface.weight_table).relu()[:, None]
    lumps = LUMP_COST * (plain * ((bulge - wide).square() + HOLLOW_COST * hollow.square())).mean()
    stiffness = APPENDAGE_STROKE_COST - (APPENDAGE_STROKE_COST - 1) * plain
    return lumps + STROKE_COST * ((strokes.square() * stiffness + SLIDING_COST * sliding.square()) / edge**2).mean()


@cache
def _laplacian(subdivisions: int, device: torch.device) -> Tensor:
    ball = sphere(subdivisions)
    count = len(ball.points)
    neighbours = torch.tensor(adjacency(ball.faces, count).toarray(), dtype=torch.float32)
    return ((torch.eye(count) - F.normalize(neighbours, p=1, dim=0)) * count / LAPLACIAN_POINTS).to(device)


@cache
def _face_pairs(subdivisions: int, device: torch.device) -> tuple[Tensor, Tensor]:
    faces = torch.tensor(sphere(subdivisions).faces)
    edges = faces.minimum(faces.roll(1, 1)) * len(faces) + faces.maximum(faces.roll(1, 1))
    return faces.to(device), (edges.flatten().argsort() // 3).view(-1, 2).T.contiguous().to(device)
