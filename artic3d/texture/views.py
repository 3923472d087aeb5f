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
from artic3d.model.surface import Surface
from artic3d.render.raster import Raster
from artic3d.render.shading import sample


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


SIZE = 384  # of the render that decides what is seen
GRAZING, SQUARE = 0.22, 0.5  # cosines of the angle at which the surface is seen: useless, and fully trusted
OFF_MASK = 0.008, 0.03  # in crops: the distances from the mask between which trust fades
TONE_SIZE, TONE_BLUR = 96, 1.2  # pixels of the image that tones are read from
WELL_SEEN = 0.5  # a trust
REACH = 0.11  # how far round the rim the pattern is continued, in the model's units
FADING_FROM = 0.6 * REACH
RIM_FACING = 0.8  # a cosine: where the seen surface ends while facing the camera more than this, that is no rim
REFLECTION_SMOOTHINGS = 3


def views_of(animal: Animal, photo: Tensor, mask: Tensor) -> tuple[View, View]:
    """What the photo really shows; and its pattern, continued a little way round the rim."""
    surface, vertices = animal.rig.surface, animal.in_crop(SIZE)
    image, outside = _without_background(photo, mask)
    places, normals = vertices[:, :2] / SIZE, vertex_normals(vertices, surface.faces)
    facing = -normals[:, 2]
    clear = _unoccluded(surface, vertices, facing)

    def on_animal(points: Tensor) -> Tensor:
        in_crop = ((points - 0.5).abs() < 0.5).all(1)
        return (1 - smoothstep(sample(outside[..., None], points)[:, 0], *OFF_MASK)) * in_crop

    trust = smoothstep(facing, GRAZING, SQUARE) * clear * on_animal(places)
    small = F.adaptive_avg_pool2d(image.permute(2, 0, 1) / 255, TONE_SIZE)
    blurred = torch.tensor(ndimage.gaussian_filter(small.numpy(), (0, TONE_BLUR, TONE_BLUR)))

    def view(points: Tensor, weight: Tensor) -> View:
        return View(image, points, weight, sample(blurred.permute(1, 2, 0), points))

    # Past the rim a projection smears into streaks. Reflect instead: a vertex that lies some way beyond the last
    # well-seen one takes its colour from as far before it. Stripes then run on over the back, at their own width.
    distance, source = _nearest(animal, trust > WELL_SEEN)
    inwards = -F.normalize(normals[source, :2], dim=1) * float(animal.camera.scale / animal.crop.side)
    reflected = places[source] + inwards * distance[:, None]
    for _ in range(REFLECTION_SMOOTHINGS):
        reflected = torch.where(distance[:, None] > 0, surface.neighbour_mean(reflected), places)
    weight = (1 - smoothstep(distance, FADING_FROM, REACH)) * ~on_face(animal.rig) * (facing[source] < RIM_FACING)
    wanting = (distance > 0).maximum(trust < 1)
    return view(places, trust), view(reflected, weight * on_animal(reflected) * clear[source] * wanting)


DEPTH_TOLERANCE = 3.0  # in pixels
FULL_SHADOW = 0.4  # a vertex with this share of its neighbours hidden counts as hidden itself


def _unoccluded(surface: Surface, vertices: Tensor, facing: Tensor) -> Tensor:
    """(V,). A small error in the fit puts an occluder's colour on what lies just behind it, so shadows are widened."""
    raster = Raster.of(vertices[None], surface.faces, SIZE)
    hidden = (~raster.visible(vertices[None], DEPTH_TOLERANCE)[0] & (facing > GRAZING)).float()[:, None]
    return 1 - smoothstep(torch.maximum(hidden, surface.neighbour_mean(hidden))[:, 0], 0.0, FULL_SHADOW)


MARGIN, LEAST_MARGIN = 0.006, 1.5  # the doubtful band inside the mask's outline: in crops, and in pixels
THIN_MIDDLE = 0.8  # of the greatest depth nearby: a leg thinner than the margin keeps what lies deeper


def _without_background(photo: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The photo with every doubtful pixel reflected in from the animal; and the distance to the mask, in crops."""
    size = len(photo)
    mask = F.interpolate(mask[None, None].float(), size, mode="bilinear")[0, 0] > 0.5
    depth = ndimage.distance_transform_edt(mask.numpy())
    margin = max(LEAST_MARGIN, MARGIN * size)
    core = depth >= np.minimum(margin, THIN_MIDDLE * ndimage.maximum_filter(depth, int(4 * margin) + 1)).clip(1)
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
