import json
import logging
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import diffusers
import imageio_ffmpeg
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import BRIEF
from PIL import Image
from pipelines import save, small_parts

import artic3d
from artic3d import Artic3dError, guided, pipeline
from artic3d.config import DassSettings, load_settings
from artic3d.geometry.camera import Camera
from artic3d.guidance.dass import dass_targets, sds_gradient
from artic3d.guidance.enhance import Canvas, complete, enhance
from artic3d.guidance.prior import LatentDiffusion
from artic3d.guidance.refine import refine_animal, view_name
from artic3d.guidance.tdass import fine_tune
from artic3d.inputs.folders import find_photos
from artic3d.render.flow import surface_flow
from artic3d.render.raster import Raster
from artic3d.render.shading import resized

CPU = torch.device("cpu")
SHORT = [
    "guidance.novel_view.views=2",
    "guidance.novel_view.steps=2",
    "guidance.novel_view.refreshes=2",
    "guidance.enhancement.dass.steps=2",
]


class Exact:
    """The best possible denoiser for a known set of images, which are their own latents."""

    device = CPU
    alphas = diffusers.DDPMScheduler(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear").alphas_cumprod

    def __init__(self, images, labels):
        self.latents, self.labels, self.size = self.encode(images), labels, images.shape[1]

    def encode(self, images):
        return 2 * images.permute(0, 3, 1, 2) - 1

    def decode(self, latents):
        return latents.permute(0, 2, 3, 1) / 2 + 0.5

    def noise(self, noisy, timestep, prompts, weight):
        alpha = self.alphas[timestep]
        logits = -torch.cdist(noisy.flatten(1), alpha.sqrt() * self.latents.flatten(1)).square() / (2 * (1 - alpha))
        allowed = torch.tensor([[label in words for label in self.labels] for words in prompts])
        plain, prompted = (
            torch.einsum("nk,kchw->nchw", scores.softmax(1), self.latents)
            for scores in (logits, logits - 1e9 * ~allowed)
        )
        return (noisy - alpha.sqrt() * (plain + weight * (prompted - plain))) / (1 - alpha).sqrt()


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def steps(count, time=0.5, weight=1.0, keep_detail=False):
    return DassSettings(steps=count, timestep=(time, time), weight=weight, keep_detail=keep_detail)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    torch.manual_seed(0)
    return save(small_parts(), tmp_path_factory.mktemp("prior"))


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.folder, tmp_path / "run")


def test_dass_moves_an_image_to_the_known_one_that_the_prompt_or_the_image_points_to():
    known = noise(3, 12, 12, 3)
    prior, generator = Exact(known, ["cat", "cat", "dog"]), torch.Generator().manual_seed(0)
    start = (0.55 * known[1] + 0.25 * known[2] + 0.2 * noise(12, 12, 3, seed=1)).expand(2, -1, -1, -1)
    errors = [
        (dass_targets(prior, start, ["a cat", "a dog"], steps(n), generator) - known[1:]).abs().mean((1, 2, 3))
        for n in (1, 5, 20)
    ]
    assert (errors[0] > errors[1]).all() and (errors[1] > errors[2]).all() and (errors[2] < 0.01).all()
    gradient = sds_gradient(prior, start, ["a cat", "a dog"], steps(1), generator)
    assert (F.cosine_similarity(gradient.flatten(1), (start - known[1:]).flatten(1)) > 0.99).all()


