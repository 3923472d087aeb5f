"""What one photo can give to a texture: where each vertex finds its colour, and how far to trust it."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from artic3d.geometry.easing import smoothstep
from artic3d.geometry.mesh import edges, vertex_normals
from artic3d.model.rig import Animal, Rig
from artic3d.render.raster import Raster
from artic3d.render.shading import sample

SIZE = 384  # of the render that decides what is seen
GRAZING, SQUARE = 0.22, 0.5  # cosines of the angle at which the surface is seen: useless, and fully trusted
REACH = 0.11  # how far round the rim the pattern is continued, in the model's units


@dataclass(frozen=True)
class View:
    image: Tensor  # (S, S, 3) uint8, with the animal's colours carried out over the background
    places: Tensor  # (V, 2) in the image, from 0 to 1
    trust: Tensor  # (V,) from 0 to 1
    tone: Tensor  # (V, 3) the blurred colour there

    def mirrored(self, twins: Tensor) -> View:
        return replace(self, places=self.places[twins], trust=self.trust[twins], tone=self.tone[twins])


def on_face(rig: Rig) -> Tensor:
    """(V,). A coat's pattern may be repeated or borrowed freely; eyes may not."""
    return torch.tensor([bone in rig.skeleton.face for bone in range(len(rig.skeleton))])[rig.surface.part]


def views_of(animal: Animal, photo: Tensor, mask: Tensor) -> tuple[View, View]:
    """What the photo really shows; and its pattern, continued a little way round the rim."""
    surface, vertices = animal.rig.surface, animal.in_crop(SIZE)
    image, outside = _without_background(photo, mask)
    places, normals = vertices[:, :2] / SIZE, vertex_normals(vertices, surface.faces)
    facing = -normals[:, 2]

    # A small error in the fit puts an occluder's colour on what lies just behind it, so shadows are widened.
    raster = Raster.of(vertices[None], surface.faces, SIZE)
    hidden = (~raster.visible(vertices[None], 3.0)[0] & (facing > GRAZING)).float()[:, None]
    clear = 1 - smoothstep(torch.maximum(hidden, surface.neighbour_mean(hidden))[:, 0], 0.0, 0.4)

    def on_animal(points: Tensor) -> Tensor:
        return (1 - smoothstep(sample(outside[..., None], points)[:, 0], 0.008, 0.03)) * (
            (points - 0.5).abs() < 0.5
        ).all(1)

    trust = smoothstep(facing, GRAZING, SQUARE) * clear * on_animal(places)
    blurred = torch.tensor(
        ndimage.gaussian_filter(F.adaptive_avg_pool2d(image.permute(2, 0, 1) / 255, 96).numpy(), (0, 1.2, 1.2))
    )

    def view(points: Tensor, weight: Tensor) -> View:
        return View(image, points, weight, sample(blurred.permute(1, 2, 0), points))

    # Past the rim a projection smears into streaks. Reflect instead: a vertex that lies some way beyond the last
    # well-seen one takes its colour from as far before it. Stripes then run on over the back, at their own width.
    distance, source = _nearest(animal, trust > 0.5)
    inwards = -F.normalize(normals[source, :2], dim=1) * float(animal.camera.scale / animal.crop.side)
    reflected = places[source] + inwards * distance[:, None]
    for _ in range(3):
        reflected = torch.where(distance[:, None] > 0, surface.neighbour_mean(reflected), places)
    weight = (1 - smoothstep(distance, 0.6 * REACH, REACH)) * ~on_face(animal.rig) * (facing[source] < 0.8)
    return view(places, trust), view(
        reflected, weight * on_animal(reflected) * clear[source] * (distance > 0).maximum(trust < 1)
    )


def _without_background(photo: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The photo with every doubtful pixel reflected in from the animal; and the distance to the mask, in crops."""
    size = len(photo)
    mask = F.interpolate(mask[None, None].float(), size, mode="bilinear")[0, 0] > 0.5
    depth = ndimage.distance_transform_edt(mask.numpy())
    margin = max(1.5, 0.006 * size)
    # A leg thinner than the margin keeps its middle.
    core = depth >= np.minimum(margin, 0.8 * ndimage.maximum_filter(depth, int(4 * margin) + 1)).clip(1)
    gap, nearest = ndimage.distance_transform_edt(~core, return_indices=True)
    across = (2 * nearest - np.indices(core.shape)).clip(0, size - 1)
    y, x = np.where(core[tuple(across)], across, nearest)
    return photo[y, x], torch.tensor((gap - margin) / size, dtype=torch.float32)


def _nearest(animal: Animal, seen: Tensor) -> tuple[Tensor, Tensor]:
    """For each vertex, the distance over the surface to the nearest seen one, and which that is."""
    faces, points = animal.rig.surface.faces.numpy(), animal.rig.vertices.numpy()
    starts, ends = edges(faces)
    graph = sparse.csr_array((np.linalg.norm(points[starts] - points[ends], axis=1), (starts, ends)))
    distance, _, source = dijkstra(graph, indices=np.flatnonzero(seen), min_only=True, return_predecessors=True)
    return torch.tensor(distance.clip(max=2 * REACH), dtype=torch.float32), torch.tensor(source.clip(0)).long()
