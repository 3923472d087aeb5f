"""Forward kinematics and linear blend skinning."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy import ndarray
from torch import Tensor

from artic3d.runtime.compiled import arrays, own_row, serial
from artic3d.runtime.devices import indices


def posed_from_rest(rotations: Tensor, joints: Tensor, parents: list[int]) -> Tensor:
    """(N, B, 3, 4) transforms, from (N, B, 3, 3) rotations about (N or 1, B, 3) rest joints, relative to parents.

    Each round joins every chain to the one above it, so a tree of depth d takes log2(d) batched products.
    """
    if (
        rotations.is_cpu
        and rotations.dtype == joints.dtype == torch.float32
        and not (rotations.requires_grad or joints.requires_grad)
    ):
        return torch.from_numpy(_chained(*arrays(rotations, joints), np.array(parents)))
    shift = joints[..., None] - rotations @ joints[..., None]
    identity = torch.eye(4, device=rotations.device)
    chains = F.pad(torch.cat([rotations, shift], -1), (0, 0, 0, 1)) + identity * identity[3]
    chains = torch.cat([chains, identity.expand(len(chains), 1, 4, 4)], 1)
    top = len(parents)
    above = [top if parent < 0 else parent for parent in parents] + [top]
    while min(above) < top:
        chains = chains.index_select(1, indices(above, chains)) @ chains
        above = [above[bone] for bone in above]
    return chains[:, :-1, :3]


@serial
def _chained(rotations: ndarray, joints: ndarray, parents: ndarray) -> ndarray:
    """The Numba twin of `posed_from_rest`, for finished animals."""
    out = np.empty((len(rotations), len(parents), 3, 4), np.float32)
    for n in range(len(out)):
        rest = own_row(joints, n)
        for b, parent in enumerate(parents):
            for i in range(3):
                shift = out[n, parent, i, 3] if parent >= 0 else 0
                for k in range(3):
                    entry, above = rotations[n, b, i, k], np.float32(i == k)
                    if parent >= 0:
                        entry, above = np.float32(0), out[n, parent, i, k]
                        for j in range(3):
                            entry += out[n, parent, i, j] * rotations[n, b, j, k]
                    out[n, b, i, k] = entry
                    shift += (above - entry) * rest[b, k]
                out[n, b, i, 3] = shift
    return out


def carried(points: Tensor, transforms: Tensor) -> Tensor:
    """(N, B, 3): a point of each bone, such as its end, from (N or 1, B, 3) at rest and (N, B, 3, 4) transforms."""
    return (transforms[..., :3] * points[:, :, None]).sum(3) + transforms[..., 3]


def skin(vertices: Tensor, weights: Tensor, transforms: Tensor) -> Tensor:
    """Move (N or 1, 3, V) vertices by (N, B, 3, 4) transforms, blended by (B, V) weights."""
    if len(vertices) == 1:  # one product, with nothing stored for each pose and vertex
        weighted = weights[:, None] * F.pad(vertices, (0, 0, 0, 1), value=1.0)
        return transforms.transpose(1, 2).flatten(2) @ weighted.flatten(0, 1)
    columns = [column.mT @ weights for column in transforms.unbind(-1)]
    posed = columns[3]
    for column, coordinate in zip(columns, vertices.split(1, 1)):
        posed = posed.addcmul(column, coordinate)
    return posed
