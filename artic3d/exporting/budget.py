"""The same animals with fewer triangles."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from artic3d.exporting.tangents import in_tangent_space, tangents
from artic3d.geometry.mesh import face_normals, unit, vertex_normals
from artic3d.model.rig import Rig
from artic3d.model.surface import INFLUENCES, Surface
from artic3d.runtime.errors import Artic3dError
from artic3d.skin.fuse import edge_lengths, unwrap
from artic3d.skin.remesh import mirrored, remesh
from artic3d.skin.weights import Capsules, strongest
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


LEAST_X = 1e-4  # of a vertex off the rim, which the remesher knows by its x of 0
TRIES = 8
ENOUGH, AIM = 0.92, 0.96  # shares of the budget
AIM_DAMPING = 0.8  # the power of the last miss by which the next try is corrected
STRAY = 0.015  # of the animal's size: how far the middle of a face may lie from the old surface
REFINED_REACH, REFINEMENT = 0.7, 0.75  # in edge lengths: how far around a stray face edges shorten, and to what


def _coarsen(rig: Rig, triangles: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A fused skin lists its left half first."""
    faces = rig.surface.faces[: len(rig.surface.faces) // 2].numpy()
    vertices = rig.vertices[: faces.max() + 1].double().numpy()
    rim = rig.surface.mirror[: len(vertices)].numpy() == np.arange(len(vertices))
    vertices[:, 0] = np.where(rim, 0, vertices[:, 0].clip(LEAST_X))
    capsules = Capsules(rig.starts.numpy(), rig.ends.numpy(), np.array([bone.radii for bone in rig.skeleton.bones]))
    aim, tries, detail = float(triangles), [], np.ones(len(vertices))
    dense = KDTree(np.concatenate([vertices, vertices[faces].mean(1)]))
    for _ in range(TRIES):
        sizes = detail * edge_lengths(vertices, faces, capsules, rig.skeleton, aim)
        half = remesh(vertices, faces, sizes)
        # A long triangle can cut across a hollow, as at the base of a neck. The next try is finer there.
        gaps, nearest = dense.query(half[0][half[1]].mean(1))
        astray = dense.data[nearest[gaps > STRAY * np.ptp(vertices, axis=0).max()]]
        if len(astray):
            detail[KDTree(astray).query(vertices)[0] < REFINED_REACH * sizes] *= REFINEMENT
        count = 2 * len(half[1])
        tries.append((count, gaps.max(), half))
        if ENOUGH * triangles <= count <= triangles and not len(astray):
            break
        aim *= (AIM * triangles / count) ** AIM_DAMPING
    if within := [entry for entry in tries if entry[0] <= triangles]:
        return mirrored(*_straddling(*min(within, key=lambda entry: entry[1] / entry[0])[2], dense))
    raise Artic3dError(f"this animal's limbs need at least {min(count for count, *_ in tries)} triangles")


STRADDLE_STEPS, STRADDLE_RATE = 2, 0.35


def _straddling(vertices: np.ndarray, faces: np.ndarray, dense: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """A face whose corners lie on the old surface cuts under every bulge. They give way, most for the worst face."""
    rim = vertices[:, 0] == 0
    for _ in range(STRADDLE_STEPS):
        middles, normals = vertices[faces].mean(1), unit(face_normals(vertices, faces))
        heights = ((dense.data[dense.query(middles)[1]] - middles) * normals).sum(1, keepdims=True)
        sums = np.zeros((len(vertices), 4))
        np.add.at(sums, faces, (np.column_stack([heights * normals, np.ones(len(faces))]) * heights**2)[:, None])
        vertices = vertices + STRADDLE_RATE * sums[:, :3] / sums[:, 3:].clip(1e-12)
        vertices[:, 0] = np.where(rim, 0, vertices[:, 0].clip(LEAST_X))
    return vertices, faces
