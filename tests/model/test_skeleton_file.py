import json

import pytest

from artic3d import Artic3dError
from artic3d.model.skeleton import parse_skeleton, read_skeleton
from artic3d.synthetic.creature import Breed, skeleton_of


def test_a_file_as_editors_save_it_reads_the_same(tmp_path):
    skeleton = skeleton_of(Breed())
    data = json.loads(skeleton.to_json())
    data["bones"][3] |= {"parent": data["bones"][3]["parent"].upper(), "role": "Neck"}
    (tmp_path / "s.json").write_text(json.dumps(data, indent=2), "utf-8-sig", newline="\r\n")
    assert read_skeleton(tmp_path / "s.json") == skeleton
    data["bones"].reverse()
    assert set(parse_skeleton(data).bones) == set(skeleton.bones)


@pytest.mark.parametrize(
    ("bone", "change", "cause"),
    [
        (2, {"parent": "neck_3"}, "cycle"),
        (2, {"parent": "wing"}, "neck_1: its parent wing does not exist"),
        (2, {"parent": None}, "only one bone"),
        (2, {"start": [0, 1, 1], "end": [0, 1, 1]}, "neck_1: it has no length"),
        (2, {"radii": [0.1, 0]}, "radii"),
        (2, {"end": [0.2, 1, 1]}, "x must be 0"),
        (2, {"end": [0, "up", 1]}, "3 numbers"),
        (2, {"role": "arm"}, "role"),
        (2, {"flat": [0, 1, 0]}, "flat must be no longer"),
        (2, {"flat": [0.5, 0.5, 0]}, "on the midline"),
        (2, {"name": "spine_1"}, "two bones"),
        (2, {"colour": "red"}, "bone 3"),
    ],
)
def test_a_bad_file_names_the_bone_and_the_cause(bone, change, cause, tmp_path):
    data = json.loads(skeleton_of(Breed()).to_json())
    data["bones"][bone] |= change
    (tmp_path / "s.json").write_text(json.dumps(data))
    with pytest.raises(Artic3dError, match=rf"s\.json: .*{cause}"):
        read_skeleton(tmp_path / "s.json")
