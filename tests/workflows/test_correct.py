import shutil
from pathlib import Path

import pytest
import torch
from conftest import BRIEF, ODD_NAME, digests
from typer.testing import CliRunner

import artic3d
from artic3d import Artic3dError
from artic3d.cli import app
from artic3d.data.corrections import Correction
from artic3d.store import layout
from artic3d.store.corrections import carried_over
from artic3d.store.manifest import CommandRecord, CorrectionRecord


def pixels(run, id, *bones):
    animal = run.animals[run.index(id)]
    return animal.camera.pixels(animal.joints())[[run.skeleton.index[bone] for bone in bones], :2]


def of_others(run, id):
    names = [name for other in run.ids if other != id for name in layout.own_files(other)]
    return {name: value for name, value in digests(run.folder).items() if name in names}


def test_joints_and_legs_go_where_they_are_told_and_undoing_is_exact(run, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "run")
    before, feet = digests(copy), ("hind_leg_4.L", "hind_leg_4.R")
    id = max(run.ids, key=lambda id: torch.dist(*pixels(run, id, *feet)))
    x, y = (pixels(run, id, "muzzle")[0] + torch.tensor([0, 40])).tolist()

    result = CliRunner().invoke(app, ["correct", str(copy), id, "swap_legs=true", f"MUZZLE={x},{y}"])
    assert result.exit_code == 0, result.exception
    mended, stride = artic3d.open_run(copy), torch.dist(*pixels(run, id, *feet))
    assert (pixels(mended, id, *feet) - pixels(run, id, *feet).flip(0)).norm(dim=1).max() < 0.3 * stride
    assert torch.dist(pixels(mended, id, "muzzle")[0], torch.tensor([x, y])) < 12
    assert of_others(mended, id) == of_others(run, id) and len(of_others(run, id)) == 7 * 8
    once = digests(copy)
    assert once[layout.glb(id)] != before[layout.glb(id)]
    assert digests(artic3d.correct(copy, id, swap_legs=True).folder) == once  # it is no toggle

    assert id not in artic3d.correct(copy, id, leave_out=True).ids and not (copy / layout.glb(id)).exists()
    assert digests(artic3d.correct(copy, id, undo=True).folder) == once
    assert digests(artic3d.correct(copy, id, undo=True).folder) == before


def test_animals_that_are_left_out_come_back_in_their_places(brief_run, tmp_path):
    copy = shutil.copytree(brief_run.folder, tmp_path / "run")
    for id in ("01", "02"):
        run = artic3d.correct(copy, f"{id}.jpg", leave_out=True)
    assert run.ids == ["00", "03"] and torch.equal(run.animals[1].in_photo(), brief_run.animals[3].in_photo())
    for id in ("01", "02"):
        artic3d.correct(copy, id, undo=True)
    assert digests(copy) == digests(brief_run.folder)


def test_corrections_need_no_photo_and_survive_a_refit_and_a_new_name(brief_run, photos, tmp_path):
    copy, hidden = shutil.copytree(brief_run.folder, tmp_path / "run"), photos.rename(tmp_path / "away")
    boxed = artic3d.correct(copy, "00", box=(280, 0, 280, 300), facing="left")
    assert boxed.animals[0].crop.side < 0.8 * brief_run.animals[0].crop.side
    assert boxed.animals[0].camera.rotation[0, 2] < -0.4 and of_others(boxed, "00") == of_others(brief_run, "00")
    artic3d.correct(copy, "01", swap_legs="front")
    wanted = artic3d.correct(copy, "03", leave_out=True).manifest.corrections["01"].wanted

    (hidden.rename(photos) / "01.jpg").rename(photos / "one.jpg")
    again = artic3d.fit(photos, copy, name="giraffe", settings=[*BRIEF, "seed=1"])
    assert again.ids == ["00", "02", "one"] and again.animals[0].camera.rotation[0, 2] < -0.4
    assert again.animals[0].crop.side < 0.8 * brief_run.animals[0].crop.side
    assert again.manifest.corrections["one"].wanted.exchanged == wanted.exchanged != ()
    assert not list(copy.glob("undo/*/*.safetensors"))
    assert artic3d.correct(copy, "03", undo=True).ids == ["00", "02", "one", "03"]


def test_a_run_of_the_first_format_is_corrected_from_its_crops(tmp_path):
    copy = shutil.copytree(Path(__file__).parents[1] / "runs" / "format-1", tmp_path / "run")
    before = artic3d.open_run(copy).animals
    way = "right" if before[0].camera.rotation[0, 2] < 0 else "left"
    after = artic3d.correct(copy, "00", facing=way).animals
    assert after[0].camera.rotation[0, 2] * before[0].camera.rotation[0, 2] < 0 and after[1].quality is not None
    assert torch.equal(after[1].in_photo(), before[1].in_photo())
    assert torch.equal(artic3d.correct(copy, "00", undo=True).animals[0].in_photo(), before[0].in_photo())


def test_a_stored_correction_is_undone(tmp_path):
    run = artic3d.open_run(shutil.copytree(Path(__file__).parents[1] / "runs" / "format-5", tmp_path / "run"))
    assert run.manifest.corrections["01"].wanted.words() == ["swap_legs=hind"]
    before = run.animals[1].rotations
    after = artic3d.correct(run, "01", undo=True)
    assert not after.manifest.corrections and not torch.equal(after.animals[1].rotations, before)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["00"], "either a correction"),
        (["00", "facing=left", "--undo"], "either a correction"),
        (["00", "--undo"], "nothing to undo"),
        (["99", "facing=left"], "no animal for '99'"),
        (["broken", "box=1,1,50,50"], "cannot be read"),
        (["00", "facing=up"], "facing is one of"),
        (["00", "facng=left"], "none of facing"),
        (["00", "swap_legs=middle"], "starts none"),
        (["00", "box=1,2,3"], "a box is"),
        (["00", "box=900,900,30,30"], "outside"),
        (["00", "snout=1,2"], "the bones are spine_1"),
        (["00", "muzzle=1,nan"], "no pixel"),
        (["00", "muzzle=1,90000"], "far outside"),
        ([ODD_NAME, "leave_out=true", "facing=left"], "left out"),
    ],
)
def test_a_wrong_correction_is_refused_and_changes_nothing(words, cause, run):
    before = digests(run.folder)
    with pytest.raises(Artic3dError, match=cause):
        CliRunner().invoke(app, ["correct", str(run.folder), *words], catch_exceptions=False)
    assert digests(run.folder) == before


def test_commands_go_on_top_of_a_changed_yaml():
    swapped = Correction(swap_legs=("hind",), exchanged=(("hind_leg_4.L", 1.0, 2.0),))
    stored = {"a": CorrectionRecord("1", wanted=swapped, commands=[CommandRecord({"swap_legs": "hind"}, Correction())])}
    pinned, turned = Correction(joints=(("head", 3.0, 4.0),)), Correction(facing="left")
    assert carried_over(stored, {"a": pinned}, {"a": "1"})["a"].wanted.pins == {"hind_leg_4.L": (1, 2), "head": (3, 4)}
    wanted = carried_over(stored, {"a": turned}, {"a": "1"})["a"].wanted
    assert wanted.words() == ["facing=left", "swap_legs=hind"] and not wanted.pins
    assert carried_over(stored, {"a": Correction()}, {"a": "another photo"}) == {}
