import logging
import shutil

import pytest
from conftest import BRIEF
from PIL import Image

import artic3d
from artic3d import Artic3dError
from artic3d.store import keys
from artic3d.workflows import masks


def stages_done_again(caplog, *arguments, **options):
    caplog.clear()
    with caplog.at_level(logging.INFO, "artic3d"):
        artic3d.fit(*arguments, name="giraffe", **options)
    return [line.split(":")[0] for line in caplog.messages if line.endswith(" s")]


def test_a_change_redoes_just_the_stages_that_depend_on_it(brief_run, photos, caplog):
    out = shutil.copytree(brief_run.folder, photos / "run")
    (out / "notes.txt").write_text("mine")
    assert stages_done_again(caplog, photos, out, settings=BRIEF) == []
    assert stages_done_again(caplog, photos, out, settings=[*BRIEF, "texture.size=160"])[0] == "textures"
    assert stages_done_again(caplog, photos, out, settings=[*BRIEF, "fit.schedule.own.steps=1"])[0] == "animals"
    Image.open(photos / "02.jpg").transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(photos / "02.jpg")
    (photos / "03.jpg").unlink()
    assert stages_done_again(caplog, photos, out, settings=BRIEF)[0] == "masks"
    assert artic3d.open_run(out).ids == ["00", "01", "02"]
    assert (out / "notes.txt").exists() and not (out / "glb" / "03.glb").exists()
    assert f"removed from {out}, as the fit no longer has their photos: glb/03.glb" in caplog.messages


def test_other_code_reuses_no_stage(brief_run, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "code_digest", lambda: "newer")
    monkeypatch.setattr(masks, "observe", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        artic3d.fit(photos, shutil.copytree(brief_run.folder, tmp_path / "run"), name="giraffe", settings=BRIEF)


def test_a_skeleton_that_was_edited_in_place_outlives_the_fit_that_used_it(brief_run, photos, tmp_path):
    out = shutil.copytree(brief_run.folder, tmp_path / "run")
    (skeleton := out / "skeleton.json").write_text(edited := skeleton.read_text().replace("spine", "back"))
    assert "back_1" in artic3d.fit(photos, out, skeleton=skeleton, settings=BRIEF).skeleton.index
    with pytest.raises(Artic3dError, match="--skeleton"):
        artic3d.fit(photos, out, settings=BRIEF)
    assert skeleton.read_text() == edited


def test_the_demo_refuses_before_it_writes(brief_run, tmp_path):
    out = shutil.copytree(brief_run.folder, tmp_path / "run")
    with pytest.raises(Artic3dError, match="other photos"):
        artic3d.demo(out)
    assert not (out / "ensemble").exists()
