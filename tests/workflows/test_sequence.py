import math
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from browser import opened, until
from conftest import BRIEF, judge, table
from PIL import Image
from pygltflib import GLTF2

import artic3d
from artic3d import Artic3dError
from artic3d.animation import gaits
from artic3d.animation.filmed import filmed
from artic3d.animation.performer import Performer
from artic3d.config import load_settings
from artic3d.fitting.tracking import cheapest_path
from artic3d.geometry.camera import Camera
from artic3d.inputs import footage
from artic3d.inputs.folders import find_photos
from artic3d.model.rig import Animal
from artic3d.perception import following
from artic3d.perception.following import find_cuts
from artic3d.workflows import sequence

STORED = Path(__file__).parents[1] / "runs" / "sequence-5"


def ffmpeg(*words):
    subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", *map(str, words)], check=True)


def test_a_video_is_decoded_upright_at_its_own_times_or_refused(tmp_path, monkeypatch):
    source = "color=blue:64x48:10:d=0.6,drawbox=0:0:20:20:red:fill,settb=1/1000,setpts=N*N*40"
    options = "-fps_mode", "passthrough", "-enc_time_base", "1/1000", "-c:v", "libx265", "-x265-params", "log-level=0"
    ffmpeg("-f", "lavfi", "-i", source, *options, tmp_path / "plain.mov")
    ffmpeg("-display_rotation", "-90", "-i", tmp_path / "plain.mov", "-c", "copy", video := tmp_path / "5% a.MOV")
    (frames := tmp_path / "frames").mkdir()
    assert np.allclose(footage.decode(video, frames), [0.04 * n * n for n in range(6)], atol=2e-3)
    image = Image.open(frames / "00005.jpg")
    assert image.size == (48, 64) and image.getpixel((40, 8))[0] > 200 > image.getpixel((8, 8))[0]

    (broken := tmp_path / "broken.mp4").write_bytes(video.read_bytes()[:300])
    with pytest.raises(Artic3dError, match=r"broken\.mp4 cannot be decoded"):
        artic3d.fit(broken, tmp_path / "run")
    monkeypatch.setattr(footage, "MOST_FRAMES", 5)
    with pytest.raises(Artic3dError, match="has 6 frames, and the limit is 5"):
        artic3d.fit(video, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert [path.stem for path in footage.in_order([Path("f10.png"), Path("F9.png")])] == ["F9", "f10"]


@pytest.mark.parametrize("curve", ["arib-std-b67", "smpte2084"])
def test_hdr_video_has_the_colours_of_the_scene(curve, tmp_path):
    Image.new("RGB", (64, 64), colour := (170, 110, 50)).save(tmp_path / "fur.png")
    to_hdr = f"format=gbrp,zscale=tin=bt709:pin=bt709:t={curve}:p=bt2020:m=2020_ncl:r=tv:npl=203,format=yuv420p10le"
    ffmpeg("-i", tmp_path / "fur.png", "-vf", to_hdr, "-c:v", "ffv1", video := tmp_path / "phone.mkv")
    (frames := tmp_path / "frames").mkdir()
    footage.decode(video, frames)
    assert Image.open(frames / "00000.jpg").getpixel((9, 9)) == pytest.approx(colour, abs=6)


def test_a_pan_is_no_cut(ensemble, tmp_path):
    for n in range(12):
        image = Image.open(ensemble / "photos" / "00.jpg").crop((4 * n, 0, 4 * n + 500, 500))
        (image if n < 7 else image.rotate(180)).save(tmp_path / f"{n:02d}.jpg")
    assert find_cuts(find_photos(tmp_path)) == [7]


def test_a_box_on_any_frame_picks_the_animal_from_there_on(tmp_path, monkeypatch):
    logits, saliency = torch.full((4, 12), -5.0), torch.zeros(4, 12)
    logits[1:3, 1:3] = logits[1:3, 9:11] = saliency[1, 1] = 5
    monkeypatch.setattr(following, "Dino", lambda *_: None)
    monkeypatch.setattr(following, "embed_whole", lambda *_, size: SimpleNamespace(saliency=saliency))
    monkeypatch.setattr(following, "patch_logits", lambda *_: logits)
    for n in range(9):
        Image.new("RGB", (120, 40)).save(tmp_path / f"{n}.png")
    frames = find_photos(tmp_path)
    frames[4] = replace(frames[4], box=(80, 0, 120, 40))
    frames = following.follow(frames, [n / 60 for n in range(9)], [], load_settings().perception, coarse=object())
    assert [frame.tracked[0] > 60 for frame in frames] == [False] * 4 + [True] * 5


def test_no_frame_is_taken_for_another_species(brief_run):
    seen = replace(brief_run.observations, strange=torch.ones(4, dtype=torch.bool))
    keys, frames = SimpleNamespace(observations=seen, ids=seen.ids), [SimpleNamespace(id=id) for id in seen.ids]
    ((stretch, _),) = sequence._stretches(keys, frames, None, {})
    assert stretch.ids == seen.ids and not stretch.strange.any()


def test_the_cheapest_path_passes_over_one_frames_liking():
    costs, steps = torch.tensor([[0.0, 1], [1, 0.5], [0, 1]]), 1 - torch.eye(2).expand(2, 2, 2)
    assert cheapest_path(costs, steps) == [0, 2, 4] and cheapest_path(costs, 0 * steps) == [0, 3, 4]


def test_a_filmed_walk_covers_the_ground_that_its_feet_do(giraffe):
    rest, camera = giraffe.at_rest()[0], Camera.framing(giraffe.vertices, math.pi / 2, 0, (99, 99))
    walk = gaits.walk(Performer(giraffe, rest, rest[None]))
    frames = [Animal("", giraffe, pose, camera, None, 1) for pose in walk.rotations]
    clip = filmed(frames, walk.times.tolist(), [0] * len(frames), giraffe)
    assert float(clip.shifts[-1, 2]) == pytest.approx(walk.speed * float(walk.times[-1]), rel=0.15)


@pytest.mark.slow
def test_frames_give_one_animal_in_motion(ensemble, brief_run, tmp_path, monkeypatch):
    (frames := tmp_path / "frames").mkdir()
    for n in range(8):
        image = Image.open(ensemble / "photos" / "00.jpg").transform((560, 560), Image.AFFINE, (1, 0, 2 * n, 0, 1, 0))
        image.save(frames / f"{n}.jpg")
    (frames / "5.jpg").write_bytes(b"")
    monkeypatch.setattr(sequence, "STRETCH", 4)
    monkeypatch.setattr(sequence, "OVERLAP", 2)
    settings = [*BRIEF, "features.search_patches=240", "sequence.key_frames=3", "sequence.rounds=1", "sequence.fps=10"]
    run = artic3d.fit(frames, tmp_path / "run", sequence=True, settings=[*settings, "fit.schedule.track.steps=30"])
    assert run.ids == list("0123467") and "Frames with no animal: 5." in str(run.verdict)
    assert len(run.masks) == len(run.joints) == 7 and len(run.features) == 3
    steps = torch.stack([animal.in_photo()[:, 0].mean() for animal in run.animals]).diff()
    assert -25 < steps.sum() < -5 and steps.abs().max() < 15

    model, _ = artic3d.export(run, tmp_path / "out")
    tree = GLTF2.load(model)
    motion, walk, *_ = tree.animations
    assert walk.name == "walk-loop"
    assert tree.accessors[motion.samplers[0].input].max == pytest.approx([0.7]) and motion.name == "motion"
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "out" / "frames-fit.mp4")[0] == 22
    assert [row["time"] for row in table(artic3d.export(run, tmp_path / "out", "csv")[0])][-2:] == ["0.6", "0.7"]
    video = artic3d.animate(brief_run, None, run.folder, tmp_path / "other.mp4", settings=["video.size=64"])
    assert imageio_ffmpeg.count_frames_and_secs(video)[0] == 22
    with pytest.raises(Artic3dError, match="is a sequence"):
        artic3d.correct(run, "0", facing="left")

    judge(shutil.which("chromedriver"), "chromedriver")
    with opened(run.report) as driver:
        until(driver, "video.currentTime > 0 && viewer.currentTime > 0 && viewer.animationName === 'motion'")


def test_a_stored_sequence_opens_whole(tmp_path):
    run = artic3d.open_run(STORED)
    assert np.allclose(run.animals[-1].in_photo(), np.load(STORED / "expected.npz")["vertices"], atol=0.01)
    assert len(artic3d.export(run, tmp_path, "obj")) == len(run.times) == len(run.masks) == 4
    assert GLTF2.load(artic3d.export(run, tmp_path)[0]).animations[0].name == "motion"
