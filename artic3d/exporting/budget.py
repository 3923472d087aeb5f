"""The same animals with fewer triangles."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from artic3d.exporting.tangents import in_tangent_space, tangents
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.rig import Rig
from artic3d.model.surface import INFLUENCES, Surface
from artic3d.runtime.errors import Artic3dError
from artic3d.skin.decimate import LEAST_X, decimate
from artic3d.skin.fuse import unwrap
from artic3d.skin.remesh import mirrored
from artic3d.skin.weights import strongest
from artic3d.texture.atlas import Atlas

FEWEST_TRIANGLES = 600
NORMAL_WEIGHT = 0.01  # the length of a normal in a texel's key, in the model's units
LOOKUP_SLACK = 0.2  # an old texel will do if it is further than the nearest by no more than this share


class Reduction:
    """One coarser skin for the whole ensemble, made on the species' shape. It has an atlas of its own."""

    def __init__(self, species: Rig, triangles: int, texture_size: int) -> None:
        old = species.surface
        if triangles < FEWEST_TRIANGLES:
            raise Artic3dError(f"--triangles must be at least {FEWEST_TRIANGLES}")
        if not old.fused:
            raise Artic3dError("--triangles needs a fused skin; for rigid parts, fit with a lower surface.subdivisions")
        vertices, faces, mirror = (torch.tensor(array) for array in _coarsen(species, triangles))
        vertices = vertices.float()

        # The old texels are a dense sample of the old surface. Normals in the key keep a thin ear's sides apart.
        def keys(points: Tensor, corners: Tensor) -> Tensor:
            return torch.cat([points, NORMAL_WEIGHT * vertex_normals(points, corners)], 1)

        self.source = Atlas(old, texture_size)
        tree = KDTree(self.source.spread(keys(species.vertices, old.faces)).numpy(), balanced_tree=False)
        self.anchors = torch.tensor(tree.query(keys(vertices, faces).numpy())[1])
        table = self.source.spread(old.weight_table.T, self.anchors)
        bones, weights = (torch.tensor(array) for array in strongest(table.numpy(), INFLUENCES))
        nearest = self.source.corners[self.anchors, self.source.weights[self.anchors].argmax(1)]
        uvs = torch.tensor(unwrap(vertices.numpy(), faces.numpy(), table[:, species.skeleton.face].sum(1).numpy()))
        taps, tap_weights, lift = old.taps[nearest], old.tap_weights[nearest], old.lift[nearest]
        self.surface = Surface(faces, uvs, bones, weights, taps, tap_weights, lift, mirror, old.bone_count)
        self.lift = vertices - self.source.spread(species.vertices, self.anchors)

        self.target = Atlas(self.surface, texture_size)
        found = tree.query(self.target.spread(keys(vertices, faces)).numpy(), eps=LOOKUP_SLACK, workers=-1)[1]
        self.found = torch.tensor(found)

    def rig(self, rig: Rig) -> Rig:
        return replace(rig, surface=self.surface, vertices=self.source.spread(rig.vertices, self.anchors) + self.lift)

    def morphs(self, morphs: Tensor) -> Tensor:
        return self.source.spread(morphs.transpose(0, 1).flatten(1), self.anchors).unflatten(1, (-1, 3)).transpose(0, 1)

    def texture(self, colours: Tensor) -> Tensor:
        return self.target.image(colours.flatten(0, 1)[self.source.pixels[self.found]])

    def normal_map(self, rig: Rig) -> Tensor:
        """(S, S, 3) from 0 to 1, with which the coarse skin is lit as this full one would be."""
        coarse, target = self.rig(rig), self.target
        wanted = self.source.spread(vertex_normals(rig.vertices, rig.surface.faces), self.found)
        normals = target.spread(vertex_normals(coarse.vertices, self.surface.faces))
        return target.image(in_tangent_space(wanted, normals, target.spread_split(tangents(coarse))))


def _coarsen(rig: Rig, triangles: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A fused skin lists its left half first."""
    faces = rig.surface.faces[: len(rig.surface.faces) // 2].numpy()
    vertices = rig.vertices[: faces.max() + 1].double().numpy()
    rim = rig.surface.mirror[: len(vertices)].numpy() == np.arange(len(vertices))
    vertices[:, 0] = np.where(rim, 0, vertices[:, 0].clip(LEAST_X / 10))
    weights = rig.surface.weight_table.T[: len(vertices)].double().numpy()
    vertices, faces = decimate(vertices, faces, weights, triangles // 2)
    if 2 * len(faces) > triangles:
        raise Artic3dError(f"this animal's skin has so many handles that it needs {2 * len(faces)} triangles")
    return mirrored(vertices, faces)
