"""Keypoints as a hint, under names that say nothing."""

import logging
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from known_animals import fitted, phase_of, photographed, seen_of, standing

from artic3d.config import load_settings
from artic3d.data.photos import Photo
from artic3d.fitting.keypoints import Keypoints
from artic3d.fitting.search import SearchSettings, choose_views

SIZE = 128


@pytest.fixture(scope="module")
def scene():
    """Five animals in mid-stride, labelled on the four feet."""
    fit = standing((1.3, -1.7, 1.0, -1.2, 1.6))
    skeleton = fit.model.skeleton
    for leg in skeleton.legs:
        fit.poses.joints[:, leg[0], 0] = 0.6 * skeleton.bones[leg[0]].side * torch.tensor([1, -1, -1, 1, 1])
    fit, targets = photographed(fit)
    heights = fit.model.surface.vertices(fit.model.shape())[0, 1]
    feet = [int((heights + 9 * (fit.model.surface.part != leg[-1])).argmin()) for leg in skeleton.legs]
    photos = [
        Photo(f"{n:02d}", Path(), f"{n}.jpg", keypoints=tuple((f"p{k}", *xy) for k, xy in enumerate(row.tolist())))
        for n, row in enumerate(fit.finished().pixels(SIZE)[:, feet, :2])
    ]
    return fit, targets, photos, feet


def misses(fit, true, feet):
    """(N,) in pixels."""
    return (fit.finished().pixels(SIZE) - true.finished().pixels(SIZE))[:, feet, :2].norm(dim=2).amax(1)


def exchanged(fit):
    poses, skeleton = fit.poses[:], fit.model.skeleton
    left = [bone for leg in skeleton.legs for bone in leg if skeleton.bones[bone].side > 0]
    poses.joints[0] = poses.with_swapped(left, skeleton).joints[0]
    return replace(fit, poses=poses)


def test_each_name_finds_its_own_foot_although_one_photo_has_its_legs_exchanged(scene):
    true, _, photos, feet = scene
    places = Keypoints.of(photos, seen_of(true)).placed(true.model, exchanged(true).poses).places
    assert (places - true.model.surface.vertices(true.model.shape())[0].T[feet]).norm(dim=1).max() < 0.04


def test_they_draw_exchanged_legs_back_and_move_no_photo_that_has_none(scene):
    true, targets, photos, feet = scene
    wrong, keypoints = exchanged(true), Keypoints.of([*photos[:4], replace(photos[4], keypoints=())], seen_of(true))
    phase = replace(phase_of(["joints"], ["keypoints"], 60), learn_features=True)
    after = fitted(wrong, replace(targets, keypoints=keypoints), phase)
    assert misses(wrong, true, feet)[0] > 15 and misses(after, true, feet).max() < 3
    assert torch.equal(after.poses.joints[4], true.poses.joints[4])


def test_they_decide_between_poses_in_the_search(scene):
    true, targets, photos, feet = scene
    targets = replace(targets, keypoints=Keypoints.of(photos, seen_of(true)))
    after = choose_views(exchanged(true), targets, SearchSettings.of(load_settings("fast").fit), 0)
    assert misses(after, true, feet).max() < 6


def test_those_on_another_animal_are_named_and_left_out(scene, caplog):
    true, _, photos, _ = scene
    elsewhere = replace(photos[0], keypoints=tuple((name, x + 200, y) for name, x, y in photos[0].keypoints))
    with caplog.at_level(logging.WARNING, "artic3d"):
        keypoints = Keypoints.of([elsewhere, *photos[1:]], seen_of(true))
    assert keypoints.given.sum(1).tolist() == [0, 4, 4, 4, 4] and "0.jpg are not on the animal" in caplog.text
