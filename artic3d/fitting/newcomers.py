"""Test-time optimisation: new photos against a model that stays as it is."""

from dataclasses import replace

import torch

from artic3d.config import Phase
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.remodel import coarse
from artic3d.fitting.search import SearchSettings, choose_views, search_viewpoints
from artic3d.fitting.targets import Targets
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.model.space import ShapeSpace

TURNS = 0.5, 0.25  # of a step between azimuths, so that each round tries other ones


def place_newcomers(
    learned: Fit,
    trusted: list[int],
    targets: Targets,
    search: SearchSettings,
    phase: Phase,
    poses: Poses | None = None,
) -> Fit:
    """A first fit, in the trusted animals' shape space, where a wrong view cannot hide behind an odd shape.

    Given `poses` take the place of a first search, and compete with fresh ones.
    """
    space = ShapeSpace.of(learned.model, trusted)
    means = {name: mean.expand(len(targets), *mean.shape) for name, mean in space.means.items()}
    model = Model(learned.model.shape.with_photos(means), learned.model.surface)
    # The row after the newcomers' own, empty ones holds what all the earlier photos saw.
    pooled = learned.features.sums.sum(0, keepdim=True)
    sums = torch.cat([pooled.new_zeros(len(targets), *pooled.shape[1:]), pooled])
    fit = Fit(model, poses or learned.poses, replace(learned.features, sums=sums), space).to(targets.masks.device)

    if poses is None:
        fit = replace(fit, poses=search_viewpoints(coarse(fit), targets, search, keep=1))
    return newcomers_round(fit, targets, search, phase, TURNS[0])


def newcomers_round(fit: Fit, targets: Targets, search: SearchSettings, phase: Phase, turn: float = TURNS[1]) -> Fit:
    return optimise(choose_views(fit, targets, search, turn), targets, phase)[0]


def joined(learned: Fit, new: Fit) -> Fit:
    """`new` has one row of features a photo, as `of_photos` leaves it."""
    old, new = learned.model.shape, new.to(torch.device("cpu"))
    own = {name: torch.cat([values, new.model.shape.own()[name]]) for name, values in old.own().items()}
    sums = torch.cat([learned.features.sums, new.features.sums])
    poses = Poses.join(learned.poses, replace(new.poses, photo=new.poses.photo + len(learned.poses)))
    size = (3, len(learned.model.surface))
    warps = torch.cat([torch.zeros(len(f.poses), *size) if f.warps is None else f.warps for f in (learned, new)])
    model = replace(learned.model, shape=old.with_photos(own))
    return Fit(model, poses, replace(learned.features, sums=sums), warps=warps, individual=True, curves=new.curves)
