"""The state of the optimisation."""

import copy
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artic3d.fitting.features import VertexFeatures
from artic3d.model.animal import Model, Posed
from artic3d.model.pose import Poses
from artic3d.model.space import ShapeSpace


@dataclass(frozen=True)
class Fit:
    """A model in the photos' poses."""

    model: Model
    poses: Poses
    features: VertexFeatures
    space: ShapeSpace | None = None  # for photos that are added later
    warps: Tensor | None = None  # (M, 3, V) what the last phase added to each rest shape

    def finished(self) -> Posed:
        """Each photo's own animal."""
        posed = self.model.pose(self.model.shape(self.poses.photo, detail=True), self.poses)
        return posed if self.warps is None else replace(posed, rest=posed.rest + self.warps)

    def of_photos(self, photos: list[int]) -> Fit:
        """A copy with these photos alone, in this order. Those without a view stay without."""
        shape, viewed = self.model.shape, self.poses.photo.tolist()
        shape = shape.with_photos({name: values[photos] for name, values in shape.own().items()})
        rows = [viewed.index(photo) for photo in photos if photo in viewed]
        numbers = self.poses.photo.new_tensor([n for n, photo in enumerate(photos) if photo in viewed])
        return Fit(
            Model(shape.to(numbers.device), self.model.surface),
            replace(self.poses[rows], photo=numbers),
            replace(self.features, sums=self.features.sums[photos]),
            warps=None if self.warps is None else self.warps[rows],
        )

    def to(self, device: torch.device) -> Fit:
        return Fit(
            Model(copy.deepcopy(self.model.shape).to(device), self.model.surface.to(device)),
            Poses(*(value.to(device) for value in vars(self.poses).values())),
            VertexFeatures(*(value.to(device) for value in vars(self.features).values())),
            self.space and self.space.to(device),
            None if self.warps is None else self.warps.to(device),
        )
