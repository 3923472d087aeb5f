import json
from dataclasses import replace

import pytest
import torch

from artic3d.config import load_settings
from artic3d.data.photos import Photo
from artic3d.store.draft import Draft
from artic3d.workflows.step import step


def test_a_step_is_done_again_when_anything_that_it_is_given_changes(tmp_path):
    done = []

    @step("count", lambda snapshot: int(snapshot.read("count.txt")))
    def count(draft, *given, **named):
        done.append(given)
        draft.put({"count.txt": str(len(done))})

    def result(*given, **named):
        with Draft.of(tmp_path / "run") as draft:
            return count(draft, *given, **named)

    (file := tmp_path / "a.jpg").write_text("one")
    photo, settings = Photo("a", file, "a.jpg"), load_settings().perception
    calls = [
        (photo, settings),
        (replace(photo, box=(1, 2, 3, 4)), settings),
        (photo, replace(settings, masks=replace(settings.masks, size=99))),
        *([value] for value in (torch.zeros(2, 3), torch.zeros(3, 2), torch.eye(3, 2), torch.eye(3, 2).long())),
        *([value] for value in (1, "1", None, ["a", "b"], ["ab"], [["a"], "b"], {0: 1.0}, {1: 1.0})),
        (photo, settings),
    ]
    for n, given in enumerate(calls, 1):
        assert result(*given) == result(*given) == n
    moved = replace(photo, path=file.rename(tmp_path / "b.jpg"))
    assert result(moved, replace(settings, device="cuda")) == len(calls)
    moved.path.write_text("two")
    assert [result(moved, settings), result(moved, settings, more=True)] == [len(calls) + 1, len(calls) + 2]
    with pytest.raises(TypeError, match="no digest can be made"):
        result(object())


@pytest.mark.parametrize(("stage", "name"), [("skin", "skin"), ("animals", "own")])
def test_a_run_stores_the_curve_of_each_loss_term(stage, name, brief_run):
    phase = getattr(load_settings(stored=brief_run.manifest.settings).fit.phases, name)
    curves = json.loads((brief_run.folder / "losses" / f"{stage}.json").read_text())[-1]
    assert curves["free"] == phase.free and {"silhouette", "semantic", "ground", "pose"} <= set(curves["terms"])
    assert set(curves["terms"]) <= {term for term, weight in phase.weights.items() if weight}
    assert all(len(values) == phase.steps for values in curves["terms"].values())
    assert len(set(curves["terms"]["silhouette"])) > 1
    assert {path.stem for path in brief_run.folder.glob("losses/*")} == {"skeleton", "shared", "skin", "animals"}
