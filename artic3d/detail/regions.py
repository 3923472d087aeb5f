"""The parts of an animal that are looked at closely, and where they lie in a photo."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artic3d.config import PerceptionSettings
from artic3d.data.images import read_rgb
from artic3d.data.masks import given_mask
from artic3d.data.photos import Photo
from artic3d.model.animal import Model
from artic3d.perception.dino import Dino
from artic3d.perception.windows import Window, look_closely

HEAD_GRID, FEET_GRID = 24, 16  # patches across a window
MARGIN = 1.3  # a window's side over its region's
LEAST_SIDE = 0.15  # of the whole crop
MEMBER = 0.5  # of a vertex's weight


@dataclass(frozen=True)
class Region:
    bones: list[int]
    is_head: bool
    share: Tensor  # (V,) of each vertex's weight that lies on those bones
    vertices: Tensor  # (P,) those that mostly do
    twins: Tensor  # (P,) the rows of their mirror images

    @property
    def grid(self) -> int:
        return HEAD_GRID if self.is_head else FEET_GRID


def regions(model: Model) -> list[Region]:
    """The head with its ears, if there is one; and then each pair of feet."""
    skeleton, mirror = model.skeleton, model.surface.mirror

    def region(bones: list[int], is_head: bool) -> Region:
        share = model.surface.weight_table[bones].sum(0)
        share = (share + share[mirror]) / 2
        vertices = (share >= MEMBER * share.max()).nonzero()[:, 0]
        return Region(bones, is_head, share, vertices, torch.searchsorted(vertices, mirror[vertices]))

    ears = [n for n, bone in enumerate(skeleton.bones) if bone.role == "ear"]
    feet = [leg[len(leg) // 2 :] for leg in skeleton.legs if skeleton.bones[leg[0]].side > 0]
    found = [region(bones + [skeleton.twins[bone] for bone in bones], False) for bones in feet]
    return [region(skeleton.face + ears, True), *found] if skeleton.face else found


def windows_of(
    dino: Dino, settings: PerceptionSettings, parts: list[Region], row: tuple[Photo, Window, Tensor]
) -> list[Window]:
    """The whole crop, and one for each region, given the (2, V) vertices in that crop."""
    photo, whole, points = row
    crops, crop = [], whole.crop
    for region in parts:
        low, high = ((points[:, region.vertices] + 1) * crop.side / 2).aminmax(dim=1)
        side = max(MARGIN * float((high - low).max()), LEAST_SIDE * crop.side)
        left, top = ((low + high - side) / 2 + torch.tensor([crop.left, crop.top])).tolist()
        # At least its middle lies in the photo.
        x, y, end_x, end_y = crop.window or (0, 0, crop.width, crop.height)
        left, top = min(max(left, x - side / 2), end_x - side / 2), min(max(top, y - side / 2), end_y - side / 2)
        crops.append(replace(crop, left=left, top=top, side=side))
    image = read_rgb(photo.path, min((c.side / (r.grid * dino.patch) for c, r in zip(crops, parts)), default=1))
    drawn = given_mask(photo) is not None
    return [whole, *(look_closely(dino, settings, image, whole, c, r.grid, drawn) for c, r in zip(crops, parts))]
