import json
import shutil

import pytest
import torch
from conftest import BRIEF
from PIL import Image

import artic3d
from artic3d import Artic3dError, pipeline
from artic3d.data.photos import find_photos, read_rgb, upright_size
from artic3d.draft import Draft


def test_a_run_holds_its_settings_and_no_code_or_absolute_path(run):
    manifest = json.loads((run.folder / "run.json").read_text())
    assert (
        manifest["format"] == 1 and manifest["settings"]["seed"] == 0 and manifest["settings"]["features"]["grid"] == 28
    )
    files = [path for path in run.folder.rglob("[!.]*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors", ".jpg", ".png", ".glb", ".html", ".js"}
    assert not [path for path in files if str(run.folder.parent).encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 99}, "format 99"), ({"files": {"../x": ""}}, "outside the run")]
)
def test_foreign_manifests_are_refused(change, cause, run, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(run.manifest | change))
    with pytest.raises(Artic3dError, match=cause):
        artic3d.open_run(tmp_path)


def test_nothing_of_the_users_is_replaced_unasked(run, photos, tmp_path):
    with pytest.raises(Artic3dError, match="holds other files"):
        artic3d.fit(photos, photos)
    copy = shutil.copytree(run.folder, tmp_path / "run")
    (copy / "skeleton.json").write_text("edited")
    with pytest.raises(Artic3dError, match="--skeleton"):
        artic3d.fit(photos, copy)
    (photos / "00.jpg").unlink()
    with pytest.raises(Artic3dError, match="other photos"):
        artic3d.fit(photos, copy)
    with Draft.of(copy), pytest.raises(Artic3dError, match="another process"):
        artic3d.fit(photos, copy)
    assert (copy / "skeleton.json").read_text() == "edited"


def test_a_failed_fit_keeps_the_last_run_and_a_repeat_reuses_only_what_is_current(photos, monkeypatch):
    out = photos / "run"
    first = artic3d.fit(photos, out, settings=BRIEF).animals
    (out / "notes.txt").write_text("mine")
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "observe", None)
        patch.setattr(pipeline, "publish", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            artic3d.fit(photos, out, settings=[*BRIEF, "fit.schedule.own.steps=1"])
    assert torch.equal(artic3d.open_run(out).animals[0].in_photo(), first[0].in_photo())
    (photos / "03.jpg").unlink()
    assert artic3d.fit(photos, out, settings=BRIEF).ids == ["00", "01", "02"]
    assert (out / "notes.txt").exists() and not (out / "glb" / "03.glb").exists()


def test_ids_hidden_files_and_rotation(photos):
    (photos / "more").mkdir()
    image, exif = Image.open(photos / "00.jpg").crop((0, 0, 300, 200)), Image.Exif()
    exif[274] = 6
    image.rotate(90, expand=True).save(photos / "more" / "00.PNG", exif=exif)
    (photos / "._01.jpg").write_text("")
    found = find_photos(photos)
    assert [photo.id for photo in found] == ["00.jpg", "01", "02", "03", "more%2F00.PNG"]
    assert upright_size(found[-1].path) == (300, 200) and read_rgb(found[-1].path).tobytes() == image.tobytes()
