import csv
import json

import numpy as np
import pytest
from conftest import real_set
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SEEDED
from scipy.io import savemat

from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.inputs.annotation import Annotation
from artic3d.inputs.annotations import read_annotations
from artic3d.inputs.ensemble import load_ensemble
from artic3d.model.skeleton import read_skeleton
from artic3d.synthetic.creature import Breed, skeleton_of


def test_lassie_and_e_lassie_files_give_keypoints_and_boxes(photos, tmp_path):
    items = [{"x": 20, "y": 30.0, "keypointlabels": ["Left eye"]}, {"x": 60, "y": 50, "keypointlabels": ["Tail top"]}]
    for name, id, text in (
        ("zebra", "00", json.dumps(items)),
        ("zebra_occ", "01", repr([{"value": item} for item in items])),
    ):
        (photos / f"{id}.jpg").rename(photos / f"input_{id}.jpg")
        with (tmp_path / f"{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows([["ID", "kps"], [], [id, text], ["", ""]])
    files = [tmp_path / "zebra.csv", tmp_path / "zebra_occ.csv"]
    for note in read_annotations(files).values():
        assert note.in_pixels((200, 100)).keypoints == {"Left eye": (40, 30), "Tail top": (120, 50)}
    assert [photo.box for photo in load_ensemble(photos, boxes=files).photos][2:] == [
        pytest.approx((56, 56, 392, 392))
    ] * 2
    files[0].write_text("id,kps\n1,[]\n2,oops\n")
    with pytest.raises(Artic3dError, match=r"zebra\.csv.*line 3"):
        read_annotations(files)


def test_pascal_keypoints_come_from_part_masks(tmp_path):
    def part(name, rows, columns):
        mask = np.zeros((50, 60), np.uint8)
        mask[rows, columns] = 1
        return name, mask

    parts = [
        part("leye", slice(4, 6), slice(10, 14)),
        part("tail", slice(20, 40), slice(50, 52)),
        part("lflleg", slice(30, 48), slice(20, 24)),
        part("muzzle", slice(10, 19), slice(2, 4)),
    ]
    horse = ("horse", sum(mask for _, mask in parts), np.array(parts, [("part_name", "O"), ("mask", "O")]))
    savemat(
        tmp_path / "x.mat",
        {"anno": {"imname": "x", "objects": np.array([horse], [("class", "O"), ("mask", "O"), ("parts", "O")])}},
    )
    note = read_annotations([tmp_path])["x.jpg"]
    assert note.keypoints == {
        "leye": (12, 5),
        "tail": (51, 20.5),
        "lflleg": (22, 47.5),
        "muzzle": (3, 16.5),
    } and note.box == (2, 4, 52, 48)


def test_animal_pose_has_corners_for_boxes(tmp_path):
    note = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 50, 60], "keypoints": [[12, 22, 1], [0, 0, 0]]}
    (tmp_path / "k.json").write_text(
        json.dumps(
            {
                "images": {"1": "a.jpg"},
                "annotations": [note],
                "categories": [{"id": 1, "name": "cow", "keypoints": ["eye", "ear"]}],
            }
        )
    )
    assert read_annotations([tmp_path / "k.json"]) == {
        "a.jpg": Annotation("a.jpg", {"eye": (12, 22)}, (10, 20, 50, 60), kind="cow")
    }


@pytest.mark.parametrize(
    ("path", "count"),
    [("ap10k/test_ap10k.json", 2), ("pascal-part", 2), ("stanfordextra/StanfordExtra_sample.json", 25)],
)
def test_real_files(path, count):
    notes = read_annotations([real_set("formats") / path]).values()
    assert len(notes) == count
    for note in notes:
        points = np.array(list(note.keypoints.values()))
        assert (
            len(points) > 4
            and ((points >= np.array(note.box[:2]) - 25) & (points <= np.array(note.box[2:]) + 25)).all()
        )
        assert note.mask() is None or note.mask().shape == note.size[::-1]


def mutated(value):
    """The same document, with one value somewhere in it replaced."""
    junk = st.sampled_from([None, True, "", "x", -1, 0, 1e308, [], [[]], {}, {"a": 1}, [1, 2, 3]])
    if not isinstance(value, dict | list) or not value:
        return junk
    if isinstance(value, dict):
        inner = st.sampled_from(list(value)).flatmap(lambda k: mutated(value[k]).map(lambda v: value | {k: v}))
    else:
        places = st.integers(0, len(value) - 1)
        inner = places.flatmap(lambda n: mutated(value[n]).map(lambda v: [*value[:n], v, *value[n + 1 :]]))
    return st.integers(0, 5).flatmap(lambda n: junk if n == 5 else inner)


COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 50, "height": 40}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 20], "keypoints": [5, 6, 2]}],
    "categories": [{"id": 1, "name": "dog", "keypoints": ["nose"]}],
}


def test_annotations_as_people_save_them(tmp_path):
    def written(name, text):
        (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
        return read_annotations([tmp_path / name])

    point = '"[{{""x"": 1, ""y"": 2, ""keypointlabels"": [""{}""]}}]"'.format
    notes = written("a.csv", f"ID;kps\r\n1;{point('nose')}\r\n;\r\n2;{point('Nose ')}\r\n")
    assert [note.keypoints for note in notes.values()] == [{"nose": (1, 2)}] * 2
    (note,) = written("a.json", json.dumps(COCO).replace("50", '"50"').replace("40", "40.0")).values()
    assert repr(note.size) == "(50, 40)"
    with pytest.raises(Artic3dError, match=r"a\.json.*annotation 1: no image has the id 7"):
        written("a.json", json.dumps(COCO).replace('"image_id": 1', '"image_id": 7'))


READERS = {
    "annotations": (COCO, lambda path: read_annotations([path])),
    "skeleton": (json.loads(skeleton_of(Breed()).to_json()), read_skeleton),
    "settings": ({"seed": 1, "fit": {"schedule": {"own": {"rate": [1, 1], "weights": {"zoom": 1}}}}}, load_settings),
}


@pytest.mark.parametrize("kind", READERS)
@settings(SEEDED, max_examples=40)
@given(data=st.data())
def test_a_wrong_value_anywhere_is_read_or_refused_with_the_files_name(kind, data, tmp_path_factory):
    document, read = READERS[kind]
    (path := tmp_path_factory.getbasetemp() / "given.json").write_text(json.dumps(data.draw(mutated(document))))
    try:
        assert read(path)
    except Artic3dError as error:
        assert "given.json" in str(error) and "\n" not in str(error)
