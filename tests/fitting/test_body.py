"""Joint limits, collisions, and what keeps own shapes from hiding a wrong view."""

from dataclasses import replace

import pytest
import torch
from known_animals import CPU, fitted, phase_of, photographed, standing
from known_readings import read_truly

from artic3d.config import load_settings
from artic3d.discovery.plans import planned, take_census
from artic3d.fitting.losses.shape import sameness
from artic3d.fitting.review import _without_spare_limbs
from artic3d.fitting.search import SearchSettings, choose_views
from artic3d.fitting.targets import Evidence
from artic3d.fitting.warp import HANDLES, Warp
from artic3d.geometry.mesh import edges
from artic3d.model.body_plans import PARTS
from artic3d.model.skeleton import Bone, Skeleton


@pytest.fixture(scope="module")
def scene():
    return photographed(standing())


def ends(fit):
    """(M, B, 3) in the model's frame."""
    rest = fit.model.shape()
    transforms = fit.model.transforms(rest, fit.poses.joints)
    return (transforms[..., :3] @ rest.ends[..., None])[..., 0] + transforms[..., 3]


def test_limits_bring_back_a_wrung_neck_and_leave_a_turned_one(scene):
    fit, head = scene[0].to(CPU), scene[0].model.skeleton.index["head"]
    fit = replace(fit, poses=fit.poses[:])
    fit.poses.joints[:, head, 2] = torch.tensor([7.0, 2.0])
    wrung, turned = fitted(fit, scene[1], phase_of(["joints"], ["limits"], 80, (0.1, 0.02))).poses.joints[:, head, 2]
    assert wrung < 3.2 and turned == 2


def test_limits_straighten_a_knee_that_bends_the_wrong_way():
    def leg(n, top):
        above = f"hind_leg_{n - 1}.L" if n > 1 else "spine"
        return Bone(f"hind_leg_{n}.L", above, "leg", (0.15, top, -0.3), (0.15, top - 0.2, -0.3), (0.04, 0.04))

    spine = Bone("spine", None, "body", (0, 0.4, -0.3), (0, 0.4, 0.4), (0.15, 0.15))
    skeleton = Skeleton.from_half([spine, *(leg(n, 0.6 - 0.2 * n) for n in range(1, 5))])
    fit, targets = photographed(standing(skeleton=skeleton))
    knee = skeleton.index["hind_leg_2.L"]
    fit.poses.joints[:, knee, 0] = torch.tensor([2.5, -2.5])
    before, after = (
        ends(f)[:, knee, 2] + 0.3 for f in (fit, fitted(fit, targets, phase_of(["joints"], ["limits"], 80)))
    )
    backwards, forwards = before.argsort()
    assert after[backwards] == before[backwards] < -0.15
    assert after[forwards] < 0.1 < 0.15 < before[forwards]


def test_collision_takes_a_foot_out_of_the_belly_and_leaves_a_standing_animal(scene):
    fit, skeleton = replace(scene[0], poses=scene[0].poses[:]), scene[0].model.skeleton
    leg = skeleton.legs[0]

    def depth(fit):
        """Of the leg's deepest lower joint in the nearest bone of the body, in its radius."""
        rest, body = fit.model.shape(), [n for n, bone in enumerate(skeleton.bones) if bone.role == "body"]
        axes = torch.lerp(rest.starts[0, body], rest.ends[0, body], torch.linspace(0, 1, 9)[:, None, None])
        gaps = torch.cdist(ends(fit)[0, leg[1:]], axes.flatten(0, 1)) / rest.radii[0, body].mean(1).repeat(9)
        return float(1 - gaps.min())

    def swung(swings):
        fit.poses.joints[0, leg[0], 0] = swings
        return depth(fit)

    assert swung(max(torch.linspace(-4, 4, 33), key=swung)) > 0.15
    after = fitted(fit, scene[1], phase_of(["joints"], ["collision"], 60))
    assert depth(after) < 0.05 and not after.poses.joints[1].any()


def test_animals_that_come_out_alike_are_held_tighter_than_mixed_breeds():
    shape = standing([1.0] * 9).model.shape
    assert sameness(shape) == 1

    def spread(deviation):
        shape.own_length.normal_(0, deviation), shape.own_girth.normal_(0, deviation)
        shape.own_length[0] = 1  # one bad mask
        return sameness(shape)

    assert spread(0.2) == 1 and spread(0.03) > 10


def test_the_same_shake_costs_a_thin_leg_more_than_the_body(scene):
    model = scene[0].model
    warp, places = Warp(model, scene[0].features.vertices, 2), model.surface.vertices(model.shape())[0]
    bones = model.surface.part[scene[0].features.vertices[:, :HANDLES].flatten()]
    for row, role in zip(warp.moves, ("leg", "body")):
        chosen = [n for n, bone in enumerate(bones) if model.skeleton.bones[bone].role == role]
        row[:, chosen] = 0.03 * torch.randn(3, len(chosen))
    starts, ends = edges(model.surface.faces)
    stretches = (warp.offsets()[..., starts] - warp.offsets()[..., ends]) / (places[:, starts] - places[:, ends]).norm(
        dim=0
    )
    legs, body = (warp.moves @ warp.shear * warp.moves).sum((1, 2)) / stretches.square().sum(1).mean(1)
    assert legs > 2 * body > 0


def test_spread_wings_are_taken_out_of_a_mask_if_the_skeleton_has_none():
    seen = read_truly("soaring", 2, lambda n: {"posture": ["fly", "stand"][n]})
    body = Bone("spine", None, "body", (0, 0, -0.3), (0, 0, 0.3), (0.1, 0.1))
    wing = Bone("wing.L", "spine", "wing", (0.1, 0, 0), (0.8, 0, 0), (0.1, 0.1))
    wings, evidence = seen.readings.parts[..., PARTS["wing"]].bool().any(3) & seen.masks, Evidence(seen, CPU)
    assert _without_spare_limbs(evidence, Skeleton.from_half([body, wing])) is evidence
    after = _without_spare_limbs(evidence, Skeleton.from_half([body]))
    assert after.spared == ("00",) and torch.equal(after.seen.masks, seen.masks & ~wings)
    assert wings[0].any() and not after.seen.known[wings].any()


def test_the_search_finds_a_waders_lifted_leg():
    seen = read_truly("wading", 1)
    fit = standing((1.5, -1.5, 1.3), skeleton=planned("biped", take_census(seen), seen))
    leg, true = fit.model.skeleton.legs[0], fit.poses[:]
    true.joints[0, leg, 0] = torch.tensor([2.0, 0, -3.6, 1.0])
    lifted, targets = photographed(replace(fit, poses=true))
    after = choose_views(replace(lifted, poses=fit.poses), targets, SearchSettings.of(load_settings("fast").fit), 0)
    hocks = [bones[1] for bones in fit.model.skeleton.legs]
    assert (ends(after)[0, hocks, 1:] - ends(lifted)[0, leg[1], 1:]).norm(dim=1).min() < 0.08
