"""The losses, one function each. Those that compare a view with its photo are in `image`; the priors are here."""

import uuid
from collections.abc import Callable, Container, Mapping

from torch import Tensor

from artic3d.fitting.losses.body import collision_loss, limits_loss
from artic3d.fitting.losses.ground import ground_loss
from artic3d.fitting.losses.image import keypoints_loss, pins_loss
from artic3d.fitting.losses.pose import camera_loss, facing_loss, given_facing_loss, pose_loss, symmetry_loss
from artic3d.fitting.losses.shape import (
    bones_loss,
    fairness_loss,
    laplacian_loss,
    normal_loss,
    proportions_loss,
    space_loss,
    warp_loss,
)
from artic3d.fitting.losses.term import Loss, State
from artic3d.runtime.errors import Artic3dError

PRIORS = (
    keypoints_loss,
    pins_loss,
    ground_loss,
    camera_loss,
    facing_loss,
    given_facing_loss,
    pose_loss,
    limits_loss,
    collision_loss,
    symmetry_loss,
    bones_loss,
    proportions_loss,
    space_loss,
    laplacian_loss,
    warp_loss,
    normal_loss,
    fairness_loss,
)


def own_losses(functions: Mapping[str, Callable[[State], Tensor]], taken: Container[str]) -> tuple[Loss, ...]:
    """A user's. Nothing can tell whether a function is the one that a stored step was given, so each counts as new."""
    if clash := next((name for name in functions if name in taken), None):
        raise Artic3dError(f"the fit has a loss called {clash} already; give yours another name")
    return tuple(Loss(value, name, (), True, uuid.uuid4().hex) for name, value in functions.items())
