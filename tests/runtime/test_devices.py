from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from conftest import BRIEF
from elsewhere import DEVICE, elsewhere, runs_on_apples_gpu
from PIL import Image
from torch import searchsorted

from artic3d import Artic3dError
from artic3d.config import load_settings
from artic3d.data.corrections import Correction
from artic3d.discovery.choose import DiscoverySettings, SkeletonHints, choose_skeleton
from artic3d.fitting import bake, stages
from artic3d.fitting.loop import optimise
from artic3d.fitting.losses import image, shape
from artic3d.fitting.losses.time import Timeline
from artic3d.fitting.newcomers import joined, newcomers_round, place_newcomers, starting_from
from artic3d.fitting.objective import Objective
from artic3d.fitting.pins import JointPins
from artic3d.fitting.review import reviewed
from artic3d.fitting.search import SearchSettings
from artic3d.fitting.targets import Evidence, Targets
from artic3d.fitting.tracking import TrackSettings, blended, first_poses, markers, smoothed
from artic3d.geometry.crops import Crop
from artic3d.guidance import views
from artic3d.guidance.refine import refine_animal
from artic3d.guidance.tdass import fine_tune
from artic3d.perception import dino
from artic3d.perception.anatomy_probe import trained_probe
from artic3d.perception.crf import torch_crf
from artic3d.perception.following import flows_of
from artic3d.perception.windows import Window, look_closely
from artic3d.quality.assess import assessed
from artic3d.quality.signs import signs_of
from artic3d.render.raster import Raster
from artic3d.report import pictures
from artic3d.runtime import devices
from artic3d.workflows import device as workflows_device

CPU = torch.device("cpu")


@pytest.fixture
def device():
    """Whatever a test runs there, Apple's GPU must be able to run."""
    with elsewhere() as device:
        yield device
    for cached in (devices._sent, shape._laplacian, shape._face_pairs, trained_probe, dino._loaded):
        cached.cache_clear()
    names = {operator.name().removeprefix("aten::") for operator in device.operators if operator.namespace == "aten"}
    assert not device.doubles and [name for name in sorted(names) if not runs_on_apples_gpu(name)] == []


def test_what_apples_gpu_lacks_is_noticed():
    with elsewhere() as device:
        torch.ones(2).to(DEVICE).double()
    assert device.doubles and runs_on_apples_gpu("add.Tensor") and not runs_on_apples_gpu("cudnn_convolution")


def test_features_anatomy_and_close_looks_agree_with_the_cpus(brief_run, device, monkeypatch):
    monkeypatch.setattr(dino, "has_bfloat16", lambda: False)
    monkeypatch.setattr(devices, "_tried", torch.device)
    whole, photo = Window.whole(brief_run.observations, 0), Image.fromarray(brief_run.photo(0).numpy())
    crop = Crop(0, 0, photo.width, photo.width, photo.width)

    def look(where):
        settings = load_settings(overrides=[f"device={where}"]).perception
        return look_closely(
            dino.Dino(settings.features.model, where), settings, photo, replace(whole, crop=crop), crop, 12, False
        )

    ours, theirs = look("cpu"), look(DEVICE.type)
    assert torch.ops.aten.convolution.default in device.operators and (ours.mask != theirs.mask).sum() < 5
    for name in ("tokens", "normals", "marks"):
        assert (getattr(ours, name).float() - getattr(theirs, name)).norm() < 0.01 * getattr(ours, name).float().norm()


def test_auto_takes_apples_gpu_only_if_a_trial_step_agrees(device, monkeypatch, caplog):
    def chosen(name="auto"):
        return workflows_device.with_device(load_settings(overrides=[f"device={name}"])).device

    monkeypatch.setattr(workflows_device, "_apples_gpu_agrees", workflows_device._apples_gpu_agrees.__wrapped__)
    monkeypatch.setattr(workflows_device, "APPLE", DEVICE.type)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    caplog.set_level("INFO", "artic3d")
    assert chosen() == DEVICE.type and chosen("cpu") == "cpu" and not caplog.text
    with monkeypatch.context() as patch:
        patch.setitem(image.IMAGE_LOSSES, "silhouette", lambda *words: 1.5 * image.silhouette_loss(*words))
        assert chosen() == "auto" and "other losses" in caplog.text
    monkeypatch.setattr(torch, "searchsorted", lambda *_, **__: 1 / 0 if _[0].is_meta else searchsorted(*_, **__))
    assert chosen() == "auto" and "failed: division by zero" in caplog.text


