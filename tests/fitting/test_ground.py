"""Each ground loss by itself sets a disturbed animal right. The error is measured on the mesh, not by the loss."""

from dataclasses import replace

import pytest
import torch
import trimesh
from known_animals import fitted, in_model, phase_of, photographed, standing
from scipy.spatial import ConvexHull

from artic3d.detail.soles import with_level_soles
from artic3d.fitting.losses import ground
from artic3d.fitting.losses.term import loss
from artic3d.fitting.objective import Objective
from artic3d.synthetic.creature import Breed

PHASE = phase_of(["joints"], ["ground"], steps=60, rate=(0.02, 0.002))


@pytest.fixture(scope="module")
def scene():
    return photographed(standing([1.3]))


def bent(fit, **bends):
    """The bones whose names start so, each by this many of its usual swings."""
    poses = fit.poses[:]
    for name, bone in fit.model.skeleton.index.items():
        poses.joints[0, bone, 0] += sum(bend for start, bend in bends.items() if name.startswith(start))
    return replace(fit, poses=poses)


def found(state):
    return ground.find_ground(state.model, state.posed, state.poses, state.probes, state.known)


def state_of(fit, targets):
    return Objective(fit, targets, PHASE).state()


def under(term, fit, targets):
    return fitted(fit, targets, PHASE, [loss("ground")(lambda state: term(found(state)))])


def soles(fit):
    """(legs, 3) the lowest point of each foot."""
    feet = [in_model(fit)[0, fit.model.surface.part == leg[-1]] for leg in fit.model.skeleton.legs]
    return torch.stack([foot[foot[:, 1].argmin()] for foot in feet])


def unevenness(fit):
    return float(soles(fit)[:, 1].max() - soles(fit)[:, 1].min())


def test_plane_brings_the_feet_of_a_tilted_animal_level(scene):
    tilted = bent(scene[0], spine_1=0.4)
    after = under(ground.plane_loss, tilted, scene[1])
    assert unevenness(tilted) > 0.05 and unevenness(after) < 0.006


def test_plane_hardly_pulls_on_a_lifted_foot(scene):
    def pull(bend):
        fit = bent(scene[0], **{"front_leg_3.L": bend})
        fit.poses.joints.requires_grad_()
        (gradient,) = torch.autograd.grad(ground.plane_loss(found(state_of(fit, scene[1]))).sum(), fit.poses.joints)
        return float(gradient[0, fit.model.skeleton.index["front_leg_3.L"], 0].abs())

    assert pull(3) < 0.1 * pull(1)


def test_below_lifts_a_tail_out_of_the_ground():
    def depth(fit):
        return float(soles(fit)[:, 1].mean() - in_model(fit)[0, :, 1].min())

    sunk, targets = photographed(standing([1.3], Breed(legs=0.27)))
    after = under(ground.below_loss, sunk, targets)
    assert depth(sunk) > 0.07 and depth(after) < 0.02


def test_balance_brings_the_feet_back_under_the_weight(scene):
    def margin(fit):
        """How far inside its feet the centre of mass lies."""
        x, _, z = trimesh.Trimesh(in_model(fit)[0], fit.model.surface.faces, process=False).center_mass
        return -(ConvexHull(soles(fit)[:, ::2]).equations @ (x, z, 1)).max()

    leaning = bent(scene[0], front_leg_1=0.75, hind_leg_1=0.75)
    after = under(ground.balance_loss, leaning, scene[1])
    assert margin(leaning) < -0.1 and margin(after) > 0.06


def test_the_ground_loss_is_the_sum_of_the_three_and_counts_in_a_phase(scene):
    fit = bent(scene[0], spine_1=0.3, front_leg_1=0.4, hind_leg_1=0.4)
    at_first = found(state_of(fit, scene[1]))
    terms = [float(term(at_first)) for term in (ground.plane_loss, ground.below_loss, ground.balance_loss)]
    after = fitted(fit, scene[1], PHASE)
    curve = after.curves[-1].terms["ground"]
    assert min(terms) > 1e-3 and float(curve[0]) == pytest.approx(PHASE.weights["ground"] * sum(terms))
    assert unevenness(after) < 0.2 * unevenness(fit)


def test_an_animal_that_hangs_below_its_feet_or_does_not_show_them_is_left_free(scene):
    def value(fit, targets):
        return float(ground.ground_loss(state_of(fit, targets))["ground"])

    tilted, in_grass = bent(scene[0], spine_1=0.4), scene[1].masks.clone()
    in_grass[:, 1, 80:] = 0
    assert value(tilted, scene[1]) > 0.1 and value(tilted, replace(scene[1], masks=in_grass)) == 0
    last = Objective(tilted, replace(scene[1], masks=in_grass), replace(PHASE, free=["joints", "warp"])).state()
    assert float(ground.ground_loss(last)["ground"]) > 0.1
    brushing, hanging = (photographed(standing([1.3], Breed(legs=legs))) for legs in (0.27, 0.15))  # the tail
    assert value(*brushing) > 0.1 and value(*hanging) == 0


def test_soles_that_sculpting_left_uneven_are_made_level_but_a_lifted_foot_stays(scene):
    before = bent(scene[0], **{"front_leg_1.L": -1.5})
    skeleton, table = before.model.skeleton, before.model.surface.weight_table
    lifted = soles(before)[:, 1] > soles(before)[:, 1].min() + ground.LIFT
    shares = torch.stack([table[leg[len(leg) // 2 :]].sum(0) for leg in skeleton.legs])
    warps = torch.tensor([0, 1.0, 0])[None, :, None] * (torch.tensor([0.03, 0.02, -0.01, 0]) @ shares)
    sculpted = replace(before, warps=warps)
    uneven, level = (soles(fit)[:, 1] - soles(before)[:, 1] for fit in (sculpted, with_level_soles(before, sculpted)))
    assert [skeleton.bones[leg[0]].name for leg, up in zip(skeleton.legs, lifted) if up] == ["front_leg_1.L"]
    hind = torch.tensor([skeleton.bones[leg[0]].name.startswith("hind") for leg in skeleton.legs])
    assert uneven[hind].std() > 0.01 > 10 * level[hind].std()
    assert level[~hind] == pytest.approx(uneven[~hind], abs=1e-4)
