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
class Curves:
    """How one phase went."""

    free: list[str]
    terms: dict[str, Tensor]  # (steps,) each weighted term's mean over the views


@dataclass(frozen=True)
class Fit:
    """A model in the photos' poses."""

    model: Model
    poses: Poses
    features: VertexFeatures
    space: ShapeSpace | None = None  # for photos that are added later
    warps: Tensor | None = None  # (N, 3, V) added to each photo's rest shape
    individual: bool = False  # whether each photo has a shape of its own, which every later phase then sees
    curves: tuple[Curves, ...] = ()  # of the phases that led here

    def finished(self) -> Posed:
        """Each photo's own animal."""
        posed = self.model.pose(self.model.shape(self.poses.photo, detail=True), self.poses)
        return posed if self.warps is None else replace(posed, rest=posed.rest + self.warps[self.poses.photo])

    def of_photos(self, photos: list[int]) -> Fit:
        """A copy with these photos alone, in this order. Those without a view stay without."""
        shape, viewed = self.model.shape, self.poses.photo.tolist()
        shape = shape.with_photos({name: values[photos] for name, values in shape.own().items()})
        rows = [viewed.index(photo) for photo in photos if photo in viewed]
        numbers = self.poses.photo.new_tensor([n for n, photo in enumerate(photos) if photo in viewed])
        return replace(
            self,
            model=Model(shape.to(numbers.device), self.model.surface),
            poses=replace(self.poses[rows], photo=numbers),
            features=replace(self.features, sums=self.features.sums[photos]),
            warps=None if self.warps is None else self.warps[photos],
        )

    def to(self, device: torch.device) -> Fit:
        return replace(
            self,
            model=Model(copy.deepcopy(self.model.shape).to(device), self.model.surface.to(device)),
            poses=Poses(*(value.to(device) for value in vars(self.poses).values())),
            features=VertexFeatures(*(value.to(device) for value in vars(self.features).values())),
            space=None if self.space is None else self.space.to(device),
            warps=None if self.warps is None else self.warps.to(device),
        )
