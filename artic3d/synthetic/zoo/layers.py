"""A lit picture of one mesh, with its fur, as a list of the pixels that it covers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.camera import Camera
from artic3d.geometry.mesh import vertex_normals
from artic3d.render.raster import Raster
from artic3d.render.zbuffer import rasterize
from artic3d.synthetic.zoo.coats import coat, noise, tensor
from artic3d.synthetic.zoo.figure import PAINT, Mesh
from artic3d.synthetic.zoo.traits import Traits


@dataclass(frozen=True)
class Light:
    direction: Tensor  # (3,) towards it, in the camera's axes
    sun: Tensor  # (3,) colours
    sky: Tensor


class Layer(NamedTuple):
    pixels: Tensor  # (P,) indices into the flattened picture
    depth: Tensor  # (P,) in pixels
    colours: Tensor  # (P, 3)
    normals: Tensor  # (P, 3) in the camera's axes
    labels: Tensor  # (P, 2) as the mesh's


def draw(mesh: Mesh, t: Traits | None, camera: Camera, light: Light, size: int, random: np.random.Generator) -> Layer:
    """Without traits it is a thing, which has no coat but its pieces' own colours."""
    points, faces = tensor(mesh.points), torch.tensor(mesh.faces)
    raster = Raster.of(camera.pixels(points)[None], faces, size)
    image, y, x = (raster.fragments.face >= 0).nonzero(as_tuple=True)
    face, weights = raster.barycentric(image, y, x)
    turned = [vectors @ camera.rotation.T for vectors in (vertex_normals(points, faces), tensor(mesh.flow))]
    corners = faces[face]
    values = F.embedding_bag(
        corners, torch.cat([*turned, tensor(mesh.paint)], 1), per_sample_weights=weights, mode="sum"
    )
    normals, flow, *rest = values.split([3, 3, *PAINT.values()], 1)
    paint, pixels, scale = dict(zip(PAINT, rest)), y * size + x, float(camera.scale)
    depth = raster.fragments.depth.flatten()[pixels]
    labels = torch.tensor(mesh.labels)[corners.gather(1, weights.argmax(1, keepdim=True))[:, 0]]
    if not len(pixels):
        return Layer(pixels, depth, normals, normals, labels)

    normals, hollow = _blended(pixels, depth, normals, paint["radius"] * scale, size, scale)
    if t:
        colours, bumps = coat(t, paint, random)
    else:
        grain = noise(paint["place"] * tensor(random.uniform(4, 40, 3)), random, 3)
        colours, bumps = paint["colour"] * (1 + 0.15 * grain[:, :1]), 0.2 * grain
    shaken = F.normalize(normals + bumps, dim=1)
    facing = (shaken @ light.direction)[:, None]
    skyward = 0.72 + 0.28 * (shaken @ camera.rotation[:, 1])[:, None]
    lit = light.sun * ((facing + 0.15) / 1.15).relu() * (1 - hollow) + light.sky * skyward * (1 - 0.6 * hollow)
    glint = (shaken @ F.normalize(light.direction - tensor([0, 0, 1]), dim=0)).relu()[:, None] ** 24
    colours = colours * lit**0.75 + glint * (0.7 * paint["gloss"] + 0.35 * (t.sheen if t else 0)) + 0.025 * lit
    layer = Layer(pixels, depth, colours, normals, labels)
    return _furred(layer, flow, paint["fur"][:, 0] * t.fur * scale, t.strand, size, random) if t else layer


BLEND, BLEND_STEP = 0.035, 4  # the blur's width in spines, and the pixels in one of its cells


def _blended(
    pixels: Tensor, depth: Tensor, normals: Tensor, radii: Tensor, size: int, scale: float
) -> tuple[Tensor, Tensor]:
    """Normals without the creases where thick pieces meet; and how far each pixel lies in a hollow, from 0 to 1."""
    cells = size // BLEND_STEP
    cell = pixels // size // BLEND_STEP * cells + pixels % size // BLEND_STEP
    sums = torch.zeros(cells * cells, 5).index_add(
        0, cell, F.pad(torch.cat([depth[:, None], normals], 1), (0, 1), value=1.0)
    )
    steps = torch.arange(cells)
    blur = (-((steps[:, None] - steps) * BLEND_STEP / (BLEND * scale)).square() / 2).clamp_min(-30).exp()
    sums = blur @ sums.T.view(5, cells, cells) @ blur
    means = F.interpolate((sums[:4] / sums[4].clamp_min(1e-6))[None], size, mode="bilinear").flatten(2)[0].T[pixels]
    behind = (depth[:, None] - means[:, :1]) / (BLEND * scale)
    share = (-behind.square() / 2).clamp_min(-30).exp() * (radii / (2 * BLEND * scale) - 0.4).clamp(0, 0.95)
    return F.normalize(torch.lerp(normals, means[:, 1:], share), dim=1), (0.22 * behind).clamp(0, 0.6)


SHORTEST_HAIR, LONGEST_HAIR = 2, 60  # in pixels
HAIR_COVER = 1.3  # how many times over the hairs cover the skin


def _furred(layer: Layer, flow: Tensor, lengths: Tensor, width: float, size: int, random: np.random.Generator) -> Layer:
    """Each hair is a thin triangle, which takes all that it shows from the pixel at its root."""
    lengths = lengths.clamp_max(LONGEST_HAIR)
    half = width * random.uniform(0.7, 1.2) + 0.02 * lengths
    chance = (lengths > SHORTEST_HAIR) * (HAIR_COVER / (lengths * half + 1e-3)).clamp_max(0.15)
    roots = (tensor(random.random(len(lengths))) < chance).nonzero()[:, 0]
    if not len(roots):
        return layer
    normals, starts = (
        layer.normals[roots],
        torch.stack([layer.pixels % size + 0.5, layer.pixels // size + 0.5, layer.depth - 2], 1)[roots],
    )
    tufts = 0.18 * noise(starts / 14, random, 3) + tensor(random.normal(0, 0.12, (len(roots), 3)))
    lie = flow[roots] + tensor([0, random.uniform(0, 0.5), 0]) + tufts
    lie = F.normalize(lie - normals * ((lie * normals).sum(1, keepdim=True) - random.uniform(0.15, 0.55)), dim=1)
    across = F.pad(F.normalize(lie[:, [1, 0]] * tensor([1, -1]), dim=1), (0, 1)) * half[roots, None]
    tips = starts + lie * (lengths[roots] * tensor(random.uniform(0.6, 1.3, len(roots))))[:, None]
    corners = torch.stack([starts + across, starts - across, tips], 1).view(1, -1, 3)
    hair, depth = (
        values.flatten() for values in rasterize(corners, torch.arange(corners.shape[1]).view(-1, 3), size, size)
    )

    source, nearest = torch.full((size * size,), -1), torch.full((size * size,), torch.inf)
    source[layer.pixels], nearest[layer.pixels] = torch.arange(len(layer.pixels)), layer.depth
    on_top = depth < nearest
    source = torch.where(on_top, roots[hair], source)
    pixels = (source >= 0).nonzero()[:, 0]
    source, gains = (
        source[pixels],
        tensor(random.lognormal(0, random.uniform(0.05, 0.18), len(roots))) + 0.25 * tufts[:, 0],
    )
    colours = layer.colours[source] * torch.where(on_top[pixels], gains[hair[pixels]], 0.95)[:, None]
    return Layer(pixels, depth.minimum(nearest)[pixels], colours, layer.normals[source], layer.labels[source])
