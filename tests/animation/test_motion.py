import subprocess

import imageio_ffmpeg
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

import artic3d
from artic3d import Artic3dError
from artic3d.animation import encoding
from artic3d.animation.cast import Cast, Part
from artic3d.animation.clip import FPS, Clip
from artic3d.animation.gaits import walk
from artic3d.animation.keys import read_key_poses
from artic3d.animation.motions import SHOWINGS
from artic3d.animation.performer import Performer
from artic3d.animation.video import Stage
from artic3d.config import VideoSettings


def test_motions_start_and_end_where_they_say(run):
    animal = run.animals[1]
    clips = {name: motion(Performer.of(animal.rig, animal.rotations, run.animals)) for name, motion in SHOWINGS.items()}
    assert torch.allclose(clips["rest_to_pose"].rotations[0], torch.eye(3), atol=1e-5)
    for name in ("photo", "rest_to_pose", "tour", "turntable"):
        assert torch.allclose(clips[name].rotations[-1], animal.rotations, atol=1e-4)
        assert torch.allclose(
            clips[name].vertices(animal.rig)[..., 1].amin(1), torch.tensor(animal.rig.floor), atol=1e-4
        )
    assert any(
        torch.allclose(clips["tour"].rotations[24], other.rotations, atol=1e-4)
        for other in run.animals
        if other is not animal
    )


def test_key_poses(run, tmp_path):
    actor = Performer.of(run.animals[0].rig, run.animals[0].rotations, run.animals)
    file = tmp_path / "nod.yaml"
    file.write_text("keys:\n- {time: 0}\n- {time: 1, bones: {Neck_1: [60, 0, 0]}}\n- {time: 1.5, pose: 01}\n")
    clip = read_key_poses(file, actor, run.animals)
    nose = clip.vertices(actor.rig)[:, actor.rig.vertices[:, 2].argmax(), 1]
    assert len(nose) == 1.5 * FPS + 1 and nose[FPS] < nose[0] - 0.2
    assert torch.allclose(clip.rotations[-1], run.animals[1].rotations, atol=1e-4)
    for text, cause in [
        ("{time: 0, bones: {wing: [1, 2, 3]}}", "key 1: there is no bone wing"),
        ("{time: 1}, {time: 1}", "key 2: times"),
        ("{time: 0, pose: x}", "pose 'x'"),
    ]:
        file.write_text(f"keys: [{text}]")
        with pytest.raises(artic3d.Artic3dError, match=cause):
            read_key_poses(file, actor, run.animals)


def test_videos(run, tmp_path):
    mp4, gif = (
        artic3d.animate(run, "00", "walk", tmp_path / f"a walk.{kind}", settings=["video.size=96"])
        for kind in ("mp4", "gif")
    )
    count = len(walk(Performer.of(run.animals[0].rig, run.animals[0].rotations, run.animals)).shifts) - 1
    assert imageio_ffmpeg.count_frames_and_secs(mp4)[0] == count * -(-3 * FPS // count)
    with Image.open(gif) as image:
        first = np.array(image.convert("RGB"), int)
        image.seek(10)
        assert image.n_frames == count and np.abs(np.array(image.convert("RGB")) - first).max() > 80
    assert (first[..., 0] > first[..., 2] + 30).mean() > 0.03


@pytest.mark.parametrize("kind", ["webm", "mov", "gif"])
def test_a_transparent_video_shows_each_animal_of_a_herd(kind, brief_run, tmp_path):
    def alpha(photos):
        settings = ["video.size=96", "video.azimuth=0"]
        path = artic3d.animate(
            brief_run, photos, "photo", tmp_path / f"a.{kind}", background="Transparent", settings=settings
        )
        decoder = ["-c:v", "libvpx-vp9"] * (kind == "webm")
        words = "-v", "error", *decoder, "-i", path, "-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "rgba", "-"
        return np.frombuffer(subprocess.check_output([imageio_ffmpeg.get_ffmpeg_exe(), *words]), "u1")[3::4].reshape(
            96, 96
        )

    for photos in (["00"], ["00", "01", "02"]):
        opaque = alpha(photos) > 127
        assert ndimage.label(opaque.any(0))[1] == len(photos) and not opaque[0].any()


def test_a_background_is_a_colour_or_refused(brief_run, tmp_path):
    gif = artic3d.animate(
        brief_run, None, "photo", tmp_path / "a.gif", background="#20c040", settings=["video.size=64"]
    )
    with Image.open(gif) as image:
        assert image.convert("RGB").getpixel((1, 1)) == pytest.approx((0x20, 0xC0, 0x40), abs=4)
    for background, cause in [("transparent", r"\.webm or \.mov, to be transparent"), ("grass", "not 'grass'")]:
        with pytest.raises(Artic3dError, match=cause):
            artic3d.animate(brief_run, None, None, tmp_path / "a.mp4", background=background)


def test_the_camera_keeps_up_with_an_animal_that_goes_far(giraffe):
    clip = Clip(giraffe.at_rest(90), torch.linspace(0, 12, 90)[:, None] * torch.tensor([0, 0, 1.0]))
    stage = Stage(
        Cast.of([Part(giraffe, clip, torch.zeros(8, 8, 3, dtype=torch.uint8))]),
        VideoSettings(size=100, azimuth=90, elevation=5),
    )
    low, high = stage.camera.pixels(stage.vertices)[..., :2].aminmax(dim=1)
    assert low.min() > 0 and high.max() < 100 and (high - low)[:, 1].min() > 35


def test_a_video_that_cannot_be_encoded_leaves_the_last_one(brief_run, tmp_path, monkeypatch):
    before = artic3d.animate(brief_run, None, "photo", tmp_path / "a.mp4", settings=["video.size=64"]).read_bytes()
    monkeypatch.setitem(encoding.OPTIONS, ".mp4", ["-vcodec", "none"])
    with pytest.raises(Artic3dError, match=r"a\.mp4 could not be encoded"):
        artic3d.animate(brief_run, None, "walk", tmp_path / "a.mp4", settings=["video.size=64"])
    assert (tmp_path / "a.mp4").read_bytes() == before
