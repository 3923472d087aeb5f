import base64
import contextlib
import errno
import io
import itertools
import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from conftest import BRIEF, table

import artic3d
from artic3d import Artic3dError
from artic3d.runtime.files import file_digest
from artic3d.store import layout
from artic3d.store.damage import Changes
from artic3d.store.draft import Draft

RUNS = Path(__file__).parents[1] / "runs"


def test_a_run_holds_its_settings_and_no_code_or_absolute_path(run):
    manifest = json.loads((run.folder / "run.json").read_text())
    assert (
        manifest["format"] == 6 and manifest["settings"]["seed"] == 0 and manifest["settings"]["masks"]["size"] == 224
    )
    files = [path for path in run.folder.rglob("[!.]*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors", ".jpg", ".png", ".glb", ".html", ".js"}
    assert not [path for path in files if str(run.folder.parents[1]).encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 99}, "format 99"), ({"files": {"../x": ""}}, "outside the run")]
)
def test_foreign_manifests_are_refused(change, cause, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(json.loads((RUNS / "format-1/run.json").read_text()) | change))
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


def test_a_fit_that_fails_at_twenty_writes_ends_as_an_unbroken_one(brief_run, photos, tmp_path, monkeypatch):
    replace, random, left = Path.replace, np.random.default_rng(0), [0]
    errors = itertools.cycle([OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])

    def failing(path, target):
        left[0] -= 1
        if left[0] == 0:
            raise next(errors)
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    reaches, out = [4] * 8 + [12] * 4 + [25] * 8, tmp_path / "run"
    while reaches:
        left[0] = random.integers(reaches[0] // 2, 2 * reaches[0])
        with contextlib.suppress(OSError, KeyboardInterrupt):
            run = artic3d.fit(photos, out, name="giraffe", settings=BRIEF)
        if left[0] == 0:
            reaches.pop(0)
        else:  # it has finished, and would write no more
            assert run.manifest.files == brief_run.manifest.files
            (out / "textures" / "01.jpg").unlink()
            shutil.rmtree(out / "glb")
    left[0] = -1
    run = artic3d.fit(photos, out, name="giraffe", settings=BRIEF)
    assert run.manifest.files == brief_run.manifest.files and not Changes.of(out, run.manifest)
    assert {p.relative_to(run.folder).as_posix() for p in run.folder.rglob("*") if p.is_file()} - {".lock"} == {
        "run.json",
        *run.manifest.files,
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
    assert all(file_digest(out / name) == digest for name, digest in run.manifest.files.items())


def test_a_users_file_is_never_replaced(brief_run, photos, tmp_path):
    out = shutil.copytree(brief_run.folder, tmp_path / "run")
    (out / "okapi.glb").write_text("mine")
    with pytest.raises(Artic3dError, match=r"okapi\.glb is in the way"):
        artic3d.fit(photos, out, name="okapi", settings=BRIEF)
    assert (out / "okapi.glb").read_text() == "mine"


@pytest.mark.parametrize("folder", sorted(RUNS.glob("format-*")), ids=lambda path: path.name)
def test_a_stored_run_of_each_format_opens_whole(folder, photos, tmp_path):
    run = artic3d.open_run(shutil.copytree(folder, tmp_path / "run"))
    expected = np.load(folder / "expected.npz")
    assert np.allclose(np.load(artic3d.export(run, tmp_path, "npz")[0])["vertices"], expected["vertices"], atol=0.01)
    assert torch.allclose(run.fit().finished().pixels(99)[0, :, :2], run.animals[0].in_crop(99)[:, :2], atol=0.01)
    assert len(artic3d.export(run, tmp_path, "glb")) == 4 and run.texture(2).colours.float().std() > 10
    assert [0 < float(row["quality"]) < 1 for row in table(artic3d.export(run, tmp_path, "csv")[0])] == [True] * 3
    assert artic3d.add(run, photos / "03.jpg").ids == ["00", "01", "02", "03"]


def test_the_species_does_not_wear_a_coat_that_is_unlike_the_others(run):
    other = artic3d.open_run(run.folder)
    other.observations.images[run.showpiece] = 250
    assert other.showpiece != run.showpiece


def test_the_reports_copy_of_a_model_is_small_and_looks_the_same(run):
    glb = (run.folder / "glb/01.glb").read_bytes()
    script = (run.folder / layout.card_script(layout.card_key("01"))).read_bytes()
    planes = np.frombuffer(zlib.decompress(base64.b64decode(script.split(b'"')[3])), np.uint8)
    copy, shared = bytearray(planes.reshape(4, -1).T.tobytes()), (run.folder / layout.SKIN_SCRIPT).read_bytes()
    places = json.loads(script[script.rindex(b"[") : script.rindex(b")")])
    for place, block in zip(places, map(base64.b64decode, shared.split(b'"')[1::2]), strict=True):
        copy[place : place + len(block)] = block
    ours, theirs = (trimesh.load_mesh(io.BytesIO(content), "glb", process=False) for content in (copy, glb))
    assert np.array_equal(ours.faces, theirs.faces)
    assert len(script) < 0.65 * len(glb) and np.abs(ours.vertices - theirs.vertices).max() < 5e-4
    coats = [np.asarray(mesh.visual.material.baseColorTexture, float) for mesh in (ours, theirs)]
    assert np.abs(ours.visual.uv - theirs.visual.uv).max() < 1e-4 and np.abs(np.subtract(*coats)).mean() < 5
