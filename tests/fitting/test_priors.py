"""Each prior by itself sets a disturbed animal right, in the real loop. The error is never the loss's own value."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from known_animals import CPU, WEIGHTS, fitted, gap, in_model, phase_of, photographed, standing, unposed

from artic3d.fitting.anatomy import MATCH_COSTS
from artic3d.fitting.loop import optimise
from artic3d.fitting.losses import PRIORS
from artic3d.fitting.losses.image import IMAGE_LOSSES
from artic3d.fitting.losses.time import Timeline
from artic3d.fitting.remodel import on_surface
from artic3d.skin.fuse import fuse


@pytest.fixture(scope="module")
def scene():
    return photographed(standing())


@pytest.fixture
def true(scene):
    return scene[0]


@pytest.fixture
def fit(true):
    return true.to(CPU).of_photos([0, 1])


@pytest.fixture
def targets(scene):
    return scene[1]


def mesh_of(fit):
    return trimesh.Trimesh(unposed(fit)[0], fit.model.surface.faces, process=False)


def test_every_loss_has_a_weight_and_every_weight_a_loss():
    priors = *PRIORS, *Timeline(*[None] * 5).losses()
    assert sorted([*IMAGE_LOSSES, *MATCH_COSTS, *(prior.name for prior in priors)]) == sorted(WEIGHTS)


def test_camera_levels_a_view_and_leaves_its_azimuth(true, fit, targets):
    fit.poses.angles[:, 1:] = torch.tensor([[0.7, -0.4], [-0.4, 0.3]])
    fit.poses.lens[:] = torch.tensor([0.6, -0.7])
    poses = fitted(fit, targets, phase_of(["camera"], ["camera"], steps=60)).poses
    assert ((poses.angles[:, 1] > 0.08) & (poses.angles[:, 1] < 0.16)).all()
    assert poses.angles[:, 2].abs().max() < 0.02 and poses.lens.abs().max() < 0.03
    assert torch.equal(poses.angles[:, 0], true.poses.angles[:, 0])


def test_camera_ranks_a_view_from_behind_last(true, targets):
    views = true.poses[[0, 0, 0]]
    views.angles[:, 0] = torch.tensor([0, torch.pi / 2, torch.pi])
    _, (front, side, rear) = optimise(replace(true, poses=views), targets, phase_of(["camera"], {"camera": 1}, steps=0))
    assert abs(side - front) < 0.5 and rear > side + 10


def test_pose_brings_the_joints_back_to_rest(true, fit, targets):
    fit.poses.joints.normal_(0, 0.7)
    after = fitted(fit, targets, phase_of(["joints"], ["pose"]))
    assert gap(in_model(after), in_model(true)) < 0.05 * gap(in_model(fit), in_model(true))


def test_pose_minds_a_splayed_leg_more_than_a_bent_one_and_forgives_a_deep_bend(true, targets):
    views, knee = true.poses[[0, 0, 0]], true.model.skeleton.index["hind_leg_2.L"]
    views.joints[:, knee] = torch.tensor([[3.0, 0, 0], [6, 0, 0], [0, 0, 3]])
    _, (bent, folded, splayed) = optimise(replace(true, poses=views), targets, phase_of(["joints"], ["pose"], steps=0))
    assert 0 < 2 * bent < folded < 2.6 * bent and splayed > 1.4 * bent


def test_symmetry_brings_twin_legs_together_where_they_are(fit, targets):
    left, right = (fit.model.skeleton.index[f"front_leg_2.{side}"] for side in "LR")
    fit.poses.joints[:, [left, right], 0] = torch.tensor([1.5, 0.3])
    bends = fitted(fit, targets, phase_of(["joints"], ["symmetry"])).poses.joints[:, [left, right], 0]
    assert (bends - 0.9).abs().max() < 0.03


@pytest.mark.parametrize("parameter", ["turn", "socket", "length", "girth", "width"])
def test_bones_brings_the_shared_shape_back_to_the_skeleton(parameter, true, fit, targets):
    values = fit.model.shape.get_parameter(parameter)
    values += torch.empty_like(values).normal_(0, 0.1)
    after = fitted(fit, targets, phase_of(["bones"], ["bones"]))
    assert gap(unposed(after), unposed(true)) < 0.1 * gap(unposed(fit), unposed(true))


@pytest.mark.parametrize("parameter", ["own_length", "own_girth"])
def test_proportions_brings_an_animal_back_to_the_shared_ones(parameter, true, fit, targets):
    fit.model.shape.get_parameter(parameter).normal_(0.1, 0.1)
    fit = replace(fit, poses=fit.poses[:1])  # of two photos, the one that matches worse is held ever tighter
    after = fitted(fit, targets, phase_of(["proportions"], ["proportions"], steps=100, rate=(0.1, 0.01)))
    assert gap(unposed(after), unposed(true)) < 0.02 * gap(unposed(fit), unposed(true))


def test_proportions_prefers_a_leggy_animal_to_one_with_uneven_bones(fit, targets):
    def cost(*changes):
        fit.model.shape.own_length[0, fit.model.skeleton.legs[0]] = torch.tensor(changes)
        phase = phase_of(["proportions"], {"proportions": 1}, steps=0)
        return optimise(replace(fit, poses=fit.poses[:1]), targets, phase)[1]

    assert cost(0.2, -0.2, 0.2, -0.2) > 5 * cost(0.2, 0.2, 0.2, 0.2) > 0


@pytest.mark.parametrize(("free", "parameter"), [("parts", "mlps.shared"), ("detail", "mlps.own")])
def test_laplacian_smooths_rough_parts(free, parameter, true, fit, targets):
    fit.model.shape.get_parameter(parameter).normal_(0, 0.3)
    after = fitted(fit, targets, phase_of([free], ["laplacian"], steps=60, rate=(0.1, 0.01)))

    def roughness(fit):
        smoothing = trimesh.smoothing.laplacian_calculation(mesh_of(true))
        offsets = (unposed(fit) - unposed(true))[0].numpy()
        return np.linalg.norm(offsets - smoothing @ offsets, axis=1).mean()

    assert roughness(after) < 0.25 * roughness(fit)
    assert gap(unposed(after), unposed(true)) < 0.15 * gap(unposed(fit), unposed(true))


def test_normal_irons_out_creases(true, fit, targets):
    def creases(fit):
        return (mesh_of(fit).face_adjacency_angles > np.radians(80)).mean()

    fit.model.shape.mlps.shared.normal_(0, 0.6)
    after = fitted(fit, targets, phase_of(["parts"], ["normal"], steps=60, rate=(0.1, 0.01)))
    assert creases(fit) > 0.03 and creases(after) < 0.15 * creases(fit)


def test_fairness_flattens_lumps_and_spares_thin_legs(true, targets):
    smooth = on_surface(true, fuse(true.model.shape, 9000))
    surface, normals = smooth.model.surface, torch.tensor(mesh_of(smooth).vertex_normals.copy()).float()
    trunk = surface.part < 2
    strokes = 0.15 * trunk[:, None] * torch.randn(len(surface), 1) * normals
    lumpy = replace(smooth, model=replace(smooth.model, surface=surface.sculpted(strokes)))
    after = fitted(lumpy, targets, phase_of(["skin"], ["fairness"], steps=50, rate=(0.05, 0.01)))

    def dents(fit):
        mesh = mesh_of(fit)
        on_trunk = trunk.numpy()[mesh.face_adjacency_edges[:, 0]]
        return (mesh.face_adjacency_angles * ~mesh.face_adjacency_convex)[on_trunk].mean()

    def off(fit):
        return gap(unposed(fit)[:, trunk], unposed(smooth)[:, trunk])

    assert dents(after) - dents(smooth) < 0.4 * (dents(lumpy) - dents(smooth)) and off(after) < 0.9 * off(lumpy)
    shins = torch.isin(surface.part, torch.tensor([leg[2] for leg in true.model.skeleton.legs]))
    assert ((unposed(after) - unposed(smooth))[0] * normals).sum(1)[shins].mean().abs() < 0.005  # of a radius of 0.026
