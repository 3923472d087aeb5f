"""What can be seen of a fit's error without the truth. Each sign is an (N,) amount, which is 0 for a perfect fit."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.config import Phase
from artic3d.fitting.ambiguities import ambiguous_poses
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.matching import rasterized
from artic3d.fitting.remodel import coarse
from artic3d.fitting.targets import Evidence, Targets
from artic3d.geometry.sampling import sample_crop
from artic3d.model.animal import Posed
from artic3d.model.pose import Poses
from artic3d.perception.observations import Observations
from artic3d.runtime.devices import indices

type Signs = dict[str, Tensor]

RIVAL = "rival "  # starts the name of a sign that is about one other pose
WORST_VERTICES = 0.95  # the quantile of a skin's free moves that counts as its distortion


def signs_of(fit: Fit, evidence: Evidence, trial: Phase) -> Signs:
    """Of a fit with one view a photo, in the order of the evidence. They are returned on the CPU."""
    targets, posed = evidence.targets, fit.finished()
    warps = torch.zeros_like(posed.rest) if fit.warps is None else fit.warps
    signs = {
        "misplaced": misplaced(fit, posed.crop, targets),
        "strain": strain(fit, targets),
        "distortion": warps.norm(dim=1).cpu().quantile(WORST_VERTICES, 1),
        "hidden": hidden(fit, posed.crop, targets),
    }
    signs |= against_the_probe(posed, evidence.seen) | rivals(fit, targets, trial)
    return {name: sign.cpu() for name, sign in signs.items()}


def strain(fit: Fit, targets: Targets) -> Tensor:
    """How far the joints are turned, but for those of a limb that the user has placed."""
    turns = fit.poses.joints.abs().mean(2)
    if targets.joints:
        limbs = indices(fit.model.skeleton.limbs, turns)
        turns = turns * (targets.joints.weights @ ((limbs[:, None] == limbs) & (limbs > 0)).float() == 0)
    return turns.mean(1)


FURTHEST = 0.25  # in half-sides of the crop: a token that misses by more is simply wrong


def misplaced(fit: Fit, crop: Tensor, targets: Targets) -> Tensor:
    """How far the photo's tokens lie from the vertices that look most like them in the other photos."""
    pairs = fit.features.vertices
    cost, pair = fit.features.costs(targets, targets.token_points.shape[1], pairs.shape[1]).min(2)
    either_side = [crop[:, :2].gather(2, side[pair][:, None].expand(-1, 2, -1)) for side in pairs]
    misses = (torch.stack(either_side) - targets.token_points.mT).norm(dim=2).amin(0)
    return (misses.clamp_max(FURTHEST) * F.normalize((1 - cost).relu().square(), p=1, dim=1)).sum(1)


def hidden(fit: Fit, crop: Tensor, targets: Targets) -> Tensor:
    """The share of the animal that lies outside the photo, or behind something."""
    points = crop[:, :2, fit.features.vertices.flatten()].mT
    return 1 - sample_crop(targets.masks[:, 1:], points, "zeros")[:, 0].mean(1)


def against_the_probe(posed: Posed, seen: Observations) -> Signs:
    """An outline cannot show a wrong depth, but the anatomy probe reads one. Their gap is in the model's units."""
    if not (readings := seen.readings):
        return {}
    size = readings.depth.shape[1]
    depth = rasterized(posed, posed.pixels(size), size).fragments.depth.cpu() * 2 / size
    both = depth.isfinite() & (F.adaptive_avg_pool2d(seen.masks.float(), size) > 0.5)
    shares, gaps = F.normalize(both.flatten(1).float(), p=1, dim=1), (depth - readings.depth[..., 0]).where(both, 0)
    gaps = gaps.flatten(1) - (shares * gaps.flatten(1)).sum(1, keepdim=True)
    return {"depth": (shares * gaps.abs()).sum(1) / posed.lens[:, 1].cpu()}


CLOSE_CALL = 0.04  # the logarithm of a ratio of costs at which the cheaper pose is e times as likely


def rivals(fit: Fit, targets: Targets, trial: Phase) -> Signs:
    """For each pose that could be mistaken for the fit's: its probability, times how far it would move the animal."""
    others, light = ambiguous_poses(fit.poses, fit.model), coarse(replace(fit, warps=None, individual=False))
    tried, costs = optimise(replace(light, poses=Poses.join(fit.poses, *others.values())), targets, trial)
    points = tried.model.pose(tried.model.shape(), tried.poses).crop[:, :2].unflatten(0, (-1, len(fit.poses)))
    costs = costs.view(-1, len(fit.poses)).log()
    risks = ((costs[0] - costs[1:]) / CLOSE_CALL).sigmoid() * (points[1:] - points[0]).norm(dim=2).mean(2)
    return {RIVAL + name: risk for name, risk in zip(others, risks)}
