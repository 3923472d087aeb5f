from dataclasses import replace

import diffusers
import pytest
import torch
import torch.nn.functional as F
from exact_prior import Exact
from pipelines import save, small_parts

from artic3d.config import DassSettings, load_settings
from artic3d.geometry.camera import Camera
from artic3d.guidance.acceptance import Examiner
from artic3d.guidance.dass import dass_targets, sds_gradient
from artic3d.guidance.enhance import Canvas, complete
from artic3d.guidance.prior import LatentDiffusion
from artic3d.guidance.refine import refine_animal
from artic3d.guidance.tdass import fine_tune
from artic3d.guidance.views import OwnView, view_name
from artic3d.render.flow import surface_flow
from artic3d.render.raster import Raster
from artic3d.render.shading import resized

CPU = torch.device("cpu")


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def steps(count, time=0.5, weight=1.0, keep_detail=False):
    return DassSettings(steps=count, timestep=(time, time), weight=weight, keep_detail=keep_detail)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    torch.manual_seed(0)
    return save(small_parts(), tmp_path_factory.mktemp("prior"))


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
    animal, view = run.animals[0], OwnView(run.animals[0], run.observations, 0, run.photo(0), run.texture(0).colours)
    vertices, colours = refine_animal(animal, texture, view, prior, "giraffe", options, 0)
    darker = texture.colours[..., 0].float() - colours[..., 0]
    assert darker[texture.confidence < 110].mean() > 10 > 1 > darker[texture.confidence > 252].abs().mean()
    moved = vertices - animal.rig.vertices
    assert moved.abs().max() > 1e-3
    assert torch.allclose(moved[run.species.surface.mirror] * torch.tensor([-1, 1, 1]), moved, atol=1e-5)


def test_guidance_is_not_asked_to_paint_the_photos_light_back(run):
    animal, photo, colours = run.animals[0], run.photo(0), run.texture(0).colours
    shaded = (photo * torch.linspace(0.4, 1, len(photo))[:, None]).byte()
    plain, lit = (
        OwnView(animal, run.observations, 0, image, colours).errors(animal.rig.surface, animal.posed(), colours / 255)[
            1
        ]
        for image in (photo, shaded)
    )
    assert lit < 1.2 * plain


def test_a_change_is_judged_from_the_sides_that_its_photo_does_not_show(run):
    n = run.showpiece
    animal, texture = run.animals[n], run.texture(n)
    view = OwnView(animal, run.observations, n, run.photo(n), texture.colours)
    examiner, vertices = Examiner(run.animals, run.observations, load_settings("fast").perception), animal.rig.vertices
    blue_elsewhere = torch.where(texture.confidence[..., None] < 200, torch.tensor([0, 0, 255]).byte(), texture.colours)
    whole, spoiled = (examiner(n, view, vertices, colours) for colours in (texture.colours, blue_elsewhere))
    assert spoiled.iou == whole.iou
    assert "looks less like the photos" in replace(spoiled, colour_error=whole.colour_error).objection(whole)
    assert whole.objection(examiner(n, view, vertices, torch.zeros_like(texture.colours))) is None
    wide = examiner(n, view, vertices * torch.tensor([1.6, 1, 1]), texture.colours)
    assert "the other photos" in replace(whole, other_iou=wide.other_iou).objection(whole)
    assert "colours" in examiner(n, view, vertices, texture.colours // 2).objection(whole)


def test_a_batch_that_does_not_fit_is_halved(tiny, monkeypatch):
    prior = LatentDiffusion(load_settings(overrides=[f"guidance.model={tiny}", "guidance.batch=4"]).guidance, "cpu")
    noisy, unet, room = torch.randn(4, 4, 16, 16), prior.unet, 2
    wanted = prior.noise(noisy, 400, ["a"] * 4, 2.0)

    def small_gpu(rows, *arguments):
        if len(rows) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return unet(rows, *arguments)

    monkeypatch.setattr(prior, "unet", small_gpu)
    assert torch.allclose(prior.noise(noisy, 400, ["a"] * 4, 2.0), wanted, atol=1e-4) and prior.rows == 2
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        prior.noise(noisy, 400, ["a"] * 4, 2.0)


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
