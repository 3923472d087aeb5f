"""A pose for every frame of a sequence, each helped by its neighbours."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from artic3d.config import Phase, Settings
from artic3d.fitting.ambiguities import ambiguous_poses, legs_exchanged
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.losses.time import VISIBILITY_SIZE, Timeline
from artic3d.fitting.matching import sightings
from artic3d.fitting.remodel import coarse
from artic3d.fitting.search import SearchSettings, in_the_box, search_viewpoints
from artic3d.fitting.targets import Targets
from artic3d.model.pose import Poses
from artic3d.runtime.progress import track

MARKERS = 128  # pairs of vertices that stand for the animal
FLOW_COST, CHANGE_COST = 100, 15  # against a view's own cost: of a mean miss of the flow, and of a mean step in 3D
WORST_MISS = 0.15  # in half-sides of the crop


@dataclass(frozen=True)
class TrackSettings:
    rounds: int
    search: SearchSettings
    phase: Phase

    @staticmethod
    def of(settings: Settings) -> TrackSettings:
        return TrackSettings(settings.sequence.rounds, SearchSettings.of(settings.fit), settings.phases.track)


def markers(fit: Fit) -> Tensor:
    return fit.features.vertices[:, :MARKERS].flatten()


def first_poses(
    fit: Fit, targets: Targets, timeline: Timeline, settings: TrackSettings, held: Poses | None = None
) -> Fit:
    """From a fit with a guess at each frame. The first frames keep any poses that are `held`."""
    light, sizes = coarse(fit), fit.poses.sizes[:1]
    timeline, frames = replace(timeline, vertices=markers(light)), torch.arange(len(targets), device=sizes.device)

    def best(*rivals: Poses) -> Poses:
        poses = Poses.join(*rivals)
        poses = replace(poses, sizes=sizes.expand_as(poses.sizes))[poses.photo.argsort(stable=True)]
        if held:
            poses = Poses.join(held[poses.photo[poses.photo < len(held)]], poses[poses.photo >= len(held)])
        tried, costs = optimise(replace(light, poses=poses), targets, settings.search.trial)
        return tried.poses[cheapest_path(costs.view(len(frames), -1), _steps(tried, timeline))]

    poses = best(
        in_the_box(light.model, targets, fit.poses), search_viewpoints(light, targets, settings.search, keep=1)
    )
    for _ in track(range(settings.rounds), "Poses"):
        neighbours = [replace(poses[(frames + way).clamp(0, len(frames) - 1)], photo=frames) for way in (-1, 1)]
        exchanged = poses
        for leg in (pairs := fit.model.skeleton.leg_pairs).values():
            exchanged = legs_exchanged(exchanged, fit.model, leg)
        poses = best(poses, *neighbours, *ambiguous_poses(poses, fit.model).values(), *[exchanged] * (len(pairs) > 1))
    return replace(fit, poses=poses)


def smoothed(fit: Fit, targets: Targets, timeline: Timeline, phase: Phase) -> Fit:
    return optimise(fit, replace(targets, losses=targets.losses + timeline.losses()), phase, title="Motion")[0]


@torch.no_grad()
def _steps(fit: Fit, timeline: Timeline) -> Tensor:
    """(N - 1, C, C): the cost of going from each of a frame's C views to each of the next's."""
    posed, count = fit.model.pose(fit.model.shape(), fit.poses), len(timeline.sizes)
    flat, points = (values.unflatten(0, (count, -1)) for values in timeline.shape(posed, fit.poses.photo))
    visible = sightings(posed, timeline.vertices, VISIBILITY_SIZE)[1].unflatten(0, (count, -1))
    steps, weights = timeline.carried(flat[:-1].transpose(1, 2).flatten(2), visible[:-1].flatten(1))
    arrivals, weights = flat[:-1] + steps.unflatten(2, visible.shape[1:]).transpose(1, 2), weights.view_as(visible[:-1])
    misses = (arrivals[:, :, None] - flat[1:, None]).norm(dim=3).clamp_max(WORST_MISS)
    misses = (misses * weights[:, :, None]).sum(3) / (weights.sum(2, keepdim=True) + 1)
    changes = (points[:-1, :, None] - points[1:, None]).norm(dim=3).mean(3)
    return FLOW_COST * misses + CHANGE_COST * changes * (timeline.linked / timeline.steps)[:, None, None]


def cheapest_path(costs: Tensor, steps: Tensor) -> list[int]:
    """Viterbi's: a row of the flattened (N, C) costs for each frame, with (N - 1, C, C) costs of the steps between."""
    costs, steps, sources = costs.cpu(), steps.cpu(), []
    total = costs[0]
    for cost, step in zip(costs[1:], steps):
        total, source = (total[:, None] + step).min(0)
        total = total + cost
        sources.append(source)
    path = [int(total.argmin())]
    for source in reversed(sources):
        path.append(int(source[path[-1]]))
    return [n * costs.shape[1] + choice for n, choice in enumerate(reversed(path))]


def blended(earlier: Poses, poses: Poses) -> Poses:
    """The poses, of which the first ease in from those that an earlier stretch found for the same frames."""
    poses, count = poses[:], len(earlier)
    shares = torch.linspace(1, 0, count, device=poses.zoom.device)
    for name in ("angles", "zoom", "shift", "lens", "joints"):
        values = getattr(poses, name)[:count]
        gaps = getattr(earlier, name) - values
        gaps = (gaps + torch.pi) % (2 * torch.pi) - torch.pi if name == "angles" else gaps
        values += gaps * shares.view(-1, *[1] * (gaps.dim() - 1))
    return poses