def test_the_stand_in_refuses_what_a_gpu_refuses_and_notices_waiting(device):
    there = torch.arange(3.0).to(DEVICE)
    with pytest.raises(RuntimeError, match="two devices"):
        there + torch.ones(3)
    device.waits.clear()
    doubled = there + there
    assert not device.waits and doubled.tolist() == [0, 2, 4] and device.waits


def test_the_crf_gives_the_same_on_another_device(device):
    image, logits = torch.randint(256, (1, 24, 24, 3), dtype=torch.uint8), torch.randn(1, 24, 24)
    assert torch.allclose(torch_crf(image.to(DEVICE), logits.to(DEVICE)).cpu(), torch_crf(image, logits), atol=1e-4)


def test_every_stage_of_the_fit_runs_on_another_device(brief_run, device):
    phases = vars(load_settings().fit.schedule)
    small = [f"fit.schedule.{phase}.{change}" for phase in phases for change in ("steps=1", "size=24")]
    settings = load_settings(overrides=[*BRIEF, *small, "fit.rounds=3", "fit.azimuths=2", "skeleton.candidates=2"])
    seen, phases, search = brief_run.observations, settings.fit.phases, SearchSettings.of(settings.fit)
    evidence = Evidence(seen, DEVICE, facings={0: 1.5})
    discovery = DiscoverySettings.of(settings)
    fit, _ = choose_skeleton(seen, evidence.targets, SkeletonHints(), discovery)
    targets = reviewed(evidence, fit).targets
    fit = stages.fit_shared(fit, targets, stages.SharedSettings.of(settings))
    fit, _ = optimise(stages.fit_skin(fit, targets, settings.surface, phases.skin), targets, phases.own)
    assert fit.warps.device == DEVICE and len(pictures.fit_tiles(fit, seen)) == 4
    animals = assessed(bake.animals(fit, seen), signs_of(fit, evidence, phases.trial), evidence)
    assert all(animal.in_photo().is_cpu and animal.iou > 0.2 and 0 <= animal.quality < 1 for animal in animals)
    learned, one = fit.of_photos([3, 1, 0, 2]).to(CPU), seen.only(seen.ids[:1])
    pins = JointPins.of({one.ids[0]: Correction(joints=(("head", 9.0, 9.0),))}, one, fit.model.skeleton)
    new = Evidence(one, DEVICE, facings={0: 1.5}, joints=pins)
    placed = place_newcomers(starting_from(learned, 1), new.targets, search, phases.newcomer)
    new = reviewed(new, placed, torch.tensor(1.0))
    added, _ = optimise(newcomers_round(placed, new.targets, search, phases.newcomer), new.targets, phases.own)
    assert signs_of(added, new, phases.trial)["strain"].is_cpu
    assert len(joined(learned, added.of_photos([0])).poses) == 5


def test_a_sequence_is_tracked_on_another_device(brief_run, device):
    small = [
        f"fit.schedule.{phase}.{change}"
        for phase in ("glance", "search", "trial", "track")
        for change in ("steps=1", "size=24")
    ]
    options = TrackSettings.of(load_settings(overrides=[*BRIEF, *small, "fit.azimuths=2", "sequence.rounds=1"]))
    seen, learned = brief_run.observations, brief_run.fit()
    fit, targets = starting_from(learned, 4, own_shapes=False).to(DEVICE), Targets.of(seen, DEVICE)
    timeline = Timeline.of([0, 0.04, 0.08, 0.12], [0] * 4, seen.crops, flows_of(seen), markers(fit))
    held = fit.poses[:2]
    fit = smoothed(first_poses(fit, targets, timeline, options, held), targets, timeline, options.phase)
    poses = blended(held, fit.poses)
    assert poses.joints.device == DEVICE and torch.allclose(poses.joints[0].cpu(), held.joints[0].cpu(), atol=1e-5)


