import json
import logging
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from conftest import BRIEF, four_photos
from PIL import Image
from pipelines import save, small_parts

import artic3d
from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.guidance import enhance as enhancing
from artic3d.guidance.acceptance import Scores, refit_objection
from artic3d.inputs.folders import find_photos
from artic3d.store import layout
from artic3d.store.records import arrays_of
from artic3d.workflows import fit, guidance, masks, refine

SHORT = [
    "guidance.novel_view.views=2",
    "guidance.novel_view.steps=2",
    "guidance.novel_view.refreshes=2",
    "guidance.enhancement.dass.steps=2",
]
BOTH = ["guidance.enhance=always", "guidance.refine=always"]


@pytest.fixture(scope="module")
def trained(trained_prior):
    return [*SHORT, f"guidance.model={trained_prior}"]


@pytest.fixture
def copy(brief_run, tmp_path):
    return shutil.copytree(brief_run.folder, tmp_path / "run")


@pytest.fixture(scope="module")
def cut_off(ensemble, tmp_path_factory):
    """Photos of which one ends at the animal's knees, and their run."""
    folder = tmp_path_factory.mktemp("cut")
    photos = four_photos(ensemble, folder / "photos")
    Image.open(photos / "02.jpg").crop((0, 0, 560, 400)).save(photos / "02.jpg", quality=95)
    return photos, artic3d.fit(photos, folder / "run", name="giraffe", settings=BRIEF)


@pytest.fixture
def knowing_painter(ensemble, monkeypatch):
    """In the place of DASS, the photo as it was before it was cut."""
    lay_out = enhancing.lay_out

    def uncut(photo, crop, mask):
        canvas, whole = lay_out(photo, crop, mask), Image.open(ensemble / "photos" / photo.path.name)
        window = replace(canvas.crop, width=whole.width, height=whole.height)
        return replace(canvas, image=torch.tensor(window.cut(whole, enhancing.CANVAS)) / 255)

    monkeypatch.setattr(enhancing, "lay_out", uncut)
    monkeypatch.setattr(enhancing, "complete", lambda canvas, *_: canvas.image)


def models(run):
    return {path.name: path.read_bytes() for path in (run.folder / "glb").glob("*.glb")}


def enhanced(photos, seen):
    settings = load_settings(overrides=BRIEF)
    return enhancing.enhance(find_photos(photos), seen, None, "", settings.guidance.enhancement, settings.perception)


def test_random_weights_change_nothing(brief_run, photos, copy, tmp_path, caplog):
    words = [*BRIEF, *SHORT, *BOTH, f"guidance.model={save(small_parts(), tmp_path / 'prior')}"]
    run = artic3d.fit(photos, copy, name="giraffe", settings=words)
    assert models(run) == models(brief_run) and "no better than an untrained model" in caplog.text
    videos = [
        artic3d.animate(run, "00", "walk", tmp_path / f"{tdass}.gif", tdass=tdass, settings=[*words, "video.size=64"])
        for tdass in (False, True)
    ]
    assert videos[0].read_bytes() == videos[1].read_bytes()


def test_fit_tries_each_use_of_a_saved_pipeline_once(trained, photos, copy, caplog):
    with caplog.at_level(logging.INFO, "artic3d"):
        run = artic3d.fit(photos, copy, name="giraffe", settings=[*BRIEF, *BOTH, *trained])
    assert "Input enhancement: about" in caplog.text and "Refining 4 of 4: about" in caplog.text
    assert len(run.manifest.guided) == 2 and all(photo.refinement.likeness for photo in run.manifest.photos)
    assert artic3d.fit(photos, copy, name="giraffe", settings=[*BRIEF, *BOTH, *trained]).manifest == run.manifest


def test_guidance_that_fails_costs_only_itself_and_is_tried_again(trained, brief_run, photos, tmp_path, caplog):
    def exhausted(*_):
        assert models(artic3d.open_run(tmp_path / "run")) == models(brief_run)
        raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(guidance, "enhance", exhausted)
        patch.setattr(refine, "refine_animal", exhausted)
        run = artic3d.fit(photos, tmp_path / "run", name="giraffe", settings=[*BRIEF, *BOTH, *trained])
    assert models(run) == models(brief_run) and run.report.exists() and not run.manifest.guided
    assert all(f"{use} failed: OutOfMemoryError" in caplog.text for use in ("input enhancement", "refinement"))
    assert len(artic3d.fit(photos, run.folder, name="giraffe", settings=[*BRIEF, *BOTH, *trained]).manifest.guided) == 2


