"""Priors on each view's camera and joints."""

from torch import Tensor

from artic3d.fitting.losses.term import State, loss, robust
from artic3d.fitting.targets import Targets
from artic3d.runtime.devices import constant

USUAL_ELEVATION = 0.12  # radians
ELEVATION_SPREAD, ROLL_SPREAD, LENS_SPREAD = 0.25, 0.1, 0.5  # each of which costs 1
REAR_COST, REAR_SHARPNESS, REAR_ONSET = 15, 8, 4.5  # half the cost is paid within 56 degrees of straight behind


READ_ERROR = 0.7  # of the spread of the probe's angles over the ensemble


def usual_tilt(targets: Targets, photos: Tensor) -> tuple[Tensor, Tensor] | None:
    """Birds in flight and insects are seen from any angle, and the probe can tell which."""
    if not targets.anatomy:
        return None
    tilts = targets.anatomy.angles[:, 1:]
    spreads = READ_ERROR * (tilts - constant((USUAL_ELEVATION, 0), tilts)).square().mean(0).sqrt()
    return tilts[photos], spreads.maximum(constant((ELEVATION_SPREAD, ROLL_SPREAD), tilts))


@loss("camera", ranks_views=True)
def camera_loss(state: State) -> Tensor:
    """People hold cameras level, at about the animal's height, and prefer its face to its rump.

    The last is a guess, for want of the anatomy probe.
    """
    azimuth, tilt = state.poses.angles[:, 0], state.poses.angles[:, 1:]
    usual, spreads = state.tilt or (
        constant((USUAL_ELEVATION, 0), tilt),
        constant((ELEVATION_SPREAD, ROLL_SPREAD), tilt),
    )
    level = ((tilt - usual) / spreads).square().sum(1) + (state.poses.lens / LENS_SPREAD).square()
    return (
        level + (state.facing is None) * REAR_COST * (-REAR_SHARPNESS * azimuth.detach().cos() - REAR_ONSET).sigmoid()
    )


FACING_KNEE = 0.4  # radians, past which the probe is more likely wrong than inexact


@loss("facing", ranks_views=True)
def facing_loss(state: State) -> Tensor:
    """Near a profile, no outline tells a view from a little in front from one a little behind. The probe can."""
    azimuth = state.poses.angles[:, 0]
    if state.facing is None:
        return 0 * azimuth
    squared = 2 * (1 - (azimuth - state.facing).cos()) / FACING_KNEE**2
    return squared / (1 + squared)


POSE_KNEE = 1.0  # in a joint's usual swing
SPLAY_COST = 0.3


@loss("pose", ranks_views=True)
def pose_loss(state: State) -> Tensor:
    """Heavy-tailed, so that the rest pose is the usual one, and not halfway between standing and lying.

    Legs that twist or swing sideways pay in full: a silhouette would gladly cross them.
    """
    joints, tightness = state.poses.joints, state.doubt**0.5
    splay = joints[..., 1:] * constant([bone.role == "leg" for bone in state.model.skeleton.bones], joints)[:, None]
    return tightness * (robust(joints.square(), POSE_KNEE).sum((1, 2)) + SPLAY_COST * splay.square().sum((1, 2)))


SYMMETRY_KNEE = 0.5  # in a joint's usual swing; twin legs in a stride differ by more


@loss("symmetry")
def symmetry_loss(state: State) -> Tensor:
    joints = state.poses.joints
    return robust((joints - state.model.mirrored(joints))[..., 0].square(), SYMMETRY_KNEE).sum(1) / 2
