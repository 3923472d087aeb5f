import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import BRIEF, real_set
from known_animals import CPU, first_fit, walking
from PIL import Image, ImageDraw
from scipy import ndimage

from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.discovery.anatomy import find_anatomy
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.discovery.cues import Cues, find_cues
from artic3d.discovery.lift import lift
from artic3d.discovery.medial import medial_tree
from artic3d.fitting.targets import Evidence, Targets
from artic3d.inputs.folders import find_photos
from artic3d.model.shape import Shape
from artic3d.model.skeleton import parse_skeleton
from artic3d.perception.observe import observe


def drawn(strokes, head, feet):
    """A skeleton from strokes (x0, y0, x1, y1, radius) on a 200 px mask that faces right."""
    image = Image.new("1", (200, 200))
    pen = ImageDraw.Draw(image)
    for *line, radius in strokes:
        pen.line(line, 1, 2 * radius)
        pen.circle(line[:2], radius, 1)
        pen.circle(line[2:], radius, 1)
    y, x = np.mgrid[:200, :200]

    def blob(centre):
        return np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / 900)

    cues = Cues(blob(head), np.max([blob(foot) for foot in feet], 0), np.array(head) / 100 - 1, 1.0, 1.0, 1.0, 1.0)
    return lift(find_anatomy(medial_tree(np.array(image)), cues), "photo")


def stands_head_forward(skeleton):
    head, pelvis = skeleton.bones[skeleton.index["muzzle"]], skeleton.bones[0]
    return head.end[2] > pelvis.start[2] and all(
        skeleton.bones[leg[-1]].end[1] < pelvis.start[1] for leg in skeleton.legs
    )


def test_hidden_twins_are_mirrored_and_a_trunk_on_the_ground_is_no_leg():
    body = [(55, 80, 115, 80, 28), (115, 75, 158, 66, 20), (170, 70, 182, 172, 5), (35, 68, 8, 95, 3)]
    legs = [(52, 90, 50, 175, 8), (116, 90, 104, 175, 7), (120, 90, 135, 175, 7)]
    skeleton = drawn(body + legs, (162, 66), [(50, 175), (104, 175), (135, 175), (182, 175)])
    assert len(skeleton.legs) == 4 and all(len(leg) >= 3 for leg in skeleton.legs)
    assert skeleton.bones[skeleton.index["trunk_3"]].role == "other"
    assert any(bone.role == "tail" for bone in skeleton.bones) and stands_head_forward(skeleton)


def test_the_same_code_finds_a_biped():
    strokes = [
        (80, 100, 112, 85, 26),
        (112, 80, 145, 40, 13),
        (145, 40, 178, 46, 5),
        (70, 105, 12, 125, 7),
        (95, 110, 98, 185, 4),
    ]
    skeleton = drawn(strokes, (152, 41), [(98, 185)])
    assert len(skeleton.legs) == 2 and stands_head_forward(skeleton)


@pytest.mark.parametrize("seed", range(40))
def test_any_mask_gives_a_valid_skeleton(seed):
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=(96, 96)), random.uniform(2, 25))
    cues = Cues(*random.random((2, 12, 12)), random.uniform(-1, 1, 2), 1.0, 1.0, 1.0, 1.0)
    skeleton = lift(find_anatomy(medial_tree(field > np.quantile(field, random.uniform(0.3, 0.98))), cues), "photo")
    assert parse_skeleton(json.loads(skeleton.to_json())) == skeleton


@pytest.mark.slow
def test_true_masks_give_the_true_animals_limbs_with_their_joints(giraffe):
    _, seen = walking(giraffe)
    skeleton = first_fit(seen, Targets.of(seen, CPU)).model.skeleton
    roles = Counter(bone.role for bone in skeleton.bones)
    assert (
        [len(leg) for leg in skeleton.legs] == [4] * 4
        and roles["tail"] == 3
        and (roles["neck"], roles["head"]) == (3, 2)
    )
    assert (
        stands_head_forward(skeleton) and skeleton.bones[skeleton.index["tail_3"]].end[2] < skeleton.bones[0].start[2]
    )


def test_the_demo_has_four_legs_a_jointed_neck_and_a_tail(run):
    names = run.skeleton.index
    assert len(run.skeleton.legs) == 4 and {"neck_2", "tail_2", "front_leg_3.R"} <= set(names)
    assert stands_head_forward(run.skeleton) and len(run.manifest.candidates) == 2


def test_a_photo_whose_facing_is_disputed_gives_no_skeleton(run):
    seen, settings = replace(run.observations, readings=None), DiscoverySettings.of(load_settings(overrides=BRIEF))
    wrong = {n: -cue.facing * np.pi / 2 for n, cue in enumerate(find_cues(seen, 0)) if n != 1}
    targets = Evidence(seen, torch.device("cpu"), facings=wrong).targets
    _, (candidate,) = choose_skeleton(seen, targets, SkeletonHints(), settings)
    assert candidate.photo == 1 and stands_head_forward(candidate.fit.model.skeleton)
    with pytest.raises(Artic3dError, match="opposite its `facing`"):
        choose_skeleton(seen, targets, SkeletonHints(reference=0), settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "legs", "by_the_probe", "by_outlines"),
    [("penguin", 2, ("wing_1.L", "wing"), ("arm", "other")), ("elephant", 4, *[("trunk_1", "other")] * 2)],
)
def test_real_roles(name, legs, by_the_probe, by_outlines):
    settings = load_settings("default", ["skeleton.candidates=1"])
    read, _ = observe(find_photos(real_set(name) / "photos"), settings.perception)
    for seen, (start, role) in ((read, by_the_probe), (replace(read, readings=None), by_outlines)):
        fit, _ = choose_skeleton(seen, Targets.of(seen, CPU), SkeletonHints(), DiscoverySettings.of(settings))
        skeleton = fit.model.skeleton
        assert len(skeleton.legs) == legs and stands_head_forward(skeleton)
        assert any(bone.role == role and bone.name.startswith(start) for bone in skeleton.bones)


@pytest.mark.parametrize("seed", range(40))
def test_any_mask_gives_a_skeleton_that_its_own_file_accepts(seed):
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=(128, 128)), random.uniform(1, 14, 2))
    mask = field > np.quantile(field, random.uniform(0.3, 0.99))
    head, foot = (ndimage.gaussian_filter(random.random((16, 16)), 1) * random.uniform(0, 2) for _ in range(2))
    cues = Cues(head, foot, random.uniform(-1, 1, 2), random.choice([-1.0, 1.0]), 1, 1, 1)
    skeleton = lift(find_anatomy(medial_tree(mask), cues), "photo")
    assert parse_skeleton(json.loads(skeleton.to_json())) == skeleton
    assert Shape(skeleton, 1, 1, torch.Generator())().points.isfinite().all()