@pytest.mark.parametrize("prediction_type", ["epsilon", "v_prediction"])
def test_our_prediction_agrees_with_diffusers(prediction_type, tmp_path):
    folder = save(small_parts(prediction_type=prediction_type), tmp_path)
    prior = LatentDiffusion(load_settings(overrides=[f"guidance.model={folder}"]).guidance, "cpu")
    theirs = diffusers.StableDiffusionPipeline.from_pretrained(folder)
    theirs.scheduler.set_timesteps(1000)
    noisy, prompts = torch.randn(3, 4, 16, 16), ["A photo of zebra", "A photo of fox, back view", "cow"]
    with torch.no_grad():
        prompted, plain = (
            theirs.unet(noisy, 400, context).sample for context in theirs.encode_prompt(prompts, CPU, 1, True)
        )
    expected = theirs.scheduler.step(plain + 7.5 * (prompted - plain), 400, noisy).pred_original_sample
    alpha = prior.alphas[400]
    assert torch.allclose(
        (noisy - (1 - alpha).sqrt() * prior.noise(noisy, 400, prompts, 7.5)) / alpha.sqrt(), expected, atol=1e-3
    )
    image = noise(1, 32, 32, 3)
    with torch.no_grad():
        assert torch.allclose(
            prior.decode(prior.encode(image)),
            theirs.vae(2 * image.permute(0, 3, 1, 2) - 1).sample.permute(0, 2, 3, 1) / 2 + 0.5,
            atol=1e-4,
        )


def test_the_tiny_decoder_has_its_own_scale(tiny, tmp_path):
    decoder = diffusers.AutoencoderTiny(
        encoder_block_out_channels=(8, 8),
        decoder_block_out_channels=(8, 8),
        num_encoder_blocks=(1, 1),
        num_decoder_blocks=(1, 1),
    )
    decoder.save_pretrained(tmp_path)
    prior = LatentDiffusion(
        load_settings(overrides=[f"guidance.model={tiny}", f"guidance.tiny_decoder={tmp_path}"]).guidance, "cpu"
    )
    latents = torch.randn(1, 4, 16, 16)
    assert torch.allclose(
        prior.decode(latents), decoder.decode(latents).sample.permute(0, 2, 3, 1) / 2 + 0.5, atol=1e-5
    )


def test_enhancement_completes_the_animal_and_repaints_it_only_for_the_paper():
    whole = resized(noise(6, 6, 3), 640)
    mask = torch.zeros(640, 640, dtype=torch.bool)
    mask[:, :400] = True
    canvas, prior = (
        Canvas(None, torch.where(mask[..., None], 0.9 * whole, 0), mask),
        Exact(resized(whole, 16)[None], ["zebra"]),
    )
    ours, papers = (
        complete(canvas, prior, "zebra", load_settings(name).guidance.enhancement, torch.Generator())
        for name in ("default", "paper")
    )
    assert torch.equal(ours[mask], canvas.image[mask]) and (ours - whole)[:, 440:].abs().mean() < 0.03
    assert (papers - whole)[mask].abs().mean() < 0.6 * (canvas.image - whole)[mask].abs().mean()


def test_enhancement_leaves_unknown_what_it_does_not_paint(brief_run, photos, tiny):
    seen, known = brief_run.observations, brief_run.observations.known.clone()
    known[:, 30:100, 30:100] = seen.masks[:, 30:100, 30:100]
    settings = load_settings(overrides=[*BRIEF, *SHORT, f"guidance.model={tiny}"])
    after, _ = enhance(find_photos(photos), replace(seen, known=known), guided.load_prior("a", settings), "a", settings)
    assert sum(after.hiding(n).float().mean() > 0.05 for n in range(len(after))) >= 3


def test_views_are_named_by_where_the_head_points(giraffe):
    pose = giraffe.at_rest()[0]

    def names():
        return [
            view_name(giraffe, pose, Camera.framing(giraffe.vertices, azimuth, 0.2, (64, 64)))
            for azimuth in (0, 1.57, 3.14)
        ]

    assert names() == ["front", "side", "back"]
    pose[giraffe.skeleton.index["neck_2"]] = torch.tensor([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]])
    assert names() == ["side", "front", "side"]


