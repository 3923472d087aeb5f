"""Test-time optimisation: new photos against a model that stays as it is."""

from dataclasses import replace

import torch
from torch import Tensor

from artic3d.config import Settings
from artic3d.fitting.fit import Fit
from artic3d.fitting.loop import optimise
from artic3d.fitting.search import search_viewpoints
from artic3d.fitting.stages import choose_views, coarse
from artic3d.fitting.targets import Targets
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.model.space import ShapeSpace


def place_newcomers(learned: Fit, trusted: list[int], targets: Targets, settings: Settings) -> Fit:
    """A first fit, in the trusted photos' shape space, where a wrong view cannot hide behind an odd shape."""
    space = ShapeSpace.of(learned.model, trusted)
    means = {name: mean.expand(len(targets), *mean.shape) for name, mean in space.means.items()}
    model = Model(learned.model.shape.with_photos(means), learned.model.surface)
    # The row after the newcomers' own, empty ones holds what all the earlier photos saw.
    pooled = learned.features.sums.sum(0, keepdim=True)
    sums = torch.cat([pooled.new_zeros(len(targets), *pooled.shape[1:]), pooled])
    fit = Fit(model, learned.poses, replace(learned.features, sums=sums), space).to(targets.masks.device)

    fit = replace(fit, poses=search_viewpoints(coarse(fit), targets, {}, settings.fit, keep=1)[0])
    return _one_round(fit, targets, settings, 0.5)


def finish_newcomers(fit: Fit, targets: Targets, settings: Settings) -> tuple[Fit, Tensor]:
    own = replace(settings.fit.schedule.own, learn_features=False)
    return optimise(_one_round(fit, targets, settings, 0.25), targets, own, settings.fit.weights)


def _one_round(fit: Fit, targets: Targets, settings: Settings, turn: float) -> Fit:
    fit = choose_views(fit, targets, {}, settings, turn)
    return optimise(fit, targets, settings.fit.schedule.newcomer, settings.fit.weights)[0]


def joined(learned: Fit, new: Fit) -> Fit:
    old, new = learned.model.shape, new.to(torch.device("cpu"))
    own = {name: torch.cat([values, new.model.shape.own()[name]]) for name, values in old.own().items()}
    sums = torch.cat([learned.features.sums, new.features.sums[:-1]])
    poses = Poses.join(learned.poses, replace(new.poses, photo=new.poses.photo + len(learned.poses)))
    size = (3, len(learned.model.surface))
    warps = torch.cat([torch.zeros(len(f.poses), *size) if f.warps is None else f.warps for f in (learned, new)])
    model = replace(learned.model, shape=old.with_photos(own))
    return Fit(model, poses, replace(learned.features, sums=sums), warps=warps)
