"""What docs/architecture.md names exists, and its two examples work."""

import pkgutil
import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import trimesh
from known_animals import fitted, phase_of, photographed, standing

import artic3d
from artic3d import config
from artic3d.exporting import exporter
from artic3d.fitting.losses import PRIORS
from artic3d.store import layout

ROOT = Path(__file__).parents[1]
SECTIONS = dict(
    re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", (ROOT / "docs/architecture.md").read_text("utf-8"), re.S | re.M)
)


def names(title, column):
    """What is quoted in each row of the section's table."""
    rows = [line.split("|")[column + 1] for line in SECTIONS[title].splitlines() if line.startswith("| ")]
    return [re.findall(r"`(.*?)`", row) for row in rows[1:]]


def example(title):
    (code,) = re.findall(r"```py\n(.*?)```", SECTIONS[title], re.S)
    exec(code, defined := {})
    return defined


def test_every_row_of_the_papers_table_names_a_function_or_a_class():
    rows = names("From the paper to the code", 2)
    assert len(rows) > 20 and all(rows)
    assert [name for row in rows for name in row if not callable(pkgutil.resolve_name(f"artic3d.{name}"))] == []


def test_the_layers_are_those_of_the_contract():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    assert [["__main__"], *names("Layers", 0)] == [layer.split(" | ") for layer in contract["layers"]]


def test_the_run_folders_table_has_every_path():
    paths = [Path(name) for row in names("The run folder", 0) for name in row]
    stored = (*layout.TOP_FILES, *layout.FOLDERS, layout.SPARE, layout.DAMAGED, layout.DRAFT)
    assert [name for name in stored if not any(Path(name).full_match(path) for path in paths)] == []


def test_the_example_loss_is_weighted_minimised_and_recorded(tmp_path, monkeypatch):
    defaults = config.presets()["default"].read_text().replace("\n  weights:\n", "\n  weights:\n    tail: 0.01\n")
    (tmp_path / "default.yaml").write_text(defaults)
    monkeypatch.setattr(config, "presets", lambda: {"default": tmp_path / "default.yaml"})
    weights = config.load_settings(overrides=["fit.schedule.own.weights.tail=0.02"]).fit.phases.own.weights

    fit, targets = photographed(standing())
    tail, neck = (fit.model.skeleton.index[name] for name in ("tail_2", "neck_2"))
    fit.poses.joints[:, [tail, neck], 2] = 1.0
    priors = [*PRIORS, example("Adding a loss")["tail_loss"]]
    after = fitted(fit, targets, phase_of(["joints"], {"tail": weights["tail"]}), priors)
    assert after.poses.joints[:, tail, 2].abs().max() < 0.05 and (after.poses.joints[:, neck, 2] == 1).all()
    assert float(after.curves[-1].terms["tail"][0]) == pytest.approx(0.02)


def test_the_example_format_is_exported_again_and_loads_in_trimesh(tmp_path, monkeypatch):
    off_files = example("Adding an export format")["off_files"]
    monkeypatch.setitem(exporter.FORMATS, "off", lambda exporter, n: off_files(exporter.animal(n)))
    run = artic3d.open_run(shutil.copytree(ROOT / "tests/runs/format-1", tmp_path / "run"))
    first, again = (artic3d.export(run, tmp_path / "out", "off") for _ in range(2))
    assert first == again == [tmp_path / "out" / f"{id}.off" for id in run.ids]
    mesh = trimesh.load(first[1], process=False)
    assert mesh.is_volume and np.allclose(mesh.vertices, run.animals[1].posed(), atol=1e-5)
