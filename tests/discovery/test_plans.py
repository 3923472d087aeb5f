import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from conftest import BRIEF
from known_animals import CPU, fitted, phase_of
from known_readings import read_truly

import artic3d
from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.data.corrections import Correction
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.discovery.plans import grafted, planned, take_census
from artic3d.fitting import bake
from artic3d.fitting.ambiguities import depth_reversed
from artic3d.fitting.features import VertexFeatures
from artic3d.fitting.fit import Fit
from artic3d.fitting.objective import Objective
from artic3d.fitting.pins import JointPins
from artic3d.fitting.remodel import new_model
from artic3d.fitting.search import as_read
from artic3d.fitting.targets import Evidence, Targets
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Skeleton, parse_skeleton
from artic3d.skin.fuse import fuse


def skeleton_from(seen):
    census = take_census(seen)
    return planned(next(iter(census.plans)), census, seen)


def placed(seen):
    model, targets = new_model(skeleton_from(seen), len(seen), 2, 0, CPU), Targets.of(seen, CPU)
    return Fit(model, as_read(model, targets), VertexFeatures.empty(model, len(seen), 4)), targets


MAMMAL = {"leg": 4, "tail": 1, "ear": 2}
KINDS = {
    "pawed": (MAMMAL, {"head", "spine_2", "front_leg_1.L", "hind_leg_4.R", "ear.L"}),
    "antlered": (MAMMAL | {"horn": 2}, {"horn_2.R", "tine.L"}),
    "trunked": (MAMMAL, {"trunk_3"}),
    "wading": ({"leg": 2, "tail": 1}, {"leg_4.L", "neck_5"}),
    "upright": ({"leg": 2, "tail": 1, "wing": 2}, {"wing_3.R"}),
    "soaring": ({"tail": 1, "wing": 2}, {"wing_1.L"}),
    "cruising": ({"fin": 7, "tail": 1}, {"dorsal_fin", "pectoral_fin.L", "upper_tail_fin"}),
    "waisted": ({"leg": 6}, {"middle_leg_2.L", "antenna_2.R"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_true_readings_give_the_creatures_limbs_in_a_skeleton_that_its_file_accepts(kind):
    skeleton, (limbs, names) = skeleton_from(read_truly(kind)), KINDS[kind]
    assert skeleton.census == limbs and names <= set(skeleton.index)
    assert parse_skeleton(json.loads(skeleton.to_json())) == skeleton and all(skeleton.stretches)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_bone_moves_some_skin_and_flat_parts_are_flat(kind):
    shape = Shape(skeleton := skeleton_from(read_truly(kind, 4)), 1, 2, torch.Generator()).requires_grad_(False)
    surface = fuse(shape, 6000)
    vertices = surface.vertices(shape())[0].T
    assert trimesh.Trimesh(vertices, surface.faces, process=False).is_volume
    assert [bone.name for bone, row in zip(skeleton.bones, surface.weight_table) if row.max() < 0.2] == []
    for name in {"wing_2.L", "dorsal_fin", *["ear.L"] * (kind == "trunked")} & set(skeleton.index):
        points = vertices[surface.weight_table[skeleton.index[name]] > 0.6]
        _, breadth, thickness = torch.linalg.svdvals(points - points.mean(0))
        assert thickness < 0.5 * breadth, name


def test_antlers_shrink_away_on_the_animals_that_lack_them():
    seen = read_truly("antlered", changes=lambda n: {"horns": None} if n % 2 else {})
    fit, _ = placed(seen)
    horns = torch.isin(fit.model.surface.part, torch.tensor(fit.model.skeleton.optional))
    horns &= fit.model.surface.vertices(fit.model.shape())[0, 0] > 0
    animals = bake.animals(fit, seen)
    stags, does = np.array([np.ptp(a.rig.vertices[horns].numpy(), axis=0).max() for a in animals]).reshape(-1, 2).T
    assert stags.min() > 0.25 and does.max() < 0.1 * stags.min()
    tip = fit.model.skeleton.index["horn_2.L"]
    assert torch.cdist(animals[1].rig.ends[tip, None], animals[1].rig.vertices[horns]).min() < 0.02


def test_a_standing_bird_among_flying_ones_folds_its_wings():
    fit, _ = placed(read_truly("soaring", changes=lambda n: {} if n else {"posture": "stand"}))
    spans = np.ptp((fit.poses.camera_from_model().mT @ fit.finished().camera())[:, 0].numpy(), axis=1)
    assert spans[0] < 0.35 * np.median(spans[1:])


def test_parts_tell_front_from_back_and_sides_tell_left_from_right():
    fit, targets = placed(read_truly("hoofed", changes=lambda n: {"posture": "walk"}))
    turned = replace(fit.poses[:], angles=fit.poses.angles + torch.tensor([np.pi, 0, 0]))

    def extra_cost(poses, loss):
        """Of the matches, for each photo."""

        def cost(poses, weight):
            objective = Objective(replace(fit, poses=poses), targets, phase_of([], {loss: weight}))
            objective.match(objective.state(), 2.0)
            return objective.mismatch

        return cost(poses, 1) - cost(poses, 0) - cost(fit.poses, 1) + cost(fit.poses, 0)

    assert extra_cost(turned, "parts").min() > 0.05
    assert extra_cost(depth_reversed(fit.poses, fit.model), "sides").median() > 0.005


def test_an_outlines_skeleton_takes_the_plans_ears_and_antlers_onto_its_own_head():
    plan = skeleton_from(read_truly("antlered"))
    turn = np.column_stack([trimesh.transformations.rotation_matrix(0.7, (1, 0, 0))[:3, :3], (0, 0.3, -0.2)])
    whole = plan.moved(np.repeat(turn[None], len(plan), 0))
    bare = Skeleton.from_half([bone for bone in whole.half if bone.role not in ("ear", "horn")])
    result = grafted(bare, plan)
    assert result.census == plan.census
    assert all(np.allclose(result.bones[result.index[bone.name]].end, bone.end, atol=0.01) for bone in whole.bones)


def test_a_body_plan_is_obeyed_and_a_wrong_one_is_refused(brief_run, photos, tmp_path):
    seen, settings = brief_run.observations, DiscoverySettings.of(load_settings(overrides=BRIEF))
    fit, (candidate,) = choose_skeleton(seen, Targets.of(seen, CPU), SkeletonHints(plan="hexapod"), settings)
    assert candidate.plan == "hexapod" and len(fit.model.skeleton.legs) == 6
    for options, cause in [
        ({"body_plan": "snake"}, "one of quadruped, biped, winged, fish, hexapod"),
        ({"body_plan": "biped", "reference": "00"}, "give one"),
        ({"body_plan": "Biped", "settings": ["features.anatomy=false"]}, "needs the anatomy probe"),
    ]:
        with pytest.raises(Artic3dError, match=cause):
            artic3d.fit(photos, tmp_path / "run", **options)


@pytest.mark.slow
def test_the_demos_bird_has_two_legs_and_a_long_neck(tmp_path):
    run = artic3d.demo(tmp_path, animal="bird", photos=6, config="fast", settings=["texture.size=128"])
    assert run.skeleton.census == {"leg": 2, "tail": 1} and "neck_3" in run.skeleton.index
    assert artic3d.evaluate(run, tmp_path / "ensemble/truth.json")["iou"] > 0.6
    with pytest.raises(Artic3dError, match="other photos"):
        artic3d.demo(tmp_path, photos=6)


def test_the_facing_and_the_tilt_that_were_read_bring_a_camera_back():
    fit, targets = placed(read_truly("soaring"))
    turned = replace(fit, poses=replace(fit.poses[:], angles=fit.poses.angles + 0.35))
    after = fitted(turned, targets, phase_of(["camera"], ["facing", "camera"]))
    assert (after.poses.angles - fit.poses.angles).abs().max() < 0.05


def test_the_probe_does_not_draw_back_legs_that_the_user_exchanged():
    fit, _ = placed(seen := read_truly("hoofed", 2, lambda n: {"posture": "walk"}))
    left = [bone for leg in fit.model.skeleton.legs for bone in leg if fit.model.skeleton.bones[bone].side > 0]
    fit = replace(fit, poses=fit.poses.with_swapped(left, fit.model.skeleton))
    foot = Correction(exchanged=(("hind_leg_4.L", 9.0, 9.0),))
    pins = JointPins.of({seen.ids[0]: foot}, seen, fit.model.skeleton)

    def joints(sides):
        phase = phase_of(["joints"], {"semantic": 30, "parts": 0.35, "sides": sides}, 8)
        return fitted(fit, Evidence(seen, CPU, joints=pins).targets, phase).poses.joints

    heeding, deaf = joints(1), joints(0)
    assert torch.allclose(heeding[0], deaf[0]) and not torch.allclose(heeding[1], deaf[1])
