import contextlib
import errno
import itertools
import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import BRIEF
from PIL import Image

import artic3d
from artic3d import Artic3dError, pipeline, transaction
from artic3d.animation import encoding
from artic3d.runtime.files import file_digest
from artic3d.store.draft import Draft


def test_a_run_holds_its_settings_and_no_code_or_absolute_path(run):
    manifest = json.loads((run.folder / "run.json").read_text())
    assert (
        manifest["format"] == 1 and manifest["settings"]["seed"] == 0 and manifest["settings"]["masks"]["size"] == 224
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


def test_a_fit_that_fails_at_twenty_writes_ends_as_an_unbroken_one(brief_run, photos, tmp_path, monkeypatch):
    replace, random, left = Path.replace, np.random.default_rng(0), [0]
    errors = itertools.cycle([OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])

    def failing(path, target):
        left[0] -= 1
        if left[0] == 0:
            raise next(errors)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    failures = 0
    for reach in [4] * 8 + [12] * 4 + [25] * 8:
        left[0] = random.integers(reach // 2, 2 * reach)
        with contextlib.suppress(OSError, KeyboardInterrupt):
            artic3d.fit(photos, tmp_path / "run", name="giraffe", settings=BRIEF)
        failures += left[0] == 0
    left[0] = -1
    run = artic3d.fit(photos, tmp_path / "run", name="giraffe", settings=BRIEF)
    assert failures == 20 and run.manifest["files"] == brief_run.manifest["files"]
    assert {p.relative_to(run.folder).as_posix() for p in run.folder.rglob("*") if p.is_file()} - {".lock"} == {
        "run.json",
        *run.manifest["files"],
    }


@pytest.mark.parametrize("moves", [0, 5])
def test_the_last_run_or_the_new_one_opens_whole_after_a_failure(moves, brief_run, photos, tmp_path, monkeypatch):
    out, replace, moved = shutil.copytree(brief_run.folder, tmp_path / "run"), Path.replace, []

    def failing(path, target):
        if target.name == "finishing.json" or ".unfinished" not in target.parts:
            if len(moved) == moves:
                raise KeyboardInterrupt
            moved.append(target)
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        artic3d.fit(photos, out, name="giraffe", settings=[*BRIEF, "texture.size=160"])
    run = artic3d.open_run(out)
    assert len(run.texture(3).colours) == (160 if moves else 128)
    assert all(file_digest(out / name) == digest for name, digest in run.manifest["files"].items())


def test_a_users_file_is_never_replaced(brief_run, photos, tmp_path):
    out = shutil.copytree(brief_run.folder, tmp_path / "run")
    (out / "okapi.glb").write_text("mine")
    with pytest.raises(Artic3dError, match=r"okapi\.glb is in the way"):
        artic3d.fit(photos, out, name="okapi", settings=BRIEF)
    assert (out / "okapi.glb").read_text() == "mine"


@pytest.mark.parametrize(
    "name", ["01.glb", "01.obj", "01.mtl", "01.texture.jpg", "01.camera.json", "01.npz", "a.mp4", "a.gif"]
)
def test_an_export_replaces_only_an_untouched_export(name, brief_run, tmp_path):
    path, format = tmp_path / name, name[-3:] if name[-3:] in ("glb", "npz") else "obj"

    def export():
        if name.startswith("a."):
            return artic3d.animate(brief_run, "01", "photo", path, settings=["video.size=64"])
        return artic3d.export(brief_run, tmp_path, format, photos=["01"])

    assert export() == export()
    for content in (path.read_bytes() + b"\n", b"mine"):
        path.write_bytes(content)
        with pytest.raises(Artic3dError, match="not written by artic3d"):
            export()
        assert path.read_bytes() == content


def test_a_video_that_cannot_be_encoded_leaves_the_last_one(brief_run, tmp_path, monkeypatch):
    before = artic3d.animate(brief_run, None, "photo", tmp_path / "a.mp4", settings=["video.size=64"]).read_bytes()
    monkeypatch.setitem(encoding.OPTIONS, ".mp4", ["-vcodec", "none"])
    with pytest.raises(Artic3dError, match=r"a\.mp4 could not be encoded"):
        artic3d.animate(brief_run, None, "walk", tmp_path / "a.mp4", settings=["video.size=64"])
    assert (tmp_path / "a.mp4").read_bytes() == before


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


def test_other_code_reuses_no_stage(brief_run, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(transaction, "code_digest", lambda: "newer")
    monkeypatch.setattr(pipeline, "observe", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        artic3d.fit(photos, shutil.copytree(brief_run.folder, tmp_path / "run"), name="giraffe", settings=BRIEF)


@pytest.mark.parametrize("folder", sorted(Path(__file__).with_name("runs").iterdir()), ids=lambda path: path.name)
def test_a_stored_run_of_each_format_opens_whole(folder, photos, tmp_path):
    run = artic3d.open_run(shutil.copytree(folder, tmp_path / "run"))
    expected = np.load(folder / "expected.npz")
    assert np.allclose(np.load(artic3d.export(run, tmp_path, "npz")[0])["vertices"], expected["vertices"], atol=0.01)
    assert torch.allclose(run.fit().finished().pixels(99)[0, :, :2], run.animals[0].in_crop(99)[:, :2], atol=0.01)
    assert len(artic3d.export(run, tmp_path, "glb")) == 4 and run.texture(2).colours.float().std() > 10
    assert artic3d.add(run, photos / "03.jpg").ids == ["00", "01", "02", "03"]
