"""start.py and the wheel. No test here downloads a package."""

import importlib.util
import os
import shutil
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import pytest
from hatchling.build import build_wheel

from artic3d.config import presets

ROOT = Path(__file__).parents[1]


@pytest.fixture
def start(tmp_path, monkeypatch):
    """start.py in a clone of its own. What it would install is listed in `installs`."""
    for name in ("start.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    spec = importlib.util.spec_from_file_location("start", tmp_path / "start.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.installs = []
    monkeypatch.setattr(module, "install", lambda *words: module.installs.append(" ".join(map(str, words))))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    return module


def test_a_half_made_environment_is_made_anew_and_a_whole_one_is_kept(start, monkeypatch):
    monkeypatch.setattr(start, "has_compiler", lambda: True)
    start.HOME.mkdir()
    (start.HOME / "pyvenv.cfg").write_text("home = nowhere")
    start.set_up("[test]", cpu=False)
    assert start.is_usable() and "--only-binary=scikit-image" in start.installs[0]
    start.set_up("", cpu=False)
    assert len(start.installs) == 1
    monkeypatch.setattr(sys, "version", "3.99.0")
    assert not start.is_usable()


@pytest.mark.skipif(os.name == "nt", reason="CXX does not name the compiler on Windows")
def test_a_missing_compiler_is_named_before_any_large_download(start, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(SystemExit, match=r"^error: xatlas must be compiled.* install (g\+\+|Apple)[^\n]*$"):
        start.set_up("", cpu=True)
    assert not start.installs


def test_the_wheel_and_a_bare_checkout_each_find_the_presets(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    sources = {path.relative_to(ROOT) for path in (ROOT / "artic3d").rglob("*.*") if "__pycache__" not in path.parts}
    assert all((site / path).is_file() for path in sources)
    code = "from artic3d.config import *; load_settings('fast'); print(*presets().values())"
    for folder, expected in ((tmp_path, site / "artic3d" / "configs"), (ROOT, ROOT / "configs")):
        found = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=os.environ | {"PYTHONPATH": site})
        assert found.decode().strip() == " ".join(str(expected / f"{name}.yaml") for name in presets())


def test_a_deprecation_is_an_error():
    with pytest.raises(DeprecationWarning):
        warnings.warn_explicit("old", DeprecationWarning, "crops.py", 1, "artic3d.data.crops")
