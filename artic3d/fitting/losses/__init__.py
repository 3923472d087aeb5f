"""The losses, one function each. Those that compare a view with its photo are in `image`; the priors are here."""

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
