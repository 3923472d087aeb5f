"""Priors on each view's camera and joints."""

from torch import Tensor

from artic3d.fitting.cameras import lens_of
from artic3d.fitting.losses.term import State, loss, robust
from artic3d.model.body_plans import LIMBS
from artic3d.runtime.devices import constant

LENS_SPREAD = 0.5  # which costs 1
REAR_COST, REAR_SHARPNESS, REAR_ONSET = 15, 8, 4.5  # half the cost is paid within 56 degrees of straight behind


@loss("camera", ranks_views=True)
def camera_loss(state: State) -> Tensor:
    """For want of the anatomy probe, it also guesses that people prefer an animal's face to its rump."""
    poses, likely = state.poses, state.cameras
    total = ((poses.angles[:, 1:] - likely.tilts) / likely.spreads).square().sum(1)
    total = total + ((poses.lens - lens_of(poses.zoom, likely.focals)) / LENS_SPREAD).square()
    if likely.azimuths is None:
        total = total + REAR_COST * (-REAR_SHARPNESS * poses.angles[:, 0].detach().cos() - REAR_ONSET).sigmoid()
    return total


FACING_KNEE = 0.4  # radians, past which the probe is more likely wrong than inexact


@loss("facing", ranks_views=True)
def facing_loss(state: State) -> Tensor:
    """Near a profile, no outline tells a view from a little in front from one a little behind. The probe can."""
    azimuth, read = state.poses.angles[:, 0], state.cameras.azimuths
    if read is None:
        return 0 * azimuth
    squared = 2 * (1 - (azimuth - read).cos()) / FACING_KNEE**2
    return squared / (1 + squared)


FACING_COSINE = 0.5  # a view is free within 60 degrees of the user's word


@loss("given_facing", ranks_views=True)
def given_facing_loss(state: State) -> Tensor:
    azimuth, given = state.poses.angles[:, 0], state.facings
    if given is None:
        return 0 * azimuth
    return (FACING_COSINE - (azimuth - given.nan_to_num()).cos()).relu() * given.isfinite()


POSE_KNEE = 1.0  # in a joint's usual swing
SPLAY_COST, SWERVE = 0.3, 8  # a long neck's turn counts as this many of a leg's


@loss("pose", ranks_views=True)
def pose_loss(state: State) -> Tensor:
    """Heavy-tailed, so that the rest pose is the usual one, and not halfway between standing and lying.

    Legs that twist or swing sideways pay in full: a silhouette would gladly cross them. So does a neck of many
    bones, which would sooner swerve towards the camera than curve.
    """
    joints, tightness, bones = state.poses.joints, state.doubt**0.5, state.model.skeleton.bones
    stiffness = {"leg": 1, "neck": SWERVE * (sum(bone.role == "neck" for bone in bones) > LIMBS["neck"].bones)}
    splay = joints[..., 1:] * constant([stiffness.get(bone.role, 0) for bone in bones], joints)[:, None]
    return tightness * (robust(joints.square(), POSE_KNEE).sum((1, 2)) + SPLAY_COST * splay.square().sum((1, 2)))


SYMMETRY_KNEE = 0.5  # in a joint's usual swing; twin legs in a stride differ by more


@loss("symmetry")
def symmetry_loss(state: State) -> Tensor:
    joints = state.poses.joints
    return robust((joints - state.model.mirrored(joints))[..., 0].square(), SYMMETRY_KNEE).sum(1) / 2
