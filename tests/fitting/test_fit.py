from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import BRIEF, real_set
from scipy.spatial import KDTree

import artic3d
from artic3d.config import load_settings
from artic3d.fitting.ambiguities import depth_reversed
from artic3d.fitting.loop import optimise
from artic3d.fitting.search import SearchSettings, choose_views
from artic3d.fitting.targets import Evidence, Targets


@pytest.fixture(scope="module")
def targets(run):
    return Targets.of(run.observations, torch.device("cpu"))


def gap(fit, other):
    a, b = (fit.model.pose(fit.model.shape(), f.poses).crop[:, :2] for f in (fit, other))
    return (a - b).norm(dim=1).mean(1)


def error_3d(ours, true, length):
    """The two-way Chamfer distance in percent of the animal's length, after a shift in depth."""
    ours = ours + (true - ours.mean(0)).mean(0) * (0, 0, 1)
    return 50 * (KDTree(true).query(ours)[0].mean() + KDTree(ours).query(true)[0].mean()) / length


def test_a_known_animal_is_recovered_in_3d_in_every_photo(known_fit, giraffe):
    """A flat cut-out is off by 3.4 to 8.5, and the fit by 1.2 to 1.4 on average."""
    length = np.ptp(giraffe.vertices.numpy(), axis=0).max()
    errors = [
        error_3d(ours.in_photo().numpy(), true.in_photo().numpy(), length * float(true.camera.scale))
        for true, ours in zip(*known_fit)
    ]
    assert np.mean(errors) < 1.8 and max(errors) < 2.7
    assert all(animal.iou > 0.88 and not animal.faults for animal in known_fit[1])


def test_the_demo_is_recovered_in_3d(run, ensemble):
    def error(ours, truth):
        return error_3d(ours, truth["vertices"], truth["length"])

    truths = [np.load(ensemble / "meshes" / f"0{n}.npz") for n in range(8)]
    fitted = np.median([error(animal.in_photo().numpy(), truth) for animal, truth in zip(run.animals, truths)])
    cut_out = np.median([error(truth["vertices"] * (1, 1, 0), truth) for truth in truths])
    assert fitted < 0.75 * cut_out and min(animal.iou for animal in run.animals) > 0.75


@pytest.mark.slow
def test_a_fast_fit_of_real_dogs_carries_keypoints_between_photos(tmp_path):
    dogs = real_set("dog")
    scores = artic3d.evaluate(artic3d.fit(dogs / "photos", tmp_path, config="fast"), dogs / "truth.json")
    assert scores["reconstructed"] == scores["photos"] and scores["pck10"] > 68  # it is 71 to 76


def test_a_disturbed_pose_comes_back(run, targets):
    fit, settings = run.fit(), load_settings("fast").fit
    poses, noise = fit.poses[:], torch.Generator().manual_seed(0)
    poses.shift.add_(0.08)
    poses.joints.add_(0.25 * torch.randn(poses.joints.shape, generator=noise))
    shaken = replace(fit, poses=poses)
    after, _ = optimise(shaken, targets, replace(settings.phases.trial, steps=50))
    assert gap(fit, after).mean() < 0.35 * gap(fit, shaken).mean()


def test_the_search_turns_animals_round_unless_the_user_says_they_face_that_way(run, targets):
    fit = run.fit()
    backwards = fit.poses[:]
    backwards.angles[:, 0] *= -1
    search = SearchSettings.of(load_settings("fast").fit)
    given = Evidence(run.observations, torch.device("cpu"), facings={0: float(backwards.angles[0, 0])}).targets
    found = choose_views(replace(fit, poses=backwards), given, search, 0)
    same_way = found.poses.angles[:, 0].sin().sign() == fit.poses.angles[:, 0].sin().sign()
    assert same_way.tolist() == [False] + [True] * 7


def test_reversing_depth_keeps_the_outline(run):
    fit = run.fit()
    poses = fit.poses[:]
    poses.angles[:, 1] = 0
    a, b = (fit.model.pose(fit.model.shape(), p).camera() for p in (poses, depth_reversed(poses, fit.model)))
    assert torch.allclose(a * torch.tensor([1, 1, -1])[:, None], b[..., fit.model.surface.mirror], atol=2e-3)


def test_an_edited_skeleton_a_reference_and_corrections_are_obeyed(run, photos, tmp_path):
    lines = (run.folder / "skeleton.json").read_text().replace("hind_leg", "strider")
    (tmp_path / "mine.json").write_text(lines)
    text = "photos: photos\nskeleton: mine.json\nreference: 01\n"
    text += "corrections:\n  03: {leave_out: yes}\n  00.jpg: {facing: left}\n"
    (tmp_path / "herd.yaml").write_text(text)
    settings = [*BRIEF, "surface.fuse=false", "fit.schedule.shared.steps=0", "fit.schedule.own.steps=0"]
    first = artic3d.fit(tmp_path / "herd.yaml", tmp_path / "run", settings=settings)
    assert first.ids == ["00", "01", "02"] and first.manifest.candidates[0].reference == "01"
    assert "strider_1.R" in first.skeleton.index and len(first.skeleton) == len(run.skeleton)
    assert first.animals[0].camera.rotation[0, 2] < 0 and first.species.surface.weights[:, 0].eq(1).all()

    before = first.fit().poses.joints
    (tmp_path / "herd.yaml").write_text(text + "  02: {swap_legs: [Strider]}\n")
    after = artic3d.fit(tmp_path / "herd.yaml", tmp_path / "run", settings=settings)
    assert torch.equal(after.fit().poses.joints[:2], before[:2])
    feet = [first.skeleton.index[name] for name in ("strider_4.L", "strider_4.R")]
    was, now = (animal.camera.pixels(animal.joints())[feet, :2] for animal in (first.animals[2], after.animals[2]))
    assert (now - was.flip(0)).norm() < (now - was).norm()
