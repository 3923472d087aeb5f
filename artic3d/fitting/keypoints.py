"""Keypoints that the user gives. Their names mean nothing: the photos show where each lies on the animal."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artic3d.data.photos import Photo
from artic3d.fitting.matching import Matches, sightings
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.perception.observations import Observations
from artic3d.runtime.progress import listed, log

FEWEST_PHOTOS = 2  # in which a name must be used to say anything
NEAR = 0.12  # in half-sides of the crop: a vertex further than this from a keypoint is more likely misplaced
HIDDEN_COST, VISIBILITY_SIZE = 0.25, 96  # against a vertex that is far away; and the render's size


@dataclass(frozen=True)
class Keypoints:
    points: Tensor  # (N, 2, J) in the crop
    given: Tensor  # (N, J) 1 or 0
    places: Tensor | None = None  # (J, 3) on the animal at rest, once a fit has shown them

    def __getitem__(self, rows: list[int]) -> Keypoints:
        return replace(self, points=self.points[rows], given=self.given[rows])

    def to(self, device: torch.device) -> Keypoints:
        return replace(self, points=self.points.to(device), given=self.given.to(device))

    @staticmethod
    def of(photos: list[Photo], seen: Observations) -> Keypoints | None:
        by_id, rows, astray = {photo.id: photo for photo in photos}, [], []
        for id, crop in zip(seen.ids, seen.crops):
            row = {name: crop.place(x, y) for name, x, y in by_id[id].keypoints}
            if lost := 2 * sum(max(map(abs, xy)) > 1 for xy in row.values()) > len(row):
                astray.append(by_id[id].name)
            rows.append({} if lost else row)
        if astray:
            log.warning("the keypoints of %s are not on the animal that was found there; give a box", listed(astray))
        names = sorted(name for name in set().union(*rows) if sum(name in row for row in rows) >= FEWEST_PHOTOS)
        if not names:
            return None
        points = torch.tensor([[row.get(name, (0.0, 0.0)) for name in names] for row in rows])
        given = torch.tensor([[float(name in row) for name in names] for row in rows])
        return Keypoints(points.mT, given)

    @torch.no_grad()
    def placed(self, model: Model, poses: Poses) -> Keypoints:
        """Each at the vertex that these views show nearest to it. A photo that is badly fitted is outvoted."""
        rest = model.shape()
        vertices = model.outer_vertices(rest).nonzero()[:, 0]
        ours, visible = sightings(model.pose(model.shape(poses.photo), poses), vertices, VISIBILITY_SIZE)
        costs = ours.new_zeros(self.given.shape[1], len(vertices))
        for view, shown, theirs, given in zip(ours, visible, self.points[poses.photo], self.given[poses.photo]):
            squared = (torch.cdist(theirs.T, view.T) / NEAR).square()
            costs += given[:, None] * (squared / (1 + squared) + HIDDEN_COST * (shown == 0))
        return replace(self, places=model.surface.vertices(rest)[0].T[vertices[costs.argmin(1)]])

    def pins(self, model: Model, photos: Tensor) -> Matches | None:
        """For a model of the same bones, on any surface."""
        if self.places is None:
            return None
        nearest = torch.cdist(self.places, model.surface.vertices(model.shape())[0].T).argmin(1)
        return Matches(nearest.expand(len(photos), -1), self.points[photos], self.given[photos] / len(nearest))
