"""Which of the things in a photo is the animal, and where something cuts it off. Tokens are made up."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from artic3d.data.photos import Photo
from artic3d.geometry.crops import Crop
from artic3d.model.body_plans import PART_COUNT, PARTS
from artic3d.perception.company import one_of_several
from artic3d.perception.cuts import beyond_cuts
from artic3d.perception.dino import Embedding
from artic3d.perception.framing import _rest_behind
from artic3d.perception.kinship import learn_kinship, strangers
from artic3d.perception.learned import Probe
from artic3d.perception.locate import Find, find_in_window
from artic3d.perception.masks import CloseUp
from artic3d.perception.readings import Scene

GRID, SIZE = 30, 120
GROUND, CAT, PERSON, DOG, POUCH = torch.eye(16)[:5]
DOG, POUCH, TABBY = DOG + 0.8 * CAT, POUCH + 0.45 * CAT, CAT + 0.7 * torch.eye(16)[5]
LEFT, RIGHT = (2, 8, 18, 24), (18, 10, 28, 24)  # in patches; the left one is larger
NO_HINTS = Photo("a", Path(), "a.jpg")


def cells(*boxes, size=GRID):
    inside = torch.zeros(size, size, dtype=torch.bool)
    for left, top, right, bottom in np.multiply(boxes, size // GRID).reshape(-1, 4):
        inside[top:bottom, left:right] = True
    return inside


def tokens(*things):
    grid = GROUND.repeat(GRID, GRID, 1)
    for kind, box in things:
        grid[cells(box)] = F.normalize(kind, dim=0)
    return F.normalize(grid + 0.03 * torch.randn(grid.shape), dim=2)


@pytest.fixture
def kinship():
    photos = [tokens((CAT, RIGHT), *[(kind, LEFT)] * (kind is not None)) for kind in [PERSON, DOG, POUCH, *[None] * 7]]
    return learn_kinship([grid[grid[..., 0] < 0.5] for grid in photos])


def test_a_person_is_a_stranger_but_a_rare_pouch_or_a_photo_of_something_else_is_not(kinship):
    both = cells(LEFT, RIGHT).numpy()
    assert np.array_equal(strangers(tokens((PERSON, LEFT), (CAT, RIGHT)), both, kinship), cells(LEFT))
    assert not strangers(tokens((POUCH, LEFT), (CAT, RIGHT)), both, kinship).any()
    assert not strangers(tokens((PERSON, LEFT), (PERSON, RIGHT)), both, kinship).any()


def test_the_box_leaves_out_the_owner_and_follows_the_keypoints(kinship):
    def box(grid, photo=NO_HINTS):
        embedding, probe = Embedding(grid, grid, torch.ones(GRID, GRID)), Probe(-8 * GROUND, torch.tensor(4.0))
        return find_in_window(embedding, probe, kinship, (GRID, GRID), photo, False).box

    assert box(tokens((PERSON, LEFT), (CAT, RIGHT))) == RIGHT
    two = tokens((CAT, larger := (2, 8, 15, 24)), (CAT, RIGHT))
    assert box(two) == larger
    assert box(two, Photo("a", Path(), "a.jpg", keypoints=(("nose", 22.0, 12.0),))) == RIGHT


def view_of(grid, animals, heads, cover=()):
    """As if the anatomy probe took all the animals for the main one."""
    parts = 255 * F.one_hot(cells(*heads, size=SIZE) * PARTS["head"].start, PART_COUNT)[None].byte()
    shown, never = 12.0 * cells(*animals, size=SIZE) - 6, torch.full((SIZE, SIZE), -6.0)
    return CloseUp(
        Crop(0, 0, SIZE, 3 * SIZE, SIZE),
        torch.zeros(SIZE, SIZE, 3),
        torch.ones(SIZE, SIZE, dtype=torch.bool),
        None,
        cells(*cover, size=SIZE),
        Embedding(grid, grid, torch.ones(GRID, GRID)),
        (0, 0, 0, 0),
        SimpleNamespace(parts=parts),
        Scene(shown, never, never, shown),
    )


@pytest.mark.parametrize(
    ("left", "keypoints", "chosen"),
    [
        (TABBY, (), LEFT),
        (DOG, (), RIGHT),
        (TABBY, (("a", 90, 70),), RIGHT),
    ],
)
def test_of_two_that_touch_it_takes_the_labelled_one_or_the_larger_of_the_species(left, keypoints, chosen):
    view = view_of(tokens((left, LEFT), (CAT, RIGHT)), [LEFT, RIGHT], [(3, 8, 8, 13), (22, 10, 27, 15)])
    kinship = Probe(CAT + 0.35 * (TABBY - CAT), torch.tensor(0.0))
    own, others = one_of_several(view, kinship, Photo("a", Path(), "a.jpg", keypoints=keypoints))
    wanted = cells(chosen, size=SIZE)
    assert (own & wanted).sum() > 0.9 * (own | wanted).sum() and others.any() and not (others & wanted).any()


def test_a_cable_across_a_face_does_not_make_two_animals():
    halves, cable = [(2, 4, 20, 12), (2, 14, 20, 26)], (0, 12, 30, 14)
    view = view_of(tokens(*((CAT, half) for half in halves)), halves, [(4, 7, 10, 12), (4, 14, 10, 18)], [cable])
    assert one_of_several(view, None, NO_HINTS) is None
    view = view_of(view.embedding.tokens, halves, [(4, 7, 10, 12), (4, 14, 10, 18)])
    assert one_of_several(view, None, NO_HINTS) is not None


def test_the_animal_may_go_on_past_a_trunk_but_not_past_the_doubt_along_its_outline():
    body, trunk = cells((4, 10, 20, 20), size=SIZE).numpy(), cells((20, 0, 23, 30), size=SIZE).numpy()
    beyond = beyond_cuts(body, trunk, 0.1)
    assert beyond[40:80, 80:].all() and not beyond[:, :70].any()
    rim = np.zeros_like(body)
    rim[38:82, 14:82] = True
    assert not beyond_cuts(body, rim, 0.1).any()


def test_a_rump_past_a_trunk_is_looked_for_but_not_an_animal_on_the_open_side():
    body = 10, 10, 24, 20
    view = view_of(tokens((CAT, body)), [body], [], [(24, 0, 30, 30)])

    def rest(*pieces):
        animals = np.zeros((GRID, 3 * GRID), bool)
        for left, top, right, bottom in (body, *pieces):
            animals[top:bottom, left:right] = True
        return _rest_behind(view, cells(body, size=SIZE), Find(None, animals & False, animals))

    assert rest((33, 10, 40, 20)) == (132, 40, 160, 80)
    assert rest() is None and rest((0, 10, 5, 20)) is None and rest((70, 10, 80, 20)) is None
