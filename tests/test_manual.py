"""Runs the commands and examples of the README and docs/, as they stand there, with short schedules."""

import ast
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import imageio_ffmpeg
import pytest
from conftest import BRIEF

from artic3d import api, cli
from artic3d.config import load_settings

ROOT = Path(__file__).parents[1]
LINKED = re.findall(r"\((docs/[\w-]+\.md)\)", (ROOT / "README.md").read_text("utf-8").partition("## Manual")[2])
PAGES = [ROOT / name for name in ("README.md", *LINKED)]  # in the order in which they are read


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


@pytest.fixture
def desk(ensemble, trained_prior, tmp_path, monkeypatch):
    """The files that the manual speaks of."""
    names = ("IMG_0377", "IMG_0398", "IMG_0412", "IMG_0450")
    truth = (ensemble / "truth.json").read_text()
    for folder in ("my-zebras", "my-horses"):
        (tmp_path / folder).mkdir()
        for n, name in enumerate(names):
            shutil.copy(ensemble / "photos" / f"0{n}.jpg", tmp_path / folder / f"{name}.jpg")
            truth = truth.replace(f"0{n}.jpg", f"{name}.jpg")
    shutil.copy(ensemble / "photos" / "04.jpg", tmp_path / "new.jpg")
    frames = "-loop", "1", "-i", tmp_path / "new.jpg", "-frames:v", "3", "-vf", "crop=400:400:2*n:40"
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *frames, tmp_path / "clip.mp4"], check=True)
    for name in ("truth.json", "boxes.json"):
        (tmp_path / name).write_text(truth)
    for block in blocks("yaml"):
        (tmp_path / re.match(r"# (\S+)", block)[1]).write_text(block)
    brief = [
        *BRIEF,
        "fit.schedule.newcomer.steps=3",
        "fit.schedule.track.steps=3",
        "video.size=64",
        f"guidance.model={trained_prior}",
    ]
    brief += [
        f"guidance.{key}=1" for key in ("novel_view.steps", "novel_view.refreshes", "tdass.steps", "tdass.refreshes")
    ]
    monkeypatch.setattr(
        api, "load_settings", lambda config, words, *rest: load_settings(config, [*words, *brief], *rest)
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_commands_work_in_their_order(desk, monkeypatch, capsys):
    lines = [line for page in PAGES for line in re.findall(r"^    (artic3d .*)", page.read_text("utf-8"), re.M)]
    assert len(lines) >= 10
    for line in dict.fromkeys(lines):
        if line.split()[1] == "stability" and not (find_spec("pybullet") or os.environ.get("ARTIC3D_ALL_JUDGES")):
            continue
        monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
        with pytest.raises(SystemExit) as stop:
            cli.main()
        assert stop.value.code == 0 and capsys.readouterr().out, line


def test_the_torchrun_command_works(photos, tmp_path):
    (line,) = [line for page in PAGES for line in re.findall(r"^    torchrun (.*)", page.read_text("utf-8"), re.M)]
    photos.rename(tmp_path / "my-zebras")
    command = [sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1", *shlex.split(line), *BRIEF]
    report = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=300)
    assert (tmp_path / report.strip()).is_file()


def test_the_benchmarks_that_it_names_exist_and_find_what_they_import():
    names = {name for page in PAGES for name in re.findall(r"benchmarks/\w+\.py", page.read_text("utf-8"))}
    nodes = [node for name in names for node in ast.walk(ast.parse((ROOT / name).read_bytes()))]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("artic3d")]
    assert len(names) > 10 and imports
    for node in imports:
        module = importlib.import_module(node.module)
        assert all(hasattr(module, a.name) or find_spec(f"{node.module}.{a.name}") for a in node.names), node.module


def test_the_python_example_works(desk):
    (example,) = blocks("python")
    exec(example, results := {})
    assert results["run"].ids[-1] == "new" and len(results["points"]) == 4 and (desk / "walk.mp4").exists()
    pet = results["pet"]
    assert ("animals", 1, 1) in results["heard"] and "straight_legs" in (pet.folder / "losses/animals.json").read_text()
    assert (pet.animals[0].rig.vertices == pet.animals[1].rig.vertices).all() and pet.jpeg(0) == pet.jpeg(1)
    u, v, w = pet.cameras[0] @ [*pet.joints[0, -1], 1]
    assert pet.animals[0].camera.pixels(pet.animals[0].joints())[-1, :2].tolist() == pytest.approx([u / w, v / w], 1e-3)


def test_links_lead_somewhere():
    assert set(PAGES[1:]) == set((ROOT / "docs").glob("*.md"))
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], (
                    f"{page.name}: {anchor}"
                )
