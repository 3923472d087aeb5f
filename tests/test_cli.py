import os
import re
import subprocess
import sys

import pytest
from conftest import BRIEF

from artic3d import cli


@pytest.fixture
def refused(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["artic3d", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        assert stop.value.code.startswith("error: ") and "\n" not in stop.value.code
        return stop.value.code

    return call


def test_folders(refused, tmp_path):
    assert "nowhere does not exist" in refused("fit", "nowhere")
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / "notes.txt").write_text("")
    assert "empty holds no photos" in refused("fit", "empty")
    assert "empty is not a run" in refused("export", "empty", "--out", "x")
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("fit.round=2", "unknown setting fit.round"),
        ("colour=red", "unknown setting colour"),
        ("fit.schedule.own.weights.shine=1", "unknown setting fit.schedule.own.weights.shine"),
        ("fit.rounds=many", "fit.rounds"),
        ("fit.rounds=0", "fit.rounds must be at least 1"),
        ("masks.crf=other", "torch, pydensecrf"),
        ("fit=3", "fit"),
        ("seed=[1", "seed"),
        ("device=abacus", "abacus"),
        ("rounds", "key=value"),
        ("--config=slow", "default, fast, paper"),
        ("--reference=99.jpg", "no photo is called '99.jpg'"),
        ("--boxes=none.json", "none.json"),
        ("--skeleton=none.json", "none.json"),
    ],
)
def test_settings_and_hints(word, cause, refused, photos):
    assert cause in refused("fit", photos, word)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("photo: photos", "unknown key photo"),
        ("photos: [", "not valid YAML"),
        ("photos: photos\ncorrections: {09: {facing: left}}", "no photo is called '09'"),
        ("photos: photos\ncorrections: {01: {facing: up}}", "01: facing is one of"),
        ("photos: photos\ncorrections: {01: {box: [1, 2, 3]}}", "a box is"),
        ("photos: photos\ncorrections: {01: {box: [900, 2, 30, 30]}}", "outside"),
    ],
)
def test_ensemble_files(text, cause, refused, photos, tmp_path):
    (tmp_path / "herd.yaml").write_text(text)
    assert cause in refused("fit", "herd.yaml")


def test_exports_and_videos(refused, run):
    assert "glb, obj, npz" in refused("export", run.folder, "--out", "x", "--format", "fbx")
    assert "at least" in refused("export", run.folder, "--out", "x", "--triangles", "10")
    assert "cannot be read" in refused("animate", run.folder, "--photo", "broken", "--out", "x.mp4")
    assert "turntable" in refused("animate", run.folder, "--motion", "fly", "--out", "x.mp4")
    assert "texture settings cannot" in refused("add", run.folder, "new.jpg", "Texture.size=256")
    assert ".mp4, .gif, .webm or .mov" in refused("animate", run.folder, "--out", "x.avi")


def test_unreadable_photos_get_a_line_each_and_no_traceback(photos, tmp_path):
    for name in ("00", "01"):
        (photos / f"{name}.jpg").write_text(f"<html>{name}")
    for name in ("02", "03"):
        (photos / f"{name}.jpg").unlink()
    done = subprocess.run(
        [sys.executable, "-m", "artic3d", "fit", photos], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        "skipped: 00.jpg cannot be read: it is not an image",
        "skipped: 01.jpg cannot be read: it is not an image",
        "error: no photo is usable: 00.jpg cannot be read: it is not an image and 1 more",
    ]


def test_the_demo_command(tmp_path):
    threads = {f"{library}_NUM_THREADS": "2" for library in ("OMP", "MKL", "NUMBA")}  # the other tests have one
    command = [sys.executable, "-m", "artic3d", "demo", "--photos", "4", *BRIEF, "detail.rounds=1"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | threads)
    assert done.returncode == 0 and not re.search("(?i)warning|deprecat|leak", done.stderr), done.stderr
    assert (tmp_path / done.stdout.strip()).read_text().count('class="card') == 4


def test_a_ctrl_c_inside_a_callback_from_c_still_stops_the_command():
    code = """import ctypes, signal, time
from artic3d import cli
def work():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
    for _ in range(300):
        time.sleep(0.1)
cli.app = work
cli.main()"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode != 0 and done.stderr.endswith("KeyboardInterrupt\n"), done.stderr


def test_offline_with_an_empty_cache_says_what_to_fetch(photos, tmp_path):
    cold = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = subprocess.run([sys.executable, "-m", "artic3d", "fit", photos], env=cold, cwd=tmp_path, capture_output=True)
    assert b"hf download facebook/dinov2-small --local-dir FOLDER` and pass features.model=FOLDER" in done.stderr
