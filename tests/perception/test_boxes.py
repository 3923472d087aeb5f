"""A user's box tells where an animal is hidden only if it was drawn tightly."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from artic3d.config import load_settings
from artic3d.data.photos import Photo
from artic3d.geometry.crops import Crop
from artic3d.inputs.folders import find_photos
from artic3d.perception.boxes import are_tight, slack
from artic3d.perception.dino import Embedding
from artic3d.perception.framing import frame
from artic3d.perception.masks import CloseUp
from artic3d.perception.observe import observe

SIZE, PIXELS = (600, 500), 200
ANIMAL = (200, 150, 400, 310)
IN_GRASS = (200, 150, 400, 250)  # what is seen of it without its legs


def scaled(box, times):
    middle = np.add(box[:2], box[2:]).tolist() * 2
    return tuple((np.divide(middle, 2) * (1 - times) + np.multiply(box, times)).tolist())


def verdicts(*pairs):
    return are_tight([slack(box, animal, SIZE) for box, animal in pairs])


def test_slack_is_in_the_animals_longer_side_and_the_photos_edge_tells_nothing():
    assert slack((190, 150, 440, 290), ANIMAL, SIZE).tolist() == pytest.approx([0.05, 0, 0.2, -0.1])
    assert slack((0, 130, 598, 310), ANIMAL, SIZE).tolist() == pytest.approx([0.1, 0])
    assert slack(None, ANIMAL, SIZE).size == slack(ANIMAL, None, SIZE).size == 0


@pytest.mark.parametrize(("times", "tight"), [(0.95, True), (1, True), (1.05, True), (1.2, False), (1.5, False)])
def test_boxes_are_tight_up_to_a_careful_hands_margin(times, tight):
    assert verdicts(*[(scaled(ANIMAL, times), ANIMAL)] * 3) == [tight] * 3


def test_the_usual_box_tells_a_hidden_animal_from_a_loose_box():
    exact, loose, hidden = (ANIMAL, ANIMAL), (scaled(ANIMAL, 1.5), ANIMAL), (ANIMAL, IN_GRASS)
    assert verdicts(exact, exact, hidden, loose) == [True, True, True, False]
    assert verdicts(loose, loose, hidden) == [False] * 3
    assert verdicts(hidden, (None, ANIMAL), (None, ANIMAL))[0]


def test_no_boxes_or_boxes_of_whole_photos_are_not_tight():
    assert verdicts((None, ANIMAL), (None, ANIMAL)) == verdicts(*[((0, 0, *SIZE), ANIMAL)] * 2) == [False, False]


def framed(box, shown, folder):
    """The final crop of an animal that fills `shown`, from a user who drew `box` round each animal."""
    Image.new("RGB", SIZE).save(path := folder / "photo.png")
    crop, nothing = Crop.around(box, SIZE, 1.12), torch.zeros(PIXELS, PIXELS, dtype=torch.bool)
    embedding = Embedding(torch.zeros(8, 8, 4), torch.zeros(8, 8, 4), torch.zeros(8, 8))
    view = CloseUp(crop, torch.zeros(PIXELS, PIXELS, 3), ~nothing, None, nothing, embedding, (0, 0, 0, 0))
    tight, *_ = verdicts((box, shown), (box, ANIMAL), (box, ANIMAL))
    photo, mask = Photo("photo", path, path.name, box), torch.tensor(crop.covered(shown, PIXELS))
    return frame(load_settings().perception, photo, view, mask, nothing, tight)


def test_a_box_half_as_large_again_marks_nothing_as_unknown_and_leaves_the_crop_alone(tmp_path):
    result = framed(scaled(ANIMAL, 1.5), ANIMAL, tmp_path)
    assert result.known.all() and result.crop.side == pytest.approx(1.2 * 200, abs=3)


def test_a_tight_box_marks_the_hidden_legs_as_unknown_and_nothing_else(tmp_path):
    result = framed(ANIMAL, IN_GRASS, tmp_path)
    legs, unknown = result.crop.covered((200, 250, 400, 310), PIXELS), ~result.known.numpy()
    assert (legs & unknown).sum() > 0.95 * (legs | unknown).sum()


def test_on_photos_loose_boxes_hide_nothing_and_a_tight_one_tells_of_hidden_legs(dozen, tmp_path):
    folder, plain = dozen
    notes = json.loads((folder / "truth.json").read_text())["annotations"]
    boxes = [(x, y, x + width, y + height) for x, y, width, height in (note["bbox"] for note in notes[:3])]
    photos = find_photos(folder / "photos")[:3]

    def unknown(times):
        boxed = [
            replace(photo, box=tuple(np.clip(scaled(box, times), 0, 560).tolist())) for photo, box in zip(photos, boxes)
        ]
        seen = observe(boxed, load_settings("fast").perception, plain.learned)[0].only(["00", "01", "02"])
        return [float(seen.hiding(n).float().mean()) for n in range(3)]

    assert max(unknown(1.5)) < 0.005
    image, (_, top, _, bottom) = Image.open(photos[0].path), boxes[0]
    knees = round(bottom - 0.25 * (bottom - top))
    image.paste(image.crop((0, knees, 60, 560)).resize((560, 560 - knees)), (0, knees))  # the grass beside it
    image.save(tmp_path / "00.png")
    photos[0] = replace(photos[0], path=tmp_path / "00.png")
    first, *others = unknown(1)
    assert first > 0.06 and max(others) < 0.005