def test_guidance_paints_unseen_texels_and_moves_the_shape_but_spares_what_the_photo_shows(run):
    texture, prior = run.texture(0), Exact(torch.zeros(1, 64, 64, 3), ["giraffe"])
    options = replace(load_settings().guidance.novel_view, views=4, refreshes=1, steps=10)
    result = refine_animal(run.animals[0], texture, run.observations, 0, run.photo(0), prior, "giraffe", options, 0)
    darker = texture.colours[..., 0].float() - result.colours[..., 0]
    assert darker[texture.confidence < 110].mean() > 10 > 1 > darker[texture.confidence > 252].abs().mean()
    moved = result.vertices - run.animals[0].rig.vertices
    assert moved.abs().max() > 1e-3
    assert torch.allclose(moved[run.species.surface.mirror] * torch.tensor([-1, 1, 1]), moved, atol=1e-5)
    reckless = replace(options, trust=0, weight=1000, texture_rate=0.1)
    assert not refine_animal(
        run.animals[0], texture, run.observations, 0, run.photo(0), prior, "giraffe", reckless, 0
    ).accepted


def sliding(frame):
    """A square that moves right by 4 px a frame, over one that stands still."""
    square = torch.tensor([[0.0, 0, 0], [0, 12, 0], [12, 0, 0], [12, 12, 0]])
    faces = torch.tensor([[0, 1, 2], [2, 1, 3], [4, 5, 6], [6, 5, 7]])
    return Raster.of(
        torch.cat([square + torch.tensor([4.0 * frame, 10, 0]), square + torch.tensor([14, 4, 9])])[None], faces, 32
    )


def test_flow_follows_the_surface_and_knows_what_gets_hidden():
    flow = surface_flow(sliding(0), sliding(1))
    assert (32 * flow.offsets[0, 15, 5]).tolist() == pytest.approx([4, 0]) and not flow.offsets[0, 12, 20].any()
    assert flow.valid[0, [15, 12, 12, 20, 28], [5, 20, 15, 13, 13], 0].tolist() == [1, 1, 0, 0, 1]
    first, second = (sliding(k).colours(sliding(0).vertices) for k in (0, 1))
    assert ((flow.warp(second) - first) * flow.valid).abs().max() < 1e-3


def test_tdass_flickers_less_than_dass_on_each_frame():
    class Noisy(Exact):
        def noise(self, noisy, *_):
            return torch.zeros_like(noisy)

    frames = torch.cat([sliding(k).colours(sliding(0).vertices / 80 + 0.3, 0.5) for k in range(5)])
    prior, options = Noisy(frames, []), load_settings().guidance.tdass

    def flicker(method):
        video = fine_tune(frames, sliding, False, [""] * 5, prior, replace(options, method=method), 0)
        flows = [surface_flow(sliding(k), sliding(k + 1)) for k in range(4)]
        return sum(
            ((flow.warp(video[k + 1, None]) - video[k]) * flow.valid).abs().mean() for k, flow in enumerate(flows)
        )

    assert flicker("rigid") < 1e-4 < flicker("tdass") < 0.4 * flicker("dass")


def test_fit_enhances_and_refines_through_a_saved_pipeline(tiny, photos, tmp_path, caplog):
    Image.open(photos / "02.jpg").crop((0, 0, 560, 400)).save(photos / "02.jpg", quality=95)
    words = [*BRIEF, *SHORT, f"guidance.model={tiny}", "guidance.enhance=always", "guidance.refine=always"]
    with caplog.at_level(logging.INFO, "artic3d"):
        run = artic3d.fit(photos, tmp_path / "run", name="giraffe", settings=words)
    assert "Input enhancement: about" in caplog.messages[0] and "Refinement: about" in caplog.messages[1]
    assert all("refinement" in photo for photo in run.manifest["photos"])
    seen = run.observations
    for n, crop in enumerate(seen.crops):
        shown = seen.masks[n] & ~seen.invented[n]
        original = torch.tensor(crop.cut(Image.open(photos / f"{seen.ids[n]}.jpg"), len(shown)))
        assert shown.float().mean() > 0.05 and (seen.images[n].float() - original)[shown].abs().mean() < 4
    assert artic3d.fit(photos, run.folder, name="giraffe", settings=words).manifest["files"] == run.manifest["files"]


