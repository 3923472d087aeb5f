"""`fit --keypoints`, from COCO and from DeepLabCut's tables."""

import json

import pytest
from PIL import Image

from artic3d import Artic3dError
from artic3d.inputs.ensemble import load_ensemble

WANTED = {"a": (("paw", 30.0, 40.0), ("snout", 10.5, 20.0)), "b": (("snout", 50.0, 60.0),), "c": ()}
TABLES = {
    "one path": """scorer,me,me,me,me
bodyparts,snout,snout,paw,paw
coords,x,y,x,y
labeled-data\\clip\\a.png,10.5,20,30,40
labeled-data\\clip\\b.png,50,60,,
labeled-data\\clip\\c.png,,,NaN,NaN
""",
    "a path in pieces, from a spreadsheet": """\ufeffscorer;;;me;me;me;me\r
bodyparts;;;snout;snout;paw;paw\r
coords;;;x;y;x;y\r
labeled-data;clip;a.png;10,5;20;30;40\r
;;;;;;\r
labeled-data;clip;b.png;50;60\r
""",
    "predictions": """scorer,net,net,net,net,net,net
bodyparts,snout,snout,snout,paw,paw,paw
coords,x,y,likelihood,x,y,likelihood
a.png,10.5,20,0.9,30,40,0.7
b.png,50,60,1,3,4,0.1
""",
    "several animals": """scorer,me,me,me,me,me,me,me,me,me,me
individuals,one,one,one,one,two,two,two,two,single,single
bodyparts,snout,snout,paw,paw,snout,snout,paw,paw,bowl,bowl
coords,x,y,x,y,x,y,x,y,x,y
a.png,70,70,72,73,10.5,20,30,40,5,5
b.png,50,60,,,,,,,5,5
""",
}


@pytest.fixture
def given(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for n, name in enumerate("abc"):
        Image.new("RGB", (100, 80), (n, 0, 0)).save(photos / f"{name}.png")

    def keypoints(text, name="labels.csv"):
        (tmp_path / name).write_bytes(text.encode())
        ensemble = load_ensemble(photos, keypoints=tmp_path / name)
        assert not any(photo.box for photo in ensemble.photos)
        return {photo.id: photo.keypoints for photo in ensemble.photos}

    return keypoints


@pytest.mark.parametrize("table", TABLES)
def test_deeplabcuts_tables_give_the_same_points(given, table):
    assert given(TABLES[table]) == WANTED


def test_coco_drawn_on_larger_copies_gives_the_same_points(given):
    coco = {
        "images": [{"id": n, "file_name": f"{name}.jpg", "width": 200, "height": 160} for n, name in enumerate("ab")],
        "categories": [{"id": 1, "name": "cat", "keypoints": ["snout", "paw"]}],
        "annotations": [
            {"image_id": n, "category_id": 1, "bbox": [10, 10, 150, 140], "keypoints": points}
            for n, points in enumerate([[21, 40, 2, 60, 80, 1], [100, 120, 2, 0, 0, 0]])
        ],
    }
    assert given(json.dumps(coco), "labels.json") == WANTED


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.png,10,20\nb.png,ten,20", "b.png: the x of snout is 'ten'"),
        ("a.png,10,20", "no keypoint is labelled in two"),
        ("a.png,0.1,0.2\nb.png,0.5,0.6", "fractions"),
        ("a.png,10,20\nb.png,500,60", "b.png lie outside its 100 x 80"),
        ("0,10,20\n1,50,60", "has the name of any photo"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_its_cause(given, rows, cause):
    with pytest.raises(Artic3dError, match=cause):
        given(f"scorer,me,me\nbodyparts,snout,snout\ncoords,x,y\n{rows}\n")


def test_a_part_that_has_lost_a_column_is_refused_and_a_column_of_notes_is_ignored(given):
    with pytest.raises(Artic3dError, match="needs a column for x, and then one for y"):
        given("scorer,me,me,me\nbodyparts,snout,snout,paw\ncoords,x,y,x\na.png,10,20,30\nb.png,50,60,70\n")
    assert given(TABLES["one path"].replace("\n", ",checked\n")) == WANTED
