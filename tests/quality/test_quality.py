import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import BRIEF, SHARP, real_set, table
from PIL import Image, ImageDraw

import artic3d
from artic3d.config import load_settings
from artic3d.fitting import bake
from artic3d.fitting.ambiguities import depth_reversed
from artic3d.fitting.targets import Evidence
from artic3d.inputs.folders import find_photos
from artic3d.perception.learned import Exemplars
from artic3d.perception.observe import observe
from artic3d.quality.assess import assessed
from artic3d.quality.signs import signs_of
from artic3d.quality.verdict import verdict_on


def reasons(verdict):
    return " ".join(doubt.reason for doubt in verdict.doubts)


def test_spoiled_animals_lose_quality_and_say_why(run):
    fit, evidence = run.fit(), Evidence(run.observations, torch.device("cpu"))

    def judged(fit):
        signs = signs_of(fit, evidence, load_settings().fit.phases.trial)
        return assessed(bake.animals(fit, evidence.seen), signs, evidence), signs

    before, signs = judged(fit)
    poses, turned = fit.poses[:], int(fit.poses.angles[2:, 0].cos().abs().argmax()) + 2
    poses.angles[0, 0] *= -1
    poses.joints[1] += 0.6
    mirrored = depth_reversed(poses, fit.model)
    poses.angles[turned], poses.joints[turned] = mirrored.angles[turned], mirrored.joints[turned]
    after, spoiled = judged(replace(fit, poses=poses))

    assert sum(bool(animal.faults) for animal in before) <= 2 and after[0].faults and after[1].faults
    assert all(after[n].quality < before[n].quality for n in (0, 1, turned))
    assert "outline agrees with the mask by only" in after[0].faults[0] and "joints are bent" in str(after[1].faults)
    assert spoiled["depth"][turned] > 1.3 * signs["depth"][turned]
    untouched = [n for n in range(2, 8) if n != turned]
    assert np.allclose([after[n].quality for n in untouched], [before[n].quality for n in untouched], atol=0.03)


def test_a_good_run_is_not_doubted_and_each_flaw_is(run):
    seen, animals = run.observations, run.animals
    assert not run.verdict.doubtful and str(run.verdict).endswith("is doubtful.")
    assert "skeleton may be wrong" in reasons(verdict_on(seen, animals, "fish"))
    frontal = [replace(a, camera=replace(a.camera, rotation=torch.diag(torch.tensor([1.0, -1, -1])))) for a in animals]
    assert "too few side views (2)" in reasons(verdict_on(seen, animals[:2] + frontal[2:], None))
    poor = [replace(animal, faults=["it sags"], quality=0.1 + 0.01 * n) for n, animal in enumerate(animals)]
    verdict = verdict_on(seen, poor[::-1], None)
    assert "most animals fit poorly" in reasons(verdict) and "00: quality 0.10, poor: it sags" in str(verdict)

    tokens = seen.learned.exemplars.tokens
    for shifts, expected in (([0, 1] * 4, "two species"), (range(8), "several species")):
        other = Exemplars(torch.stack([row.roll(shift, 1) for row, shift in zip(tokens, shifts)]))
        assert expected in reasons(
            verdict_on(replace(seen, learned=replace(seen.learned, exemplars=other)), animals, None)
        )


def test_things_that_are_no_animals_are_doubted(run, tmp_path):
    for n in range(3):
        image = Image.new("RGB", (320, 320), (150, 190 + 10 * n, 230))
        pen = ImageDraw.Draw(image)
        pen.rectangle((70, 140 + 9 * n, 250, 270), (170, 70 + 20 * n, 50))
        pen.polygon([(50, 140 + 9 * n), (270, 140 + 9 * n), (160, 50)], (70, 60, 60))
        pen.rectangle((100 + 30 * n, 200, 140 + 30 * n, 270), "white")
        image.save(tmp_path / f"house{n}.png")
    seen, _ = observe(find_photos(tmp_path), load_settings("fast", SHARP).perception)
    assert "do not seem to show animals" in reasons(verdict_on(seen, run.animals, None))


@pytest.mark.slow
def test_eight_species_are_doubted_in_the_terminal(tmp_path, caplog):
    (tmp_path / "photos").mkdir()
    for name in ("zebra", "crow", "elephant", "shark", "dog", "ant", "cat", "rhino"):
        shutil.copy(min((real_set(name) / "photos").iterdir()), tmp_path / "photos" / f"{name}.jpg")
    run = artic3d.fit(tmp_path / "photos", tmp_path / "run", settings=[*BRIEF, "features.grid=24"])
    assert (
        run.verdict.doubtful
        and "Doubtful run: " in caplog.records[-1].getMessage()
        and "species" in reasons(run.verdict)
    )


def test_the_tables_hold_the_quality_the_verdict_and_the_joints(brief_run, run, tmp_path):
    animals, joints = map(table, artic3d.export(run, tmp_path, "csv"))
    assert [(row["id"], float(row["quality"]), row["poor"] == "1") for row in animals] == [
        (animal.id, animal.quality, bool(animal.faults)) for animal in run.animals
    ]
    assert [np.sign(float(row["azimuth"])) for row in animals] == [1, -1] * 4
    assert len(joints) == 8 * len(run.skeleton) and not animals[0]["run_doubts"]
    own, animal = {row["bone"]: row for row in joints if row["id"] == "00"}, run.animals[0]
    muzzle = animal.in_photo()[animal.rig.surface.part == run.skeleton.muzzle, :2]
    assert (muzzle - torch.tensor([float(own["muzzle"][axis]) for axis in "uv"])).norm(dim=1).min() < 15
    assert float(own["muzzle"]["y"]) > float(own["spine_1"]["y"]) > float(own["hind_leg_4.L"]["y"])
    assert own["front_leg_1.R"]["hidden"] == "0" == own["muzzle"]["hidden"]
    assert sum(own[bone]["hidden"] == "1" for bone in own if bone.endswith(".L")) > 0

    renamed = artic3d.open_run(brief_run.folder)
    renamed.manifest.photos[0].file = "=1+1.jpg"
    first = table(artic3d.export(renamed, tmp_path, "csv")[0])[0]
    assert first["file"] == "'=1+1.jpg" and "under 8 photos" in first["run_doubts"]
