"""Forward kinematics and linear blend skinning."""

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.runtime.devices import indices


def posed_from_rest(rotations: Tensor, joints: Tensor, parents: list[int]) -> Tensor:
    """(N, B, 3, 4) transforms, from (N, B, 3, 3) rotations about (N or 1, B, 3) rest joints, relative to parents.

    Each round joins every chain to the one above it, so a tree of depth d takes log2(d) batched products.
    """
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
