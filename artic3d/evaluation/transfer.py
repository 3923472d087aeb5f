"""Carrying a user's points from one photo to others, over the animals' common surface."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from artic3d.evaluation.surface import PhotoMesh
from artic3d.model.rig import Animal
from artic3d.runtime.devices import one_thread
from artic3d.runtime.errors import Artic3dError

REACH = 0.1  # of the crop: how far beside the animal a point may lie


class Carried(NamedTuple):
    x: float
    y: float
    hidden: bool  # behind the animal, or outside the photo


@one_thread()
def carry(points: Sequence[Sequence[float]], source: Animal, targets: list[Animal]) -> dict[str, list[Carried]]:
    start, clicked = PhotoMesh.of(source), np.array(points, float).reshape(-1, 2)
    riders, (width, height) = start.exactly_under(np.nan_to_num(clicked)), start.size
    for (x, y), landed in zip(clicked, riders.on(start.vertices)[:, :2].numpy()):
        if not np.linalg.norm(landed - (x, y)) <= REACH * source.crop.side:
            raise Artic3dError(f"{x:g},{y:g} is not on the animal of {source.id}, whose photo is {width} x {height}")

    def on(mesh: PhotoMesh) -> list[Carried]:
        there = riders.on(mesh.vertices)
        return [
            Carried(x, y, not shown) for (x, y, _), shown in zip(there.tolist(), mesh.exactly_visible(there).tolist())
        ]

    return {animal.id: on(PhotoMesh.of(animal)) for animal in targets}