def test_a_gpus_default_guidance_without_its_model_leaves_the_fit(brief_run, photos, copy, monkeypatch, caplog):
    monkeypatch.setattr(guidance, "choose_device", lambda _: torch.device("cuda"))
    run = artic3d.fit(photos, copy, name="giraffe", settings=[*BRIEF, f"guidance.model={photos}"])
    assert models(run) == models(brief_run) and "cannot be loaded" in caplog.text


def test_enhancement_completes_what_is_cut_off_and_keeps_what_the_photo_shows(cut_off, knowing_painter):
    photos, run = cut_off
    seen, known = run.observations, run.observations.known.clone()
    known[:, 30:100, 30:100] = seen.masks[:, 30:100, 30:100]
    after, n = enhanced(photos, replace(seen, known=known)), run.index("02")
    assert after.ids == seen.ids and after.invented[n].sum() > 0.03 * after.masks[n].sum()
    shown, crop = after.masks[n] & ~after.invented[n], after.crops[n]
    original = torch.tensor(crop.cut(Image.open(photos / "02.jpg"), len(shown)))
    assert shown.float().mean() > 0.05 and (after.images[n].float() - original)[shown].abs().mean() < 4
    assert all(after.hiding(n).float().mean() > 0.05 for n in range(len(after)))


@pytest.mark.parametrize("painting", [torch.zeros_like, torch.rand_like, lambda image: image.flip(0)])
def test_a_bad_painting_drops_no_photo_and_changes_none(painting, cut_off, monkeypatch):
    monkeypatch.setattr(enhancing, "complete", lambda canvas, *_: painting(canvas.image))
    seen = cut_off[1].observations
    after = enhanced(cut_off[0], seen)
    assert after.ids == seen.ids and after.invented is None and torch.equal(after.masks, seen.masks)


def test_a_photo_added_after_enhancement_is_seen_as_without(trained, cut_off, knowing_painter, ensemble, tmp_path):
    photos, plain = cut_off
    folders = [shutil.copytree(plain.folder, tmp_path / name) for name in ("plain", "enhanced")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fit, "refit_objection", lambda *_: None)
        run = artic3d.fit(photos, folders[1], name="giraffe", settings=[*BRIEF, *trained, BOTH[0]])
    assert run.observations.invented.any() and run.ids == plain.ids and models(run) != models(plain)
    a, b = (artic3d.add(folder, ensemble / "photos" / "05.jpg").observations.only(["05"]) for folder in folders)
    assert all(torch.equal(values, getattr(b, name)) for name, values in arrays_of(a).items())


def test_an_enhanced_fit_that_is_worse_is_not_used(trained, cut_off, knowing_painter, tmp_path, monkeypatch, caplog):
    photos, plain = cut_off
    shrunk = [replace(a, rig=replace(a.rig, vertices=0.9 * a.rig.vertices)) for a in plain.animals]
    assert refit_objection(plain.animals, plain.animals, plain.observations) is None
    monkeypatch.setattr(fit, "refit_objection", lambda before, _, seen: refit_objection(before, shrunk, seen))
    folder = shutil.copytree(plain.folder, tmp_path / "run")
    run = artic3d.fit(photos, folder, name="giraffe", settings=[*BRIEF, *trained, BOTH[0]])
    assert "outlines fit the photos worse" in caplog.text and models(run) == models(plain)