@pytest.mark.parametrize("method", ["dass", "sds"])
def test_guidance_runs_on_another_device(method, brief_run, device, monkeypatch):
    prior = SimpleNamespace(
        device=DEVICE,
        size=32,
        alphas=torch.linspace(0.999, 0.01, 1000),
        encode=lambda images: images.permute(0, 3, 1, 2).to(DEVICE),
        decode=lambda latents: latents.permute(0, 2, 3, 1),
        noise=lambda noisy, *_: noisy / 2,
    )
    monkeypatch.setattr(views, "OWN_SIZE", 48)
    run, guidance, animal = brief_run, load_settings().guidance, brief_run.animals[0]
    options = replace(guidance.novel_view, method=method, views=1, refreshes=1, steps=1)
    view = views.OwnView(animal, run.observations, 0, run.photo(0), run.texture(0).colours)
    vertices, colours = refine_animal(animal, run.texture(0), view, prior, "a", options, 0)
    assert (vertices != animal.rig.vertices).any() and (colours != run.texture(0).colours).any()
    raster = Raster.of(animal.in_crop(32)[None], animal.rig.surface.faces, 32)
    assert fine_tune(torch.rand(3, 32, 32, 3), lambda _: raster, True, [""] * 3, prior, guidance.tdass, 0).is_cpu


@pytest.mark.parametrize("name", ["search", "shared", "skin", "own"])
def test_steps_on_another_device_never_wait_for_it_and_agree_with_the_cpus(name, brief_run, device):
    settings, seen = load_settings().fit, brief_run.observations

    def problem(where, steps=0):
        phase = replace(getattr(settings.phases, name), steps=steps, size=32, rate=(1e-3, 1e-3))
        return brief_run.fit().to(where), Targets.of(seen, where), phase

    def waits(steps):
        arguments = problem(DEVICE, steps)
        device.waits.clear()
        optimise(*arguments)
        return list(device.waits)

    def first_step(where):
        """Later ones are not compared, since descent amplifies rounding."""
        objective = Objective(*problem(where))
        joints = objective.variables.fit.poses.joints.requires_grad_()
        objective.match(state := objective.state(), objective.phase.locality)
        loss, _ = objective.loss(state, 0)
        return loss.detach().cpu(), torch.autograd.grad(loss.sum(), joints)[0].cpu()

    waits(1)
    assert waits(26 if name == "shared" else 7) == waits(1)
    (loss, slope), (our_loss, our_slope) = first_step(DEVICE), first_step(CPU)
    assert torch.allclose(loss, our_loss, rtol=0.01) and (slope - our_slope).norm() < 0.05 * our_slope.norm()


@pytest.mark.parametrize(
    ("gpus", "cuda", "listed", "cause"),
    [
        (1, "13.0", True, "no kernel image"),
        (0, None, True, "CPU-only"),
        (0, "13.0", True, "driver"),
        (0, None, False, ""),
    ],
)
def test_auto_tries_the_gpu_and_says_why_it_is_not_used(gpus, cuda, listed, cause, monkeypatch, caplog):
    def holds_tensors_only(*_, device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch, "ones", holds_tensors_only)
    monkeypatch.setattr(devices, "_has_gpu", lambda: listed)
    monkeypatch.setattr(devices, "_best_device", devices._best_device.__wrapped__)
    assert devices.choose_device("auto") == CPU
    assert cause in caplog.text if cause else not caplog.text
    with pytest.raises(Artic3dError, match=r"cuda cannot be used here.*no kernel image"):
        devices.choose_device("cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU: set CUDA_VISIBLE_DEVICES=0")
@pytest.mark.parametrize("name", ["search", "shared", "skin", "own"])
def test_a_real_gpu_descends_as_the_cpu_does(name, brief_run):
    phase = replace(getattr(load_settings().fit.phases, name), steps=12, rate=(0.005, 0.005))

    def curve(where):
        fit, _ = optimise(brief_run.fit().to(where), Targets.of(brief_run.observations, where), phase)
        return sum(fit.curves[-1].terms.values()).cpu()

    ours, theirs = curve(CPU), curve(torch.device("cuda"))
    assert (ours - theirs).abs().max() < 0.15 * (ours.max() - ours.min())
