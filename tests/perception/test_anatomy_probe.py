import json
import logging
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
import transformers
from conftest import BRIEF
from known_readings import read_truly

import artic3d
from artic3d.config import load_settings
from artic3d.fitting.targets import Targets
from artic3d.inputs.folders import find_photos
from artic3d.model.body_plans import PARTS
from artic3d.perception.anatomy_probe import WEIGHTS, AnatomyProbe
from artic3d.perception.dino import FILES, Dino
from artic3d.perception.framing import close_up
from artic3d.perception.locate import Find
from artic3d.perception.observe import observe
from artic3d.runtime.hub import fetch
from artic3d.synthetic.ensemble import SIZE
from artic3d.synthetic.lessons import lessons
from artic3d.synthetic.probe_scores import held_out_scores
from artic3d.synthetic.train_probe import learn, loss_of


@pytest.fixture(scope="module")
def dino():
    return Dino(load_settings().features.model, "cpu")


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size <= 5e6


@pytest.mark.slow
def test_it_reads_creatures_that_it_has_not_seen(dino):
    scores = held_out_scores(dino, 16)
    floors = {"limb right": 0.7, "side right": 0.65, "mask IoU": 0.75, "facing right": 0.5, "body plan right": 0.8}
    assert [name for name, floor in floors.items() if not scores[name] > floor] == [], scores
    assert scores["normals' error, degrees"] < 30


@pytest.mark.slow
def test_training_lowers_every_loss(dino):
    probe, (lesson,) = AnatomyProbe(), lessons(dino, 2, 2, 0)
    before = loss_of(probe, lesson)
    learn(probe, iter([lesson] * 20), 20)
    assert [name for name, term in loss_of(probe, lesson).items() if not term < before[name]] == []


@pytest.mark.slow
def test_the_training_script_is_seeded_and_writes_what_the_package_ships(tmp_path):
    def trained(name):
        words = ["--out", tmp_path / name, "--creatures", "2", "--batch", "2", "--steps", "2", "--device", "cpu"]
        subprocess.run([sys.executable, "-m", "artic3d.synthetic.train_probe", *words], check=True)
        return safetensors.torch.load_file(tmp_path / name)

    first, again, shipped = trained("first"), trained("again"), safetensors.torch.load_file(WEIGHTS)
    assert all(torch.equal(first[name], again[name]) and first[name].shape == shipped[name].shape for name in shipped)
    assert torch.allclose(first["fingerprint"], shipped["fingerprint"], rtol=0.01)


def test_other_features_are_not_read_and_the_fit_says_so(photos, tmp_path, caplog):
    other = transformers.AutoModel.from_pretrained(fetch(load_settings().features.model, FILES))
    other.save_pretrained(tmp_path / "same")
    other.embeddings.cls_token.data *= 1.2
    other.save_pretrained(tmp_path / "other")

    with caplog.at_level(logging.WARNING):
        settings = load_settings(overrides=[*BRIEF, f"features.model={tmp_path / 'same'}"])
        assert observe(find_photos(photos), settings.perception)[0].readings and "anatomy probe" not in caplog.text
        run = artic3d.fit(photos, tmp_path / "run", settings=[*BRIEF, f"features.model={tmp_path / 'other'}"])
    assert "outlines alone" in caplog.text and run.observations.readings is None
    assert [candidate.plan for candidate in run.manifest.candidates] == [None] and len(run.ids) == 4


def test_a_box_that_cuts_off_the_legs_is_looked_past(dino, ensemble):
    photo, settings = find_photos(ensemble / "photos")[0], load_settings("fast").perception
    left, top, width, height = json.loads((ensemble / "truth.json").read_text())["annotations"][0]["bbox"]
    found = Find((left, top, left + width, top + 0.75 * height), np.zeros((8, 8), bool), np.zeros((8, 8), bool))

    def lowest(anatomy):
        view = close_up(dino, settings, anatomy, None, photo, SIZE, found, False)
        return view.crop.box_of(view.allowed.numpy())[3]

    assert lowest(False) < top + 0.9 * height < top + height < lowest(True)


def test_one_misread_photo_is_outvoted_by_the_others():
    seen = read_truly("hoofed", 1)[[0] * 8]
    parts, head, tail = seen.readings.parts.clone(), PARTS["head"], PARTS["tail"]
    parts[0, ..., head], parts[0, ..., tail] = seen.readings.parts[0, ..., tail], seen.readings.parts[0, ..., head]
    features = F.normalize(seen.readings.parts.float(), dim=3)

    def heads(count):
        misread = replace(seen, features=features, readings=replace(seen.readings, parts=parts))[list(range(count))]
        own, true = Targets.of(misread, torch.device("cpu")).anatomy.parts[:2, :, head].sum(2)
        return own[true > 0.8].mean()

    assert heads(2) < 0.1 and heads(8) > 0.4
