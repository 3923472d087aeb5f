import numpy as np
import pytest
import torch
import trimesh

from artic3d.model.body_plans import BONE_COUNT, BONES, JOINTS, LIMBS, PARTS, PLANS
from artic3d.perception.anatomy_probe import ANIMAL, NEIGHBOUR, OCCLUDER
from artic3d.synthetic.zoo.loft import curve, loft
from artic3d.synthetic.zoo.postures import Posture
from artic3d.synthetic.zoo.specimens import BUILDERS, specimen
from artic3d.synthetic.zoo.traits import draw_traits, kinds


def typical(kind):
    traits = draw_traits(random := np.random.default_rng(0), kind, typical=True)
    return BUILDERS[traits.family](traits, random)


@pytest.mark.parametrize(("flat", "thickness"), [((0, 0, 0), 0.4), ((0, 0.75, 0), 0.1)])
def test_a_tube_is_wound_outwards_and_as_flat_as_asked(flat, thickness):
    tubes = loft(curve((0, 0, 0), 1, 0, [0.2, 0.2])[None], flat, sides=32)
    mesh = trimesh.Trimesh(tubes.points.reshape(-1, 3), tubes.faces, process=False)
    assert mesh.extents == pytest.approx([0.4, thickness, 1.4], rel=0.02)
    assert mesh.volume == pytest.approx(np.pi * 0.1 * thickness * (1 + 0.8 / 3), rel=0.06)


@pytest.mark.parametrize("kind", kinds())
def test_every_kind_has_its_plans_limbs_and_labels_that_agree_with_its_picture(kind):
    made = specimen([7, len(kind)], kind, 128)
    animal, limbs = made.scene == ANIMAL, {name for name, rows in JOINTS.items() if made.joints[rows].isfinite().all()}
    assert animal.any() and made.whole[animal].all() and made.image[animal].float().std() > 1
    assert made.relief[animal][:, 2].median() < -0.3
    assert np.allclose(made.relief[animal][:, :3].norm(dim=1), 1, atol=1e-3)
    if made.plan < len(PLANS):
        plan = list(PLANS.values())[made.plan]
        assert set(plan.always) <= limbs <= {*plan.always, *plan.maybe}
        for name, limb in LIMBS.items():
            parts, sides = made.labels[animal].T
            here = (PARTS[name].start <= parts) & (parts < PARTS[name].stop)
            assert (name in limbs or not here.any()) and (sides[here].abs() == limb.paired).all()


def test_a_seed_gives_one_specimen_and_scenes_hold_others_and_things_in_the_way():
    first, again, *others = (specimen([n], size=96) for n in (0, *range(30)))
    assert torch.equal(first.image, again.image) and not torch.equal(first.image, others[0].image)
    assert any((made.whole & (made.scene == OCCLUDER)).any() for made in others)
    assert any((made.scene == NEIGHBOUR).any() for made in others) and len({int(made.plan) for made in others}) > 2


def test_left_limbs_lie_on_the_left_and_a_turn_moves_only_its_own():
    figure, turns = typical("hoofed"), np.zeros((BONE_COUNT, 3))
    rest = figure.posed(turns)
    assert (rest.points[rest.on("front_leg"), 0] * rest.labels[rest.on("front_leg"), 1]).mean() > 0.1
    turns[BONES["front_leg"].start, 0] = -60
    moved = figure.posed(turns).points - rest.points
    own = rest.on("front_leg") & (rest.labels[:, 1] > 0)
    assert abs(moved[~own]).max() < 1e-5 and moved[own, 2].max() > 0.7


def test_an_aimed_leg_points_there_however_the_body_is_tilted():
    pose = Posture(typical("pawed"), np.random.default_rng(0))
    pose.tilt(50)
    pose.aim("front_leg", [0, 0, 0, 0], spread=0)
    mesh = pose.figure.posed(pose.turns)
    _, height, length = np.ptp(mesh.points[mesh.on("front_leg")], axis=0)
    assert length > 2.2 * height
