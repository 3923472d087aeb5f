"""What ties the frames of a sequence together. These losses need one view a frame, in their order."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.fitting.losses.ground import find_ground
from artic3d.fitting.losses.term import Loss, State, robust
from artic3d.fitting.matching import sightings
from artic3d.geometry.crops import Crop
from artic3d.geometry.sampling import sample_crop
from artic3d.model.animal import Posed

USUAL_STEP = 1 / 24  # seconds: the weights are for frames so far apart
LONGEST_STEP = 6  # usual ones, past which two frames say nothing about each other
FLOW_KNEE, JOLT_KNEE, SLIP_KNEE = 0.02, 0.02, 0.02  # in half-sides of the crop, twice; and in the model's units
SWINGING = 0.025  # in the model's units a usual step
VISIBILITY_SIZE, LOOK_EVERY = 96, 6  # of the render that says what is seen; and steps
TILT_COST, LENS_COST, JOINT_COST = 10, 3, 0.01


@dataclass(frozen=True)
class Timeline:
    """Of N frames."""

    steps: Tensor  # (N - 1,) from each to the next, in usual ones
    linked: Tensor  # (N - 1,) 1, or 0 across a cut
    sizes: Tensor  # (N,) of each crop, over the usual one's
    flows: Tensor  # (N - 1, 3, s, s) as `flows_of` gives them
    vertices: Tensor  # (K,) that stand for the animal

    @staticmethod
    def of(times: list[float], shots: list[int], crops: list[Crop], flows: Tensor, vertices: Tensor) -> Timeline:
        steps, sides = torch.tensor(times).double().diff().float() / USUAL_STEP, torch.tensor([c.side for c in crops])
        linked = (torch.tensor(shots).diff() == 0) & (steps <= LONGEST_STEP)
        columns = steps.clamp_min(0.1), linked.float(), (sides / sides.median()).float(), flows
        return Timeline(*(values.to(vertices.device) for values in (*columns, vertices)))

    def losses(self) -> tuple[Loss, ...]:
        terms: dict[str, Callable[[State], Tensor]]
        terms = {"flow": _Flow(self), "smoothness": self.jolts, "steadiness": self.shaking, "planted": self.slip}
        return tuple(Loss(value, name, (), ranks_views=False) for name, value in terms.items())

    def shape(self, posed: Posed, frames: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        """(M, 2, K) in the crop; and (M, 3, K) about their middle, at one scale for all frames.

        A shaking camera moves the whole animal, and that must stay free.
        """
        camera = posed.camera(self.vertices)
        flat = posed.project(camera)[:, :2]
        points = torch.cat([flat, camera[:, 2:] * posed.lens[:, 1, None, None]], 1) * self.sizes[frames, None, None]
        return flat, points - points.mean(2, keepdim=True)

    def carried(self, points: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """The flow's steps from (N - 1, 2, P) points with (N - 1, P) visibilities, and their weights."""
        flow = sample_crop(self.flows, points.detach().mT, "zeros")
        return flow[:, :2], flow[:, 2] * visible * self.linked[:, None]

    def jolts(self, state: State) -> Tensor:
        return self._spread(robust(self._changes(self.shape(state.posed)[1]).square().sum(1), JOLT_KNEE).mean(1))

    def shaking(self, state: State) -> Tensor:
        poses = state.poses
        drift = TILT_COST * poses.angles[:, 1:].diff(dim=0).square().sum(1) + LENS_COST * poses.lens.diff().square()
        jolts = JOINT_COST * self._changes(poses.joints).square().sum((1, 2))
        return self._spread(drift * self.linked / self.steps) + self._spread(jolts)

    def slip(self, state: State) -> Tensor:
        """However the camera moves, the feet that are down keep their places among each other."""
        if len(state.model.skeleton.legs) < 2:
            return 0 * state.poses.zoom
        ground = find_ground(state.model, state.posed, state.poses, state.probes, state.known)
        (x, z), azimuth = ground.stance.unbind(2), state.poses.angles[:, :1].detach()
        moves = torch.stack([x * azimuth.cos() + z * azimuth.sin(), z * azimuth.cos() - x * azimuth.sin()], 2).diff(
            dim=0
        )
        # A foot that swings may hardly rise. It gives itself away by going forwards past the others.
        forwards = z.detach().diff(dim=0) / self.steps[:, None]
        down = ground.contact[1:] * ground.contact[:-1]
        down = (
            down * (-(forwards - (forwards + (down < 0.25)).amin(1, keepdim=True)).relu().square() / SWINGING**2).exp()
        )
        slips = moves - (F.normalize(down, p=1, dim=1)[..., None] * moves).sum(1, keepdim=True)
        return self._spread((robust(slips.square().sum(2), SLIP_KNEE) * down).mean(1) * self.linked)

    def _changes(self, values: Tensor) -> Tensor:
        """(N - 2, a, b) of the speed of (N, a, b) values, in a usual step."""
        speeds = values.diff(dim=0) / self.steps[:, None, None]
        weights = self.linked[1:] * self.linked[:-1] * 2 / (self.steps[1:] + self.steps[:-1])
        return speeds.diff(dim=0) * weights[:, None, None]

    def _spread(self, terms: Tensor) -> Tensor:
        """(N,) from fewer."""
        return F.pad(terms, (0, len(self.sizes) - len(terms)))


class _Flow:
    """The skin goes where the pixels that show it go."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.calls, self.visible = timeline, 0, torch.empty(0)

    def __call__(self, state: State) -> Tensor:
        timeline = self.timeline
        if self.calls % LOOK_EVERY == 0:
            self.visible = sightings(state.posed, timeline.vertices, VISIBILITY_SIZE)[1]
        self.calls += 1
        points = timeline.shape(state.posed)[0]
        steps, weights = timeline.carried(points[:-1], self.visible[:-1] * self.visible[1:])
        misses = robust((points.diff(dim=0) - steps).square().sum(1), FLOW_KNEE)
        return F.pad(4 * (misses * weights).mean(1), (0, 1))
