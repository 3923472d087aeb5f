"""The warp and the shape space, the priors on both, and what later phases keep of each photo's own animal."""

from dataclasses import replace

import pytest
import torch
from known_animals import WEIGHTS, fitted, gap, phase_of, photographed, standing, unposed

from artic3d.fitting.objective import Objective
from artic3d.fitting.warp import HANDLES, Warp
from artic3d.model.animal import Model
from artic3d.model.space import ShapeSpace

IMAGE = ["silhouette", "outline", "semantic"]
OWN = {"rate": (0.025, 0.003), "size": 128}
NEWCOMER = {"steps": 48, "rate": (0.04, 0.015), "size": 96}


def without_legs(targets, row):
    """Masks that end at this row, as in tall grass, with nothing to say so."""
    masks = targets.masks.clone()
    masks[:, 0, row:] = 0
    return replace(targets, masks=masks)


def on(fit, *names):
    """(V,) which vertices belong to the bones whose names start so."""
    bones = [bone for name, bone in fit.model.skeleton.index.items() if name.startswith(names)]
    return torch.isin(fit.model.surface.part, torch.tensor(bones))


@pytest.fixture(scope="module")
def plain():
    return photographed(standing([1.57, 1.57, -1.57]))


@pytest.fixture(scope="module")
def humped(plain):
    """The first photo's animal has a hump, and the others have none. The fit has not seen it."""
    fit, rest = plain[0], unposed(plain[0])[0]
    warps = torch.zeros(3, 3, len(rest))
    warps[0, 1] = 0.1 * (-((rest - torch.tensor([0, 0.2, -0.1])).norm(dim=1) / 0.16).square()).exp()
    true, targets = photographed(replace(fit, warps=warps))
    return true, replace(true, warps=None), targets


def test_a_warp_recovers_one_photos_hump(humped):
    true, fit, targets = humped
    after = fitted(fit, targets, phase_of(["warp"], [*IMAGE, "warp"], **OWN))
    hump = true.warps[0, 1] > 0.06
    heights = after.warps[:, 1, hump].mean(1) / true.warps[0, 1, hump].mean()
    assert 0.55 < heights[0] < 1.1 and heights[1:].abs().max() < 0.05


def test_handles_move_what_is_near_them_on_one_side_and_a_jagged_move_strains_most(plain):
    fit = plain[0]
    warp, handles = Warp(fit.model, fit.features.vertices, 2), fit.features.vertices[:, :HANDLES].flatten()
    shin = on(fit, "front_leg_3.L", "front_leg_4.L")[handles]
    warp.moves[:, 2, shin] = 0.05
    warp.moves[1, 2, shin] *= (-1) ** torch.arange(int(shin.sum()))
    moved = warp.offsets()[0, 2]
    foot, twin = (moved[on(fit, f"front_leg_4.{side}")].mean() for side in "LR")
    assert foot > 0.04 and twin < 0.25 * foot and moved[on(fit, "hind", "neck", "tail")].max() < 1e-3
    assert warp.strain()[1] > 2 * warp.strain()[0] > 0


def test_the_warp_prior_keeps_an_animal_whose_mask_lost_its_feet_whole(plain):
    true, targets = plain
    free, held = (
        unposed(fitted(true, without_legs(targets, 100), phase_of(["warp"], losses, **OWN))) - unposed(true)
        for losses in (["silhouette"], ["silhouette", "warp"])
    )
    a, b, _ = true.model.surface.faces.T
    assert gap(held, 0) < 0.85 * gap(free, 0) and gap(held[:, a], held[:, b]) < 0.7 * gap(free[:, a], free[:, b])