def test_refine_keeps_the_unrefined_animal_and_the_report_shows_both(trained, brief_run, copy, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Scores, "objection", lambda *_: None)
        after = artic3d.refine(copy, ["00"], settings=trained)
    assert [after.is_refined(n) for n in range(2)] == [True, False] and layout.card_key(
        "00", True
    ) in after.report.read_text()
    meshes = [
        np.load(artic3d.export(copy, tmp_path / str(flag), "npz", photos=["00"], unrefined=flag)[0])["vertices"]
        for flag in (True, False)
    ]
    assert np.array_equal(meshes[0], brief_run.animals[0].in_photo()) and not np.array_equal(*meshes)
    before = models(brief_run)
    assert (copy / "glb/unrefined/00.glb").read_bytes() == before["00.glb"] != models(after)["00.glb"]

    reckless = [f"guidance.novel_view.{word}" for word in ("method=sds", "trust=0", "texture_rate=0.5", "weight=1000")]
    after = artic3d.refine(copy, ["01"], settings=[*trained, *reckless])
    assert after.is_refined(0) and not after.is_refined(1) and "was rejected" in after.report.read_text()
    assert models(after)["01.glb"] == before["01.glb"]

    refined = models(after)["00.glb"]
    assert not artic3d.correct(copy, "00", joints={"muzzle": (120, 85)}).is_refined(0)
    after = artic3d.correct(copy, "00", undo=True)
    assert after.is_refined(0) and models(after)["00.glb"] == refined


def test_animate_with_tdass(trained, brief_run, tmp_path):
    words = [*trained, "guidance.tdass.dass.steps=1", "video.size=64"]
    guided, rigid = (
        artic3d.animate(brief_run, "00", "rest_to_pose", tmp_path / f"{n}.mp4", tdass=True, settings=words + more)
        for n, more in enumerate([[], ["guidance.tdass.method=rigid"]])
    )
    assert imageio_ffmpeg.count_frames_and_secs(guided)[0] == 30 and guided.read_bytes() != rigid.read_bytes()


def test_what_cannot_work_fails_before_the_long_work(photos, copy, tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "observe", None)
    with pytest.raises(Artic3dError, match=r"cannot be loaded.*guidance\.model=FOLDER"):
        artic3d.fit(
            photos, tmp_path / "a", name="giraffe", settings=[f"guidance.model={photos}", "guidance.refine=always"]
        )
    with pytest.raises(Artic3dError, match="--name"):
        artic3d.fit(photos, tmp_path / "a", config="paper")
    parts = small_parts()
    parts["unet"].conv_out.bias.data[0] = torch.nan
    before = json.loads((copy / "run.json").read_text())
    with pytest.raises(Artic3dError, match="denoiser gave values that are not finite"):
        artic3d.refine(copy, settings=[f"guidance.model={save(parts, tmp_path / 'broken')}"])
    assert json.loads((copy / "run.json").read_text()) == before


@pytest.mark.parametrize(
    ("device", "name", "lacking"), [("cpu", "fox", "a GPU"), ("cuda", None, "--name"), ("cuda", "fox", None)]
)
def test_guidance_is_on_by_default_given_a_name_and_a_gpu(device, name, lacking, monkeypatch):
    monkeypatch.setattr(guidance, "choose_device", lambda _: torch.device(device))
    plan = guidance.Plan.of(name, load_settings())
    assert len(plan.uses) == (0 if lacking else 2)
    assert lacking in plan.left_out if lacking else plan.left_out is None


def test_the_papers_table_runs_the_paper_preset_on_the_data_that_is_there(trained, photos, ensemble, tmp_path):
    root = Path(__file__).parents[2]
    folder = shutil.copytree(
        root / "ensembles", tmp_path / "ensembles", ignore=shutil.ignore_patterns("lassie", "pascal-part")
    )
    (folder / "giraffe.yaml").write_text(
        json.dumps({"name": "giraffe", "photos": str(photos), "annotations": str(ensemble / "truth.json")})
    )
    words = [*BRIEF, *trained, "features.model=facebook/dinov2-small"]
    command = [sys.executable, root / "benchmarks" / "paper_table.py", *words, "--ensembles", folder, "--rows", "dass"]
    row = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[2].split(" | ")
    assert row[1] == "no data (38.8)" and float(row[2].removesuffix(" (56.1)")) > 10
    run = artic3d.open_run(tmp_path / "outputs" / "table" / "dass" / "giraffe")
    assert len(run.species.surface) == 2562 * len(run.skeleton) and run.observations.features.shape[-1] == 20
