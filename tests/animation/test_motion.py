from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

import artic3d
from artic3d import Artic3dError
from artic3d.animation import encoding
from artic3d.animation.clip import FPS
from artic3d.animation.keys import read_key_poses
from artic3d.animation.motions import MOTIONS, Performer
from artic3d.model.rig import Rig
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Skeleton
from artic3d.skin.fuse import fuse
from artic3d.synthetic.creature import Breed, skeleton_of


def with_legs(count):
    bones = skeleton_of(Breed()).half
    front = [bone for bone in bones if bone.name.startswith("front")]

    def middle(bone):
        start, end = ((x, y, z - 0.25) for x, y, z in (bone.start, bone.end))
        return replace(
            bone,
            name=bone.name.replace("front", "mid"),
            parent=bone.parent.replace("front", "mid"),
            start=start,
            end=end,
        )

    kept = {
        0: [b for b in bones if b.role != "leg"],
        2: [b for b in bones if b not in front],
        4: bones,
        6: bones + list(map(middle, front)),
    }
    shape = Shape(Skeleton.from_half(kept[count]), 1, 2, torch.Generator()).requires_grad_(False)
    surface, rest = fuse(shape, 5000), shape()
    return Rig(shape.skeleton, surface, surface.vertices(rest)[0].T, rest.starts[0], rest.ends[0])


@pytest.mark.parametrize("legs", [0, 2, 4, 6, "fitted"])
def test_the_walk_loops_and_planted_feet_stay_put(legs, run):
    rig = run.animals[0].rig if legs == "fitted" else with_legs(legs)
    actor = Performer(rig, rig.at_rest()[0], rig.at_rest())
    spot, frames = MOTIONS["walk"](actor).vertices(rig), MOTIONS["walk_forward"](actor).vertices(rig)
    assert torch.allclose(spot[0], spot[-1], atol=1e-5) and (spot[0] - spot[9]).norm(dim=1).max() > 0.03
    for leg in rig.skeleton.legs:
        foot = frames[:, rig.foot(leg)]
        height = foot[..., 1].amin(1) - rig.floor
        planted = (height[:-1] < 2e-4) & (height[1:] < 2e-4)
        touching = foot[..., 1].argmin(1)[:-1]
        slip = foot.diff(dim=0)[torch.arange(len(touching)), touching][:, [0, 2]].norm(dim=1)
        step = (frames[-1] - frames[0])[0].norm() / (len(frames) - 1)
        assert height.min() > -1e-3 and height.max() > 0.03 and planted.float().mean() > 0.5
        assert slip[planted].mean() < 0.05 * step
        assert legs == "fitted" or frames.diff(n=2, dim=0).norm(dim=2).max() < 6 * step
    for vertices in spot[::6]:
        mesh = trimesh.Trimesh(vertices, rig.surface.faces, process=False)
        assert mesh.is_volume and (mesh.face_adjacency_angles > np.pi / 2).mean() <= 0.005


def test_motions_start_and_end_where_they_say(run):
    animal = run.animals[1]
    clips = {name: motion(Performer.of(animal.rig, animal.rotations, run.animals)) for name, motion in MOTIONS.items()}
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
    assert imageio_ffmpeg.count_frames_and_secs(mp4)[0] == 36
    with Image.open(gif) as image:
        first = np.array(image.convert("RGB"), int)
        image.seek(10)
        assert image.n_frames == 36 and np.abs(np.array(image.convert("RGB")) - first).max() > 80
    assert (first[..., 0] > first[..., 2] + 30).mean() > 0.03


def test_a_video_that_cannot_be_encoded_leaves_the_last_one(brief_run, tmp_path, monkeypatch):
    before = artic3d.animate(brief_run, None, "photo", tmp_path / "a.mp4", settings=["video.size=64"]).read_bytes()
    monkeypatch.setitem(encoding.OPTIONS, ".mp4", ["-vcodec", "none"])
    with pytest.raises(Artic3dError, match=r"a\.mp4 could not be encoded"):
        artic3d.animate(brief_run, None, "walk", tmp_path / "a.mp4", settings=["video.size=64"])
    assert (tmp_path / "a.mp4").read_bytes() == before
