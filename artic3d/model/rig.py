"""Finished animals, as plain arrays that need no MLP: what is stored, painted, animated and exported."""

import statistics
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from artic3d.geometry.camera import Camera
from artic3d.geometry.crops import Crop
from artic3d.geometry.rotations import from_vectors
from artic3d.model.skeleton import Skeleton
from artic3d.model.skinning import carried, posed_from_rest, skin
from artic3d.model.surface import Surface

FOOT_SHARE = 0.6  # of the most weight that any vertex has on the lower half of a leg
FIT_TO_LEND = 0.3  # the quality below which an animal loses worth


@dataclass(frozen=True)
class Rig:
    """One animal at rest. The skeleton gives names, parents and roles; the joints are the animal's own."""

    skeleton: Skeleton
    surface: Surface
    vertices: Tensor  # (V, 3)
    starts: Tensor  # (B, 3)
    ends: Tensor  # (B, 3)

    def at_rest(self, frames: int = 1) -> Tensor:
        """(frames, B, 3, 3) rotations."""
        return torch.eye(3).repeat(frames, len(self.skeleton), 1, 1)

    def transforms(self, rotations: Tensor) -> Tensor:
        return posed_from_rest(rotations, self.starts[None], self.skeleton.parents)

    def posed(self, rotations: Tensor) -> Tensor:
        """(K, V, 3) from (K, B, 3, 3) rotations about the model's axes, each relative to the bone's parent."""
        return skin(self.vertices.T[None], self.surface.weight_table, self.transforms(rotations)).mT

    def skinned(self, vertices: Tensor, transforms: Tensor) -> Tensor:
        """(K, 3, V) of only these vertices, from (K, B, 3, 4) transforms."""
        return skin(self.vertices[vertices].T[None], self.surface.weight_table[:, vertices], transforms)

    def heights(self, rotations: Tensor) -> Tensor:
        """(K, V): the y of `posed`, for a third of the work."""
        return skin(self.vertices.T[None], self.surface.weight_table, self.transforms(rotations)[:, :, 1:2])[:, 0]

    @cached_property
    def floor(self) -> float:
        """The height of the ground at rest."""
        return float(self.vertices[:, 1].min())

    @cached_property
    def extent(self) -> Tensor:
        """(3,) its width, height and length at rest."""
        return self.vertices.amax(0) - self.vertices.amin(0)

    @property
    def size(self) -> float:
        return float(self.extent.max())

    def scale_for(self, height: float | None) -> float:
        return height / float(self.extent[1]) if height else 1

    def scaled(self, factor: float) -> Rig:
        return replace(self, vertices=factor * self.vertices, starts=factor * self.starts, ends=factor * self.ends)

    def length(self, bones: list[int]) -> float:
        return float((self.ends[bones] - self.starts[bones]).norm(dim=1).sum())

    def carried_by(self, bone: int) -> Tensor:
        """(V,) which vertices mostly follow this bone, or those that hang from it."""
        return self.surface.weight_table[torch.tensor(self.skeleton.lineage[:, bone])].sum(0) > 0.5

    def foot(self, leg: list[int]) -> Tensor:
        """The vertices that mostly follow the lower half of this leg."""
        share = self.surface.weight_table[leg[len(leg) // 2 :]].sum(0)
        return (share >= FOOT_SHARE * share.max()).nonzero()[:, 0]


@dataclass(frozen=True)
class Doubt:
    reason: str
    advice: str  # what the user can do about it


@dataclass(frozen=True)
class Animal:
    """The animal of one photo."""

    id: str
    rig: Rig
    rotations: Tensor  # (B, 3, 3), the photo's pose
    camera: Camera  # into pixels of the upright photo
    crop: Crop
    iou: float  # of its silhouette with the mask that it was fitted to
    faults: list[str] = field(default_factory=list)  # why the fit is poor, if it is
    quality: float | None = None  # from 0 to 1. A run of format 4 or older has none
    doubts: list[Doubt] = field(default_factory=list)  # the gravest first; a fit that is not poor may have some too

    @property
    def standing(self) -> float:
        """Its quality; or, in an older run, what its faults suggest."""
        return (0.1 if self.faults else 1) if self.quality is None else self.quality

    @property
    def worth(self) -> float:
        """As a source of colour for other animals."""
        return self.iou**2 * min(self.standing / FIT_TO_LEND, 1) ** 2

    def summary(self) -> str:
        """How good it is; and if it is poor, the gravest reason, and what to do."""
        figure = "" if self.quality is None else f": quality {self.quality:.2f}"
        advice = f" {self.doubts[0].advice}" if self.doubts else ""
        return self.id + figure + (f", poor: {self.faults[0]}.{advice}" if self.faults else "")

    def as_high_as(self, height: float | None) -> Animal:
        """At rest; and as much further away as it is larger, which its photo cannot tell."""
        factor = self.rig.scale_for(height)
        camera = replace(self.camera, perspective=self.camera.perspective / factor, scale=self.camera.scale / factor)
        return replace(self, rig=self.rig.scaled(factor), camera=camera)

    def posed(self) -> Tensor:
        """(V, 3) in the model's frame."""
        return self.rig.posed(self.rotations[None])[0]

    def joints(self) -> Tensor:
        """(B, 3) where each bone ends, in the model's frame."""
        return carried(self.rig.ends[None], self.rig.transforms(self.rotations[None]))[0]

    def in_photo(self) -> Tensor:
        """(V, 3): x and y in pixels of the upright photo, and depth in pixels at the animal's own distance."""
        return self.camera.with_depth(self.posed())

    def in_crop(self, size: int) -> Tensor:
        """(V, 3) for the renderer."""
        return self.camera.into(self.crop, size).pixels(self.posed())


def well_fitted(animals: list[Animal]) -> list[int]:
    """Those that are not poor; and where most are, the better half."""
    middle = statistics.median(animal.standing for animal in animals)
    return [n for n, animal in enumerate(animals) if not animal.faults or animal.standing >= middle]


@dataclass(frozen=True)
class Texture:
    colours: Tensor  # (S, S, 3) uint8
    confidence: Tensor  # (S, S) uint8: 255 where the photo shows the texel squarely, 0 where it is a guess


def pitched(angles: Tensor) -> Tensor:
    """(..., 3, 3) rotations about the animal's left. A positive angle lowers the nose."""
    return from_vectors(torch.nn.functional.pad(angles[..., None], (0, 2)))