@pytest.fixture(scope="module")
def herd():
    """Five animals that differ in the length of their legs and, less, in that of their necks; and their space."""
    model = standing([0.0] * 5).model
    legs, neck = (
        torch.tensor([bone.name.startswith(name) for bone in model.skeleton.half])
        for name in (("hind", "front"), "neck")
    )
    lengths = torch.tensor([[-0.2, 0.1], [-0.1, -0.05], [0, -0.1], [0.1, -0.05], [0.2, 0.1]])
    model.shape.own_length.copy_(0.05 + lengths @ torch.stack([legs, neck]).float())
    return model, ShapeSpace.of(model, list(range(5)))


def newcomer(space, *coefficients):
    fit = standing([1.4])
    own = space(torch.tensor([[*coefficients, 0, 0]], dtype=torch.float32))
    return replace(fit, model=Model(fit.model.shape.with_photos(own), fit.model.surface), space=space)


def test_the_shape_space_has_the_herds_mean_and_spread_largest_first(herd):
    model, space = herd
    lengths, directions = model.shape.own_length, space.directions["own_length"]
    assert len(space) == 4 and torch.allclose(space(torch.zeros(1, 4))["own_length"][0], lengths.mean(0), atol=1e-6)
    assert torch.allclose(directions.T @ directions, lengths.T.cov(), atol=1e-5)
    assert torch.allclose(space(torch.eye(4))["own_length"], lengths.mean(0) + directions, atol=1e-6)
    shin, neck = (model.skeleton.index[name] for name in ("hind_leg_3.L", "neck_2"))
    assert directions[0, shin].abs() > 0.15 and directions[1, neck].abs() > 0.08 and directions[2:].abs().max() < 0.01


def test_a_newcomer_is_recovered_in_the_shape_space(herd):
    true, targets = photographed(newcomer(herd[1], 1.2, -1.0))
    start = replace(true, model=newcomer(herd[1], 0, 0).model)
    after = fitted(start, targets, phase_of(["space"], [*IMAGE, "space"], **NEWCOMER))
    assert gap(unposed(after), unposed(true)) < 0.1 * gap(unposed(start), unposed(true))


def test_the_space_prior_keeps_a_newcomer_whose_mask_lost_its_legs_near_the_usual(herd):
    true, targets = photographed(newcomer(herd[1], 0, 0))
    free, held = (
        unposed(fitted(true, without_legs(targets, 88), phase_of(["space"], losses, **NEWCOMER)))
        for losses in (["silhouette"], ["silhouette", "space"])
    )
    assert gap(held, unposed(true)) < 0.5 * gap(free, unposed(true))


@pytest.fixture(scope="module")
def finished(humped):
    """After a per-photo phase, with proportions, detail and a warp of each photo's own."""
    _, fit, targets = humped
    free = ["camera", "joints", "proportions", "detail", "warp"]
    return fitted(fit, targets, phase_of(free, list(WEIGHTS), steps=20, **OWN)), targets


@pytest.mark.parametrize("free", [["camera"], ["joints"], ["bones"], ["proportions"], ["warp"]])
def test_a_later_phase_starts_from_each_photos_own_animal(free, finished):
    fit, targets = finished
    assert fit.warps.abs().max() > 0.01 and all(values.abs().max() > 0.01 for values in fit.model.shape.own().values())
    posed = Objective(fit, targets, phase_of(free, IMAGE)).state().posed
    assert torch.allclose(posed.rest.mT, unposed(fit), atol=1e-6)


def test_a_later_phase_keeps_the_warps_and_the_own_shapes(finished):
    fit, targets = finished
    after = fitted(fit, targets, phase_of(["camera", "joints"], IMAGE, steps=6))
    assert after.individual and torch.equal(unposed(after), unposed(fit))
    assert not torch.equal(after.poses.joints, fit.poses.joints)


def test_a_second_warp_adds_to_the_first(finished):
    fit, targets = finished
    after = fitted(fit, targets, phase_of(["warp"], [*IMAGE, "warp"], steps=2, rate=(1e-3, 1e-3)))
    assert 0 < (after.warps - fit.warps).norm() < 0.1 * fit.warps.norm()
