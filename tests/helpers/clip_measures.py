"""What a looping clip does to the skin and the feet, from the vertices alone."""

import numpy as np
import trimesh

PLANTED = 0.002  # of the animal's size: a foot so near the ground


def measured(rig, clip):
    """`travel` is the least of any foot's, over the back's height; `slip` the most in a cycle, over the stride."""
    frames, rest, faces = clip.vertices(rig).numpy(), rig.vertices.numpy(), rig.surface.faces.numpy()
    size, floor, stride = np.ptp(rest, axis=0).max(), rest[:, 1].min(), clip.speed * float(clip.times[-1])
    spine = [n for n, bone in enumerate(rig.skeleton.bones) if bone.role == "body"]
    back = rest[np.isin(rig.surface.part, spine), 1].max() - floor
    travels, slips, downs = [], [], []
    for leg in rig.skeleton.legs:
        foot = frames[:, rig.foot(leg)]
        downs.append(down := foot[..., 1].min(1) < floor + PLANTED * size)
        moves = np.diff(foot, axis=0)[np.arange(len(foot) - 1), foot[:-1, :, 1].argmin(1)][:, ::2]
        moves[:, 1] += stride / len(moves)
        slips.append(np.linalg.norm(moves[down[:-1] & down[1:]], axis=1).sum() / (stride or back))
        travels.append(np.ptp(foot[:, rest[rig.foot(leg), 1].argmin(), 2]) / back)

    mesh = trimesh.Trimesh(rest, faces, process=False)
    first, second = mesh.edges_unique.T
    folded, stretched = [], []
    for vertices in frames[:: 1 if len(frames) < 50 else 6]:
        corners = vertices[faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        folded.append((normals[mesh.face_adjacency].prod(1).sum(1) < 0).mean())
        ratios = np.linalg.norm(vertices[first] - vertices[second], axis=1) / mesh.edges_unique_length.clip(1e-9)
        stretched.append(((ratios > 2) | (ratios < 0.5)).mean())
    return {
        "travel": min(travels, default=0),
        "slip": max(slips, default=0),
        "airborne": 1 - np.any(downs, 0).mean(),
        "sunk": max(floor - frames[..., 1].min(), 0) / size,
        "folded": max(folded),
        "stretched": max(stretched),
    }