def test_refine_keeps_the_unrefined_animal_and_the_report_shows_both(tiny, run, copy, tmp_path):
    after = artic3d.refine(copy, ["00"], settings=[*SHORT, f"guidance.model={tiny}", "guidance.novel_view.weight=0.01"])
    assert [after.is_refined(n) for n in range(2)] == [True, False] and "0-unrefined" in after.report.read_text()
    meshes = [
        np.load(artic3d.export(copy, tmp_path / str(flag), "npz", photos=["00"], unrefined=flag)[0])["vertices"]
        for flag in (True, False)
    ]
    assert np.array_equal(meshes[0], run.animals[0].in_photo()) and not np.array_equal(*meshes)
    assert (copy / "glb/01.glb").read_bytes() == (run.folder / "glb/01.glb").read_bytes()
    assert (
        (copy / "glb/unrefined/00.glb").read_bytes()
        == (run.folder / "glb/00.glb").read_bytes()
        != (copy / "glb/00.glb").read_bytes()
    )

    reckless = ["method=sds", "trust=0", "texture_rate=0.5", "weight=1000"]
    after = artic3d.refine(
        copy, ["01"], settings=[*SHORT, f"guidance.model={tiny}", *(f"guidance.novel_view.{w}" for w in reckless)]
    )
    assert after.is_refined(0) and not after.is_refined(1) and "was rejected" in after.report.read_text()


def test_animate_with_tdass(tiny, run, tmp_path):
    words = [f"guidance.model={tiny}", "guidance.tdass.dass.steps=1", "video.size=64"]
    path = artic3d.animate(run, "00", "rest_to_pose", tmp_path / "a.mp4", tdass=True, settings=words)
    assert imageio_ffmpeg.count_frames_and_secs(path)[0] == 30


def test_what_cannot_work_fails_before_the_long_work(tiny, photos, copy, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "observe", None)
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
def test_guidance_is_on_by_default_given_a_name_and_a_gpu(device, name, lacking, tiny, monkeypatch):
    settings = load_settings(overrides=[f"guidance.model={tiny}"])
    monkeypatch.setattr(guided, "choose_device", lambda _: torch.device(device))
    monkeypatch.setattr(guided, "LatentDiffusion", lambda options, _: LatentDiffusion(options, "cpu"))
    plan = guided.plan_guidance(name, 30, settings)
    assert bool(plan.enhancer) == bool(plan.refiner) == (not lacking)
    assert lacking in plan.left_out if lacking else plan.left_out is None


def test_the_paper_preset_has_the_supplements_numbers():
    paper = load_settings("paper")
    uses = (paper.guidance.enhancement, paper.guidance.novel_view, paper.guidance.tdass)
    assert [(use.dass.steps, *use.dass.timestep, use.dass.weight) for use in uses] == [
        (20, 0.3, 0.3, 15),
        (5, 0.5, 0.5, 15),
        (5, 0.2, 0.2, 15),
    ]
    assert paper.fit.rounds * paper.fit.schedule.shared.steps == 1000 and paper.fit.schedule.own.steps == 500
    assert paper.guidance.tdass.refreshes * paper.guidance.tdass.steps == 300


def test_the_papers_table_runs_the_paper_preset_on_the_data_that_is_there(tiny, photos, ensemble, tmp_path):
    root = Path(__file__).parents[1]
    folder = shutil.copytree(
        root / "ensembles", tmp_path / "ensembles", ignore=shutil.ignore_patterns("lassie", "pascal-part")
    )
    (folder / "giraffe.yaml").write_text(
        json.dumps({"name": "giraffe", "photos": str(photos), "annotations": str(ensemble / "truth.json")})
    )
    words = [*BRIEF, *SHORT, f"guidance.model={tiny}", "features.model=facebook/dinov2-small"]
    command = [sys.executable, root / "benchmarks" / "paper_table.py", *words, "--ensembles", folder, "--rows", "dass"]
    row = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[2].split(" | ")
    assert row[1] == "no data (38.8)" and float(row[2].removesuffix(" (56.1)")) > 10
    run = artic3d.open_run(tmp_path / "outputs" / "table" / "dass" / "giraffe")
    assert len(run.species.surface) == 2562 * len(run.skeleton) and run.observations.features.shape[-1] == 20
