"""One watertight, mirror-symmetric, skinned mesh from the shared shape's parts."""

import copy

import numpy as np
import torch
import xatlas

from artic3d.geometry.mesh import averaging, face_normals, unit, vertex_normals_numpy
from artic3d.geometry.sphere import sphere
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Skeleton
from artic3d.model.surface import INFLUENCES, Surface
from artic3d.runtime.errors import Artic3dError
from artic3d.skin.remesh import mirrored, remesh
from artic3d.skin.spread import spread_limbs
from artic3d.skin.volume import union_half
from artic3d.skin.weights import Capsules, skin_weights, strongest

VOXELS = 210  # along the diagonal of the animal's box
LIMB_GAP, THINNEST_CAPSULE = 5, 2  # in voxels: between the spread limbs, and a radius
VOXEL_SCALES = 1.0, 1.07, 1.2  # a grid can meet a saddle so that the rim pinches; another grid does not
THINNEST_BLADE = 2.2  # half its thickness in voxels, while it is fused: a thinner one would be worn down to a rod
KEPT = 0.8  # the share of that thickening which the skin keeps, so that a rim is round and no knife's edge
FIN_KEPT = 0.5  # a fin is small, and with more it would be a rod
TAPS = 6  # points of each part's sphere that a vertex follows


@torch.no_grad()
def fuse(shape: Shape, triangles: int) -> Surface:
    """A skin of about this many triangles."""
    from trimesh import Trimesh

    skeleton, rest = shape.skeleton, copy.deepcopy(shape).cpu()()
    true_points = rest.points[0].mT.double().numpy()
    voxel = float(np.linalg.norm(np.ptp(true_points, axis=(0, 1)))) / VOXELS
    rest_points = _thickened(true_points, sphere(shape.subdivisions).faces, skeleton, THINNEST_BLADE * voxel)
    spread = spread_limbs(skeleton, rest, LIMB_GAP * voxel).double().numpy()

    def posed(points: np.ndarray) -> np.ndarray:
        return points @ spread[..., :3].swapaxes(1, 2) + spread[:, None, :, 3]

    parts, segments = posed(rest_points), posed(torch.stack([rest.starts[0], rest.ends[0]], 1).numpy())
    capsules = Capsules(segments[:, 0], segments[:, 1], rest.radii[0].numpy().clip(THINNEST_CAPSULE * voxel))
    links = np.stack([segments[1:, 0], segments[skeleton.parents[1:]].mean(1)], 1)
    cores = np.concatenate([segments, links[[skeleton.limbs[b] == b for b in range(1, len(skeleton))]]])
    leaves = [b for b, bone in enumerate(skeleton.bones) if bone.side >= 0 and b not in skeleton.parents]
    tips = np.stack([parts[b, (parts[b] @ capsules.vectors[b]).argmax()] for b in leaves])
    for coarser in VOXEL_SCALES:
        fine, fine_faces = union_half(parts, sphere(shape.subdivisions).faces, cores, voxel * coarser)
        half = remesh(fine, fine_faces, edge_lengths(fine, fine_faces, capsules, skeleton, triangles), tips)
        vertices, faces, mirror = mirrored(*half)
        if Trimesh(vertices, faces, process=False).is_volume:
            break
    else:
        raise Artic3dError("the parts could not be fused into a closed skin; surface.fuse=false keeps them rigid")
    vertices = _without_lumps(vertices, faces)
    vertices = (vertices + vertices[mirror] * (-1, 1, 1)) / 2

    weights = skin_weights(vertices, faces, capsules, parts, skeleton)
    bones, weights = strongest((weights + weights[mirror][:, skeleton.twins]) / 2, INFLUENCES)
    gaps = np.linalg.norm(parts[bones] - vertices[:, None, None], axis=3)
    points, shares = strongest(-gaps, TAPS)
    taps = (bones[..., None] * parts.shape[1] + points).reshape(len(vertices), -1)
    tap_weights = (weights[..., None] * shares).reshape(taps.shape)

    # Skinning is linear in each vertex, so it can be undone exactly.
    blend = np.einsum("vk,vkij->vij", weights, spread[bones])
    at_rest = np.linalg.solve(blend[..., :3], vertices[..., None] - blend[..., 3:])[..., 0]
    kept = np.array([FIN_KEPT if bone.role == "fin" else KEPT for bone in skeleton.bones])
    followed = rest_points + kept[:, None, None] * (true_points - rest_points)
    lift = at_rest - np.einsum("vk,vki->vi", tap_weights, followed.reshape(-1, 3)[taps])
    uvs = unwrap(at_rest, faces, (np.isin(bones, skeleton.face) * weights).sum(1))
    arrays = (faces, uvs, bones, weights, taps, tap_weights, lift, mirror)
    return Surface(*(torch.tensor(a.astype(np.float32) if a.dtype.kind == "f" else a) for a in arrays), len(skeleton))  # type: ignore[call-arg, arg-type]


