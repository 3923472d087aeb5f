from types import SimpleNamespace

import torch
import torch.nn.functional as F

from artic3d.model.body_plans import PART_COUNT, PARTS, PLANS
from artic3d.perception.neighbours import alone, without_rivals

SIZE = 120
UNSURE = 0.85  # the probability that the main animal shows
NOTHING = torch.zeros(SIZE, SIZE, dtype=torch.bool)


def drawn(*boxes, plan="quadruped"):
    """From limbs with their left, top, right and bottom: the mask, and readings that name its parts."""
    mask, parts = NOTHING.clone(), torch.zeros(SIZE, SIZE, dtype=torch.long)
    for limb, left, top, right, bottom in boxes:
        mask[top:bottom, left:right], parts[top:bottom, left:right] = True, PARTS[limb].start
    plans = F.one_hot(torch.tensor([list(PLANS).index(plan)]), len(PLANS) + 1)
    return mask, SimpleNamespace(parts=255 * F.one_hot(parts, PART_COUNT)[None].byte(), plans=plans)


MAIN = ("spine", 20, 50, 70, 80), ("head", 5, 40, 22, 58), ("hind_leg", 60, 80, 66, 110)
SECOND = ("spine", 80, 45, 112, 70), ("hind_leg", 100, 70, 105, 100), ("tail", 70, 56, 80, 60)


def test_a_second_torso_goes_with_its_legs_but_an_insects_stays():
    (mask, readings), own = drawn(*MAIN, *SECOND), drawn(*MAIN)[0]
    kept = alone(mask, NOTHING, UNSURE * mask, readings)
    assert kept[own].all() and not kept[:, 80:].any()
    assert torch.equal(alone(mask, NOTHING, UNSURE * mask, drawn(*MAIN, *SECOND, plan="hexapod")[1]), mask)


def test_a_torso_that_a_pole_cuts_in_two_is_one():
    mask, readings = drawn(*MAIN, ("spine", 80, 50, 110, 80))
    pole = drawn(("spine", 70, 50, 80, 80))[0]
    assert torch.equal(alone(mask, pole, UNSURE * mask, readings), mask)
    assert not alone(mask, NOTHING, UNSURE * mask, readings)[:, 80:].any()


def test_hindquarters_behind_a_thin_waist_are_no_second_animal():
    mask, readings = drawn(*MAIN[:2], *SECOND)
    assert torch.equal(alone(mask, NOTHING, UNSURE * mask, readings), mask)


def test_doubt_takes_away_a_second_head_but_never_all():
    mask, readings = drawn(*MAIN, ("head", 70, 45, 90, 60))
    second, leg = drawn(("head", 70, 45, 90, 60))[0], drawn(MAIN[2])[0]
    assert torch.equal(without_rivals(mask, second, readings), drawn(*MAIN)[0])
    assert torch.equal(without_rivals(mask, leg, readings), mask)
    assert torch.equal(without_rivals(mask, second | drawn(MAIN[1])[0], readings), mask)


def test_a_second_head_goes_but_an_only_one_that_a_rail_cuts_off_stays():
    head = "head", 40, 10, 54, 24
    mask, readings = drawn(*MAIN, head)
    assert torch.equal(alone(mask, NOTHING, mask.float(), readings), drawn(*MAIN)[0])
    mask, readings = drawn(MAIN[0], head)
    assert torch.equal(alone(mask, NOTHING, mask.float(), readings), mask)


def test_a_rump_that_the_probe_is_sure_of_stays_unless_it_has_a_head():
    mask, readings = drawn(*MAIN, *SECOND)
    assert torch.equal(alone(mask, NOTHING, mask.float(), readings), mask)
    mask, readings = drawn(*MAIN, *SECOND, ("head", 104, 30, 118, 46))
    assert not alone(mask, NOTHING, mask.float(), readings)[:, 80:].any()
