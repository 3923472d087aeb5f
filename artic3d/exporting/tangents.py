"""The frames in which a normal map is written."""

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.mesh import vertex_normals
from artic3d.model.rig import Rig


def tangents(rig: Rig) -> Tensor:
    """(W, 4) at the split vertices, as glTF has them: towards the texture's right, and the sign that gives its top."""
    surface = rig.surface
    source, _, corners = surface.split
    sides, (u, v) = rig.vertices[surface.faces].diff(dim=1), surface.uvs.diff(dim=1)[..., None].unbind(2)
    turn = (u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]).sign()
    steps = torch.cat([sides[:, 0] * v[:, 1] - sides[:, 1] * v[:, 0], sides[:, 0] * u[:, 1] - sides[:, 1] * u[:, 0]], 1)
    sums = torch.zeros(len(source), 6).index_add_(0, corners.flatten(), (turn * steps).repeat_interleave(3, 0))
    (right, up), normals = sums.split(3, 1), vertex_normals(rig.vertices, surface.faces)[source]
    right = right + 1e-12 * torch.tensor([1, 2, 3])  # a face with no area in the atlas gives no direction
    right = F.normalize(right - normals * (right * normals).sum(1, keepdim=True), dim=1, eps=1e-20)
    return torch.cat([right, torch.where((torch.linalg.cross(normals, right) * up).sum(1, True) < 0, -1.0, 1.0)], 1)


def in_tangent_space(wanted: Tensor, normals: Tensor, tangents: Tensor) -> Tensor:
    """(T, 3) colours from 0 to 1, that turn (T, 3) normals with these (T, 4) tangents into the wanted ones."""
    normals, right = F.normalize(normals, dim=1), F.normalize(tangents[:, :3], dim=1)
    up = torch.linalg.cross(normals, right) * tangents[:, 3:].sign()
    x, y, z = ((axis * wanted).sum(1) for axis in (right, up, normals))
    return (F.normalize(torch.stack([x, y, z.clamp_min(LEAST_RISE)], 1), dim=1) + 1) / 2


LEAST_RISE = 0.2  # no normal may point into the surface
