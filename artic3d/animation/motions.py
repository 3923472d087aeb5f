"""The motions that an animal comes with, by what its body can do."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import torch
from torch import Tensor

from artic3d.animation import aloft, gaits, standing
from artic3d.animation.clip import FPS, Clip, on_the_ground
from artic3d.animation.performer import Performer
from artic3d.animation.postures import postures
from artic3d.geometry.easing import smoothstep
from artic3d.geometry.rotations import as_vectors, from_vectors
from artic3d.model.rig import Rig
from artic3d.runtime.devices import one_thread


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


def forward(clip: Clip) -> Clip:
    """With root motion: the animal advances, and the ground stands still."""
    advance = clip.speed * clip.times[:, None] * torch.tensor([0, 0, 1.0])
    return replace(clip, shifts=clip.shifts + advance, loops=False, speed=0.0)


SHOWINGS = {"photo": photo, "rest_to_pose": rest_to_pose, "tour": tour, "turntable": turntable}  # of any body
ACTIONS = "walk", "fly", "swim", "walk_forward", "idle", "trot", "run", "hop", "graze", "peck", "sit", "lie", "glide"


def actions_of(actor: Performer) -> dict[str, Callable[[], Clip]]:
    """What this body can do, with its usual way of getting about first. Each clip is made when it is asked for."""
    skeleton, legs = actor.rig.skeleton, len(actor.legs)
    made: dict[str, Callable[[Performer], Clip]] = {}
    if legs:
        walk = cache(partial(gaits.walk, actor))
        made |= {"walk": lambda _: walk(), "walk_forward": lambda _: forward(walk()), "idle": standing.idle}
    if legs == 4:
        made |= {"trot": partial(gaits.moving, gait=gaits.TROT), "run": gaits.run}
    if legs == 2:
        made |= {"hop": partial(gaits.moving, gait=gaits.HOP)}
    if legs in (2, 4) and skeleton.neck:
        made |= {"graze": standing.graze} if legs == 4 else {"peck": standing.peck}
    if legs == 4:
        made |= {name: partial(standing.resting, bends=bends) for name, bends in postures(actor).items()}
    if aloft.wings_of(actor.rig):
        made |= {"fly": aloft.fly, "glide": aloft.glide}
    if skeleton.census["fin"] or not made:
        made |= {"swim": aloft.swim}
    return {name: one_thread()(partial(made[name], actor)) for name in ACTIONS if name in made}


def motions_of(actor: Performer) -> dict[str, Callable[[], Clip]]:
    return actions_of(actor) | {name: partial(showing, actor) for name, showing in SHOWINGS.items()}
