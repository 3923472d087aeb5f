from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
import trimesh
from clip_measures import measured

from artic3d.animation.motions import actions_of
from artic3d.animation.performer import Performer
from artic3d.model.rig import Rig, pitched
from artic3d.model.shape import Shape
from artic3d.model.skeleton import Bone, Skeleton
from artic3d.model.skinning import carried
from artic3d.skin.fuse import fuse
from artic3d.synthetic.creature import Breed, skeleton_of


@cache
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
    return skinned(Skeleton.from_half(kept[count]))


def skinned(skeleton):
    shape = Shape(skeleton, 1, 2, torch.Generator()).requires_grad_(False)
    surface, rest = fuse(shape, 5000), shape()
    return Rig(shape.skeleton, surface, surface.vertices(rest)[0].T, rest.starts[0], rest.ends[0])


def performer(rig, *poses):
    return Performer(rig, rig.at_rest()[0], torch.stack([rig.at_rest()[0], *poses]))


@pytest.mark.parametrize("legs", [2, 4, 6, "fitted"])
def test_the_walk_loops_and_planted_feet_stay_put(legs, run):
    rig = run.animals[0].rig if legs == "fitted" else with_legs(legs)
    actions = actions_of(performer(rig))
    spot, frames = actions["walk"]().vertices(rig), actions["walk_forward"]().vertices(rig)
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


