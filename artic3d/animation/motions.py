"""The motions that every animal comes with."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from artic3d.animation.clip import FPS, Clip, on_the_ground
from artic3d.animation.walk import walk
from artic3d.geometry.easing import smoothstep
from artic3d.geometry.rotations import as_vectors, from_vectors
from artic3d.model.rig import Animal, Rig, pitched, well_fitted


@dataclass(frozen=True)
class Performer:
    rig: Rig
    pose: Tensor  # (B, 3, 3), its own photo's
    ensemble: Tensor  # (N, B, 3, 3), the poses of the well-fitted photos

    @staticmethod
    def of(rig: Rig, pose: Tensor, animals: list[Animal]) -> Performer:
        return Performer(rig, pose, torch.stack([animals[n].rotations for n in well_fitted(animals)]))

    @cached_property
    def walk(self) -> Clip:
        """With the head held as in the ensemble's more alert photos: where most graze, the rest pose does too."""
        rig, neck = self.rig, self.rig.skeleton.neck
        carriage = rig.at_rest()[0]
        if neck:
            poses = rig.at_rest(len(self.ensemble))
            poses[:, neck] = self.ensemble[:, neck]
            heights = rig.transforms(poses)[:, neck[-1], 1] @ torch.cat([rig.ends[neck[-1]], torch.ones(1)])
            carriage = pitched(as_vectors(poses[heights >= heights.median()])[..., 0].mean(0))
        return walk(rig, carriage)


def between(rig: Rig, times: list[float], keys: Tensor) -> Clip:
    """Ease through (K, B, 3, 3) key poses, at times in seconds that start at 0."""
    stops, frames = torch.tensor(times), torch.arange(round(times[-1] * FPS) + 1) / FPS
    after = torch.searchsorted(stops, frames, right=True).clamp(max=len(times) - 1)
    before = (after - 1).clamp_min(0)
    share = smoothstep((frames - stops[before]) / (stops[after] - stops[before]).clamp_min(1e-6))
    turns = as_vectors(keys[:-1].mT @ keys[1:]) if len(keys) > 1 else torch.zeros_like(keys[..., 0])
    rotations = keys[before] @ from_vectors(turns[before] * share[:, None, None])
    return on_the_ground(rig, rotations, loops=len(keys) > 1 and torch.allclose(keys[0], keys[-1]))


def photo(actor: Performer) -> Clip:
    return on_the_ground(actor.rig, actor.pose.expand(2, -1, -1, -1))


POSING_FRAMES = 30


def rest_to_pose(actor: Performer) -> Clip:
    return between(actor.rig, [0, (POSING_FRAMES - 1) / FPS], torch.stack([actor.rig.at_rest()[0], actor.pose]))


TOUR_STOPS, SECONDS_A_STOP = 6, 0.8
SAME_POSE = 0.01  # a distance between all the bones' rotation matrices


def tour(actor: Performer) -> Clip:
    """The ensemble's most different poses, each followed by the nearest one left, and back."""
    poses = torch.cat([actor.pose[None], actor.ensemble])
    gaps = torch.cdist(poses.flatten(1), poses.flatten(1))
    stops = [0]
    while len(stops) < TOUR_STOPS and (novelty := gaps[stops].amin(0)).max() > SAME_POSE:
        stops.append(int(novelty.argmax()))
    order = [stops.pop(0)]
    while stops:
        order.append(stops.pop(int(gaps[order[-1], stops].argmin())))
    return between(actor.rig, [SECONDS_A_STOP * k for k in range(len(order) + 1)], poses[[*order, 0]])


SECONDS_A_TURN = 4


def turntable(actor: Performer) -> Clip:
    still, rig = photo(actor), actor.rig
    turns = from_vectors(torch.linspace(0, 2 * math.pi, SECONDS_A_TURN * FPS + 1)[:, None] * torch.tensor([0, 1.0, 0]))
    rotations = actor.pose.repeat(len(turns), 1, 1, 1)
    rotations[:, 0] = turns @ actor.pose[0]
    arm = rig.starts[0] - sum(rig.posed(actor.pose[None])[0].aminmax(dim=0)) / 2  # it turns about its middle
    return Clip(rotations, still.shifts[0] + turns @ arm - arm, loops=True)


def walk_forward(actor: Performer) -> Clip:
    """The walk with root motion: the animal advances, and the ground stands still."""
    clip = actor.walk
    advance = clip.speed * clip.times[:, None] * torch.tensor([0, 0, 1.0])
    return replace(clip, shifts=clip.shifts + advance, loops=False, speed=0.0)


MOTIONS: dict[str, Callable[[Performer], Clip]] = {
    "photo": photo,
    "rest_to_pose": rest_to_pose,
    "tour": tour,
    "turntable": turntable,
    "walk": lambda actor: actor.walk,
    "walk_forward": walk_forward,
}
