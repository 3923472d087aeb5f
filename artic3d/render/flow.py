"""Surface flow: where the point at each pixel of one frame is in another."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.render.raster import Raster

VALIDITY_POWER = 4  # of the share of a cell that is not hidden
DEPTH_TOLERANCE = 0.02  # in image heights


@dataclass(frozen=True)
class Flow:
    offsets: Tensor  # (N, H, W, 2), in image sides
    valid: Tensor  # (N, H, W, 1): 0 where the other frame hides that point

    def warp(self, other: Tensor) -> Tensor:
        """The other frames' (N, H, W, C) values, brought to where they lie in these."""
        _, height, width, _ = self.offsets.shape
        identity = torch.eye(2, 3, device=other.device)[None]
        grid = F.affine_grid(identity, [1, 1, height, width], align_corners=False) + 2 * self.offsets
        warped = F.grid_sample(other.permute(0, 3, 1, 2), grid, padding_mode="border", align_corners=False)
        return warped.permute(0, 2, 3, 1)

    def shrunk(self, size: int) -> Flow:
        """For a latent grid. A cell that is partly hidden counts for little."""
        offsets, valid = (
            F.adaptive_avg_pool2d(v.permute(0, 3, 1, 2), size).permute(0, 2, 3, 1) for v in (self.offsets, self.valid)
        )
        return Flow(offsets, valid**VALIDITY_POWER)

    @staticmethod
    def join(flows: list[Flow]) -> Flow:
        return Flow(torch.cat([flow.offsets for flow in flows]), torch.cat([flow.valid for flow in flows]))


def surface_flow(here: Raster, there: Raster) -> Flow:
    """Between two poses of the same meshes. The background stands still, and is hidden where the mesh moves over it."""
    _, height, width = here.fragments.face.shape
    ends = here.interpolate(torch.cat([there.vertices - here.vertices, there.vertices], 2)[:, here.faces])
    visible = there.visible(ends[..., 3:].flatten(1, 2), DEPTH_TOLERANCE * height).view_as(here.fragments.face)
    valid = torch.where(here.fragments.face >= 0, visible, there.fragments.face < 0)
    return Flow(ends[..., :2] / ends.new_tensor([width, height]), valid[..., None].float())
