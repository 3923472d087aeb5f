"""One labelled animal, and its way from the picture that it was drawn on to the upright photo."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_masks

from artic3d.data.images import Turn, has_shape
from artic3d.geometry.boxes import Box
from artic3d.runtime.errors import Artic3dError


@dataclass(frozen=True)
class Annotation:
    """One animal. Points are in pixels of a picture of `size`, unless `in_percent` says otherwise."""

    name: str  # the photo's file
    keypoints: dict[str, tuple[float, float]] = field(default_factory=dict)  # the visible ones
    box: Box | None = None
    outline: Any = None  # a mask, or COCO's polygons or run lengths
    size: tuple[int, int] | None = None
    in_percent: bool = False
    kind: str = ""  # the file's word for what it is
    crowd: bool = False

    def in_pixels(self, size: tuple[int, int]) -> Annotation:
        """On a photo of this size. It may have been drawn on a resized copy."""
        drawn = self.size or size
        if not has_shape(drawn, size):
            raise Artic3dError(f"{self.name} was annotated at {drawn[0]} x {drawn[1]}, but it is {size[0]} x {size[1]}")
        scale = np.divide(size, 100 if self.in_percent else drawn)
        return self._mapped(lambda points: points * scale, lambda mask: mask.resize(size), size, drawn != size)

    def turned(self, turn: Turn) -> Annotation:
        """From the pixels as they are stored to the upright ones."""
        assert self.size
        size, method = self.size, turn.method
        if method is None:
            return self
        upright = (size[1], size[0]) if turn.swaps_sides else size
        return self._mapped(lambda points: turn.moved(points, size), lambda mask: mask.transpose(method), upright, True)

    def _mapped(
        self,
        move: Callable[[np.ndarray], np.ndarray],
        redraw: Callable[[Image.Image], Image.Image],
        size: tuple[int, int],
        mask_changes: bool,
    ) -> Annotation:
        points = move(np.reshape(list(self.keypoints.values()), (-1, 2))).tolist()
        mask = self.mask() if mask_changes else None
        return replace(
            self,
            keypoints={name: (x, y) for name, (x, y) in zip(self.keypoints, points)},
            box=self.box and box_around(move(np.reshape(self.box, (2, 2)))),
            outline=self.outline if mask is None else np.asarray(redraw(Image.fromarray(mask))),
            size=size,
            in_percent=False,
        )

    def keypoint_box(self) -> Box:
        return box_around(np.array(list(self.keypoints.values())))

    def mask(self) -> np.ndarray | None:
        if self.outline is None or isinstance(self.outline, np.ndarray) or self.size is None:
            return self.outline
        encoded = self.outline
        if isinstance(encoded, list):
            encoded = coco_masks.merge(coco_masks.frPyObjects(encoded, *self.size[::-1]))
        elif isinstance(encoded["counts"], list):
            encoded = coco_masks.frPyObjects(encoded, *encoded["size"])
        return coco_masks.decode(encoded) > 0

    @property
    def extent(self) -> Box:
        return self.box or (self.keypoint_box() if self.keypoints else (0, 0, 0, 0))

    @property
    def area(self) -> float:
        left, top, right, bottom = self.extent
        return (right - left) * (bottom - top)


def box_around(points: np.ndarray) -> Box:
    left, top, right, bottom = np.append(points.min(0), points.max(0)).tolist()
    return left, top, right, bottom