@pytest.mark.parametrize(
    ("legs", "names"),
    [(0, "swim"), (2, "walk idle hop peck"), (4, "walk idle trot run graze"), (6, "walk idle")],
)
@pytest.mark.parametrize("scale", [1, 0.01])
def test_every_clip_of_a_body_loops_on_the_ground_with_a_whole_skin(legs, names, scale):
    rig = with_legs(legs).scaled(scale)
    actions = actions_of(performer(rig))
    assert [name for name in actions if name != "walk_forward"] == names.split()
    for name in names.split():
        clip = actions[name]()
        found, frames = measured(rig, clip), clip.vertices(rig)
        assert clip.loops and torch.equal(frames[0], frames[-1]) and (frames - frames[0]).abs().max() > 0.02 * scale
        assert found["slip"] < 0.05 and found["sunk"] < 1e-5 and found["folded"] <= 0.005 and found["stretched"] <= 0.03
        assert found["travel"] >= {"walk": 0.42, "run": 0.6}.get(name, 0) or legs != 4
        assert trimesh.Trimesh(frames[len(frames) // 3], rig.surface.faces, process=False).is_volume
        assert (found["airborne"] > 0) == (name in ("trot", "run", "hop", "swim")), name


def footfalls(rig, clip):
    """The feet's names in the order in which they come down, from the left hind one; together if within two frames."""
    frames, times = clip.vertices(rig)[:-1], {}
    for leg in rig.skeleton.legs:
        down, name = frames[:, rig.foot(leg), 1].amin(1) < rig.floor + 1e-3, rig.skeleton.bones[leg[0]].name
        times[name[0] + name[-1]] = int((down & ~down.roll(1)).nonzero()[0])
    times = {name: (time - times["hL"] + 1) % len(frames) for name, time in times.items()}
    groups = np.split(order := sorted(times, key=times.get), np.flatnonzero(np.diff([times[n] for n in order]) > 1) + 1)
    return " ".join("+".join(sorted(group)) for group in groups)


@pytest.mark.parametrize(
    ("legs", "gait", "order"),
    [
        (4, "walk", "hL fL hR fR"),
        (4, "trot", "fR+hL fL+hR"),
        (4, "run", "hL hR fL fR"),
        (6, "walk", "fL+hL+mR fR+hR+mL"),
    ],
)
def test_feet_fall_in_their_gaits_order(legs, gait, order):
    rig = with_legs(legs)
    assert footfalls(rig, actions_of(performer(rig))[gait]()) == order


def test_knees_and_hocks_bend_the_right_way_and_the_spine_flexes(run):
    rig = run.animals[0].rig
    clip, skeleton = actions_of(performer(rig))["run"](), rig.skeleton
    transforms = rig.transforms(clip.rotations)
    bones = carried(rig.ends[None], transforms) - carried(rig.starts[None], transforms)
    assert len(skeleton.hinges) == 8
    for bone, way in skeleton.hinges.items():
        above, below = (torch.nn.functional.normalize(bones[:, n], dim=1) for n in (skeleton.parents[bone], bone))
        folds = way * torch.linalg.cross(above, below)[:, 0]
        assert folds.min() > -0.1 and folds.max() > 0.3
    assert clip.rotations[:, skeleton.spine[-1], 2, 1].std() > 0.02


def legless(*bones):
    body = [
        Bone("spine_1", None, "body", (0, 0, -0.2), (0, 0, 0.1), (0.1, 0.12)),
        Bone("spine_2", "spine_1", "body", (0, 0, 0.1), (0, 0, 0.4), (0.12, 0.1)),
        Bone("tail_1", "spine_1", "tail", (0, 0, -0.2), (0, 0, -0.6), (0.1, 0.04)),
    ]
    return skinned(Skeleton.from_half([*body, *bones]))


def test_flippers_are_no_wings_to_fly_with():
    rig = legless(Bone("wing_1.L", "spine_2", "wing", (0.08, 0, 0.2), (0.6, 0, 0.1), (0.06, 0.03)))
    assert list(actions_of(performer(rig))) == ["swim"]


def test_wings_beat_together_and_hardly_in_a_glide():
    rig = legless(
        Bone("wing_1.L", "spine_2", "wing", (0.08, 0, 0.2), (0.45, 0, 0.25), (0.06, 0.05)),
        Bone("wing_2.L", "wing_1.L", "wing", (0.45, 0, 0.25), (0.85, 0, 0.1), (0.05, 0.03)),
    )
    actions, tips = actions_of(performer(rig)), [rig.vertices[:, 0].argmax(), rig.vertices[:, 0].argmin()]
    assert list(actions) == ["fly", "glide"]
    flying, gliding = (make().vertices(rig)[..., 1] for make in actions.values())
    assert torch.allclose(*flying[:, tips].T, atol=0.02) and flying.min() > rig.floor < gliding.min()
    assert flying[:, tips].mean(1).std() > 0.25 > 3 * gliding[:, tips].mean(1).std()


@pytest.mark.parametrize(
    ("name", "tip", "axis"), [("upper_tail_fin", (0, 0.25, -0.8), 0), ("fluke.L", (0.25, 0, -0.8), 1)]
)
def test_a_tail_fin_beats_sideways_and_flukes_up_and_down(name, tip, axis):
    rig = legless(Bone(name, "tail_1", "fin", (0.02 * axis, 0, -0.6), tip, (0.04, 0.03)))
    frames = actions_of(performer(rig))["swim"]().vertices(rig)
    tail, nose = (frames[:, end].std(0) for end in (rig.vertices[:, 2].argmin(), rig.vertices[:, 2].argmax()))
    assert tail[axis] > 0.05 and tail[axis] > 2 * nose[axis] and tail[1 - axis] < 0.01


def test_the_ensemble_gives_its_postures():
    low = with_legs(4)  # a giraffe cannot sit
    rig = Rig(
        low.skeleton, low.surface, *(p * torch.tensor([1, 0.6, 1.3]) for p in (low.vertices, low.starts, low.ends))
    )
    index, sitting, lying, grazing = rig.skeleton.index, *torch.zeros(3, len(rig.skeleton))
    for side in "LR":
        hind, front = ([index[f"{limb}_leg_{n}.{side}"] for n in (1, 2, 3)] for limb in ("hind", "front"))
        sitting[hind] = lying[hind] = torch.tensor([-0.8, 2.0, -2.0])
        sitting[front[0]], lying[front] = 0.7, torch.tensor([1.0, -2.4, 0])
    neck = rig.skeleton.neck
    grazing[neck[:2]] = torch.tensor([2.1, -0.3])
    assert {"sit", "lie"}.isdisjoint(actions_of(performer(rig)))
    actions = actions_of(performer(rig, *pitched(torch.stack([sitting, lying, grazing]))))
    thigh, arm = index["hind_leg_1.L"], index["front_leg_1.L"]
    for name, pose in (("sit", sitting), ("lie", lying)):
        clip = actions[name]()
        assert torch.allclose(clip.rotations[0, [thigh, arm]], pitched(pose[[thigh, arm]]), atol=1e-5)
        assert float(clip.vertices(rig)[..., 1].min()) == pytest.approx(rig.floor, abs=1e-3)
    ours, generic = (made["graze"]() for made in (actions, actions_of(performer(rig))))
    assert ours.rotations[0, neck[1], 2, 1] < -0.1 < generic.rotations[0, neck[1], 2, 1]
    for clip in (ours, generic):
        assert clip.vertices(rig)[:, rig.carried_by(neck[-1]), 1].min() < rig.floor + 0.05
