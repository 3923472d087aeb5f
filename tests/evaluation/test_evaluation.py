import json
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import trimesh
from conftest import SHARED, judge

import artic3d
from artic3d import Artic3dError
from artic3d.evaluation.scans import Nearest, bite_distances
from artic3d.evaluation.scores import Entry, score
from artic3d.evaluation.stability import tilt_after_drop
from artic3d.evaluation.surface import PhotoMesh
from artic3d.evaluation.transfer import carry
from artic3d.inputs.annotation import Annotation
from artic3d.model.rig import Animal, pitched


def sheet(left, width):
    """A flat rectangle, 100 high, with a vertex at each corner only."""
    corners = torch.tensor([[left, 0.0, 0], [left, 100, 0], [left + width, 0, 0], [left + width, 100, 0]])
    return PhotoMesh(corners, torch.tensor([[0, 1, 2], [2, 1, 3]]), (300, 100))


def by_hand(protocol, second_mesh=True):
    first = Annotation("a", {"nose": (10.5, 10.5), "tail": (90.5, 90.5), "ear": (10.5, 90.5)}, (0, 0, 100, 100))
    second = Annotation("b", {"nose": (112.5, 10.5), "tail": (182.5, 90.5)}, (100, 0, 200, 100))
    third = Annotation("c", {"nose": (200.5, 0.5), "ear": (200.5, 99.5), "tail": (299.5, 99.5)}, (200, 0, 300, 100))
    entries = [
        Entry("a", first, sheet(0, 100)),
        Entry("b", second, sheet(100, 100) if second_mesh else None),
        Entry("c", third, sheet(200, 100)),
    ]
    return score(entries, None, protocol, None)[0]


def test_the_box_protocol_by_hand():
    # Each way, a-b is off by 2 and 8; a-c by 14.1, 13.5 and 12.7; b-c by 15.6 and 19.2. The box is 100.
    result = by_hand("box")
    assert (result["pck10"], result["pck05"]) == (round(400 / 14, 1), round(200 / 14, 1))
    assert result["per_keypoint"]["nose"] == {"pck10": 33.3, "pck05": 33.3} and result["per_photo"]["c"]["pck10"] == 0
    assert result["baselines"]["same_place"] == {"pck10": 28.6, "pck05": 14.3} and result["box_iou"] == 1
    assert by_hand("box", second_mesh=False)["pck10"] == 0 and by_hand("box", second_mesh=False)["reconstructed"] == 2


@pytest.mark.parametrize(
    ("protocol", "pck10", "pck05"), [("lassie", 33.3, 33.3), ("artic3d", 66.7, 33.3), ("pascal", 66.7, 33.3)]
)
def test_the_papers_protocols_by_hand(protocol, pck10, pck05):
    # Every keypoint goes to a corner. That misses a's by 14.8, 13.4 and 14.2, b's by 16.3 and 19.9, and c's by 0.7.
    # A tenth of the base is 12 for a and b in lassie, 16 in artic3d and 15 in pascal. Each target has two pairs.
    result = by_hand(protocol)
    assert (result["pck10"], result["pck05"]) == (pck10, pck05) and "times" in result["threshold_base"]


def test_reprojection_by_hand():
    # The masks' areas are 6,400, so the limit is 12: only the third nose lies that near its corner.
    mask = np.zeros((100, 300), bool)
    mask[:80, :80] = True
    points = [{"nose": (10.5, 10.5)}, {"nose": (112.5, 10.5)}, {"nose": (200.5, 0.5)}]
    entries = [Entry(str(n), Annotation("", p, None, mask), sheet(100 * n, 100)) for n, p in enumerate(points)]
    result = score(entries, None, "box", None)[0]
    assert result["reprojection_pck15"] == 33.3 and result["per_photo"]["0"]["iou"] == 0.64


def test_a_known_similarity_gives_no_3d_error_and_a_fatter_animal_does(giraffe):
    true = trimesh.Trimesh(giraffe.vertices, giraffe.surface.faces, process=False)
    moved = true.copy().apply_transform(
        trimesh.transformations.compose_matrix((37,) * 3, angles=(0.4, 2, -1), translate=(5, 60, 9))
    )
    marks = true.vertices[::300] + np.random.default_rng(0).normal(0, 0.03, true.vertices[::300].shape)
    assert max(bite_distances(Nearest(moved), Nearest(true), moved.vertices[::300], marks)) < 2e-4
    fatter = trimesh.Trimesh(true.vertices + 0.01 * true.vertex_normals, true.faces, process=False)
    # Scaling takes up some of the 0.01, but cannot thin the legs and the body alike.
    assert all(0.004 < d < 0.01 for d in bite_distances(Nearest(fatter), Nearest(true), fatter.vertices[::300], marks))


def test_a_run_its_meshes_and_the_independent_scorer_agree(run, ensemble, tmp_path):
    copy = artic3d.open_run(shutil.copytree(run.folder, tmp_path / "run"))
    truth = json.loads((ensemble / "truth.json").read_text())
    (tmp_path / "truth.json").write_text(json.dumps(truth | {"annotations": truth["annotations"][:7]}))
    ours = artic3d.evaluate(copy, tmp_path / "truth.json", scans=ensemble / "meshes")
    assert ours["pck10"] > 70 and ours["pck05"] > ours["baselines"]["same_place"]["pck05"] + 20
    assert ours["baselines"]["dino_nearest_neighbour"]["pck10"] > 40 and ours["scan_to_mesh"] < ours["error3d"]
    assert "transfers.jpg" in (copy.folder / "report/evaluation.js").read_text()
    artic3d.export(run, tmp_path / "npz", "npz")
    assert artic3d.evaluate(tmp_path / "npz", tmp_path / "truth.json")["pck05"] == ours["pck05"]
    if (scorer := SHARED.parent / "tools" / "score.py").exists():
        (tmp_path / "meshes").symlink_to(ensemble / "meshes")
        theirs = json.loads(subprocess.check_output([sys.executable, scorer, tmp_path, tmp_path / "npz"]))
        for key, tolerance in {"pck10": 1, "pck05": 1, "iou": 0.01, "box_iou": 0.01, "error3d": 0.05}.items():
            assert ours[key] == pytest.approx(theirs[key], abs=tolerance)


def test_the_transfer_verb_reaches_every_other_photo_from_a_point_on_the_animal(brief_run):
    run, (source, *others) = brief_run, brief_run.animals
    points = source.in_photo()[::500, :2].tolist()
    assert artic3d.transfer(run, "00.jpg", None, points) == carry(points, source, others)
    with pytest.raises(Artic3dError, match="not on the animal"):
        artic3d.transfer(run, "00", "01", [(1, 1)])


def test_an_animal_stands_on_four_feet_and_falls_without_two(giraffe):
    judge(find_spec("pybullet"), "pybullet")
    standing = Animal("", giraffe, giraffe.at_rest()[0], None, None, 1)
    rearing = standing.rotations.clone()
    rearing[[giraffe.skeleton.index[f"front_leg_1.{side}"] for side in "LR"]] = pitched(torch.tensor(1.5))
    assert tilt_after_drop(standing) < 5 and tilt_after_drop(replace(standing, rotations=rearing)) > 30