def _thickened(parts: np.ndarray, faces: np.ndarray, skeleton: Skeleton, least: float) -> np.ndarray:
    """(B, L, 3) parts, with the two sides of each flat one at least this far from its middle.

    The skin is made on these, and then follows the true parts, so it is thinner again.
    """
    parts = parts.copy()
    for points, bone in zip(parts, skeleton.bones):
        if any(bone.flat):
            normal = unit(np.array(bone.flat))
            heights = vertex_normals_numpy(points, faces) @ normal
            points += np.outer(heights * max(least - (1 - np.linalg.norm(bone.flat)) * min(bone.radii), 0), normal)
    return parts


LEAST_GIRTH = 0.004  # a radius, in the model's units
SHARPEST_RIM = 0.022  # the same for a blade's rim, below which wings would take all the triangles
FULL_GIRTH = 0.4  # of the thickest radius: from there on, edges have the usual length
LEAST_THICKNESS, THICKNESS_POWER = 0.15, 0.4  # on thinner parts they shrink as this power, down to this share of that
HEAD_SHORTENING = 0.15  # a share of the length
VERTICES_A_SMOOTHING = 1000  # a finer mesh needs more passes
LIMB_EDGE = 0.16  # of the usual length: the cap on a limb's edges, kept between the next two
SHORTEST_LIMB_EDGE, LONGEST_LIMB_EDGE = 0.95, 1.4  # in its radii; past that it has too few sides to keep its length
USUAL_EDGE_BRACKET = 1e-4, 1e2  # in the model's units


def edge_lengths(
    vertices: np.ndarray, faces: np.ndarray, capsules: Capsules, skeleton: Skeleton, triangles: float
) -> np.ndarray:
    """For each vertex of a half mesh. Even, but shorter on the head, and short enough to go round a thin limb."""
    from scipy.optimize import brentq

    gaps, radii = capsules.measure(vertices)
    nearest = gaps.argmin(1)
    rims = (radii * [1 - np.linalg.norm(bone.flat) for bone in skeleton.bones]).clip(SHARPEST_RIM).clip(max=radii)
    girth = np.minimum(rims, radii + gaps)[np.arange(len(gaps)), nearest].clip(LEAST_GIRTH)
    areas = np.bincount(faces.ravel(), np.linalg.norm(face_normals(vertices, faces), axis=1).repeat(3) / 6)
    head = np.array([bone.role in ("neck", "head") for bone in skeleton.bones])[nearest]
    thickness = (girth / (FULL_GIRTH * capsules.radii.max())).clip(LEAST_THICKNESS, 1)
    relative = thickness**THICKNESS_POWER * (1 - HEAD_SHORTENING * head)
    smooth = averaging(faces, len(vertices))
    for _ in range(1 + len(vertices) // VERTICES_A_SMOOTHING):
        relative, girth = smooth @ relative, smooth @ girth

    def lengths(usual: float) -> np.ndarray:
        round_a_limb = np.clip(LIMB_EDGE * usual, SHORTEST_LIMB_EDGE * girth, LONGEST_LIMB_EDGE * girth)
        return np.minimum(usual * relative, round_a_limb)

    def excess(usual: float) -> float:
        return 2 * (areas / lengths(usual) ** 2).sum() / (3**0.5 / 4) - triangles

    shortest, longest = USUAL_EDGE_BRACKET
    return lengths(brentq(excess, shortest, longest) if excess(longest) < 0 else longest)


TAUBIN_STEPS, TAUBIN_ROUNDS = (0.6, -0.63), 12  # towards the neighbours' mean, and a little further back


def _without_lumps(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Taubin's smoothing, which does not shrink."""
    smooth = averaging(faces, len(vertices))
    for step in TAUBIN_STEPS * TAUBIN_ROUNDS:
        vertices = vertices + step * (smooth @ vertices - vertices)
    return vertices


ATLAS_SIDE, CHART_PADDING = 512, 2  # in texels
FACE_SCALE = 1.8  # how much finer the face's texels are


def unwrap(vertices: np.ndarray, faces: np.ndarray, face: np.ndarray) -> np.ndarray:
    """(F, 3, 2) coordinates in one atlas. `face` is each vertex's share in the animal's face."""
    faces = faces + len(vertices) * (face[faces].mean(1, keepdims=True) > 0.5)  # onto a larger copy of the mesh
    used, faces = np.unique(faces, return_inverse=True)
    vertices = np.concatenate([vertices, FACE_SCALE * vertices])[used]
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.resolution, packing.padding = ATLAS_SIDE, CHART_PADDING
    atlas.add_mesh(vertices.astype(np.float32), faces.astype(np.uint32))
    atlas.generate(pack_options=packing)
    _, corners, uvs = atlas[0]
    return uvs[corners]
