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


def starting_from(learned: Fit, photos: int, own_shapes: bool = True) -> Fit:
    """For so many new photos, with no views of them yet. Their shapes lie in the space of the learned ones.

    There a wrong view cannot hide behind an odd shape. Without `own_shapes`, all have the shared one.
    """
    space = ShapeSpace.of(learned.model, list(range(len(learned.poses)))) if own_shapes else None
    means = space.means if space else {name: 0 * rows[0] for name, rows in learned.model.shape.own().items()}
    means = {name: mean.expand(photos, *mean.shape) for name, mean in means.items()}
    model = Model(learned.model.shape.with_photos(means), learned.model.surface)
    # The row after the newcomers' own, empty ones holds what all the earlier photos saw.
    pooled = learned.features.sums.sum(0, keepdim=True)
    sums = torch.cat([pooled.new_zeros(photos, *pooled.shape[1:]), pooled])
    return Fit(model, learned.poses, replace(learned.features, sums=sums), space)


def place_newcomers(
    start: Fit, targets: Targets, search: SearchSettings, phase: Phase, poses: Poses | None = None
) -> Fit:
    """A first fit. The search also starts from the learned poses; any `poses` that are given take its place."""
    fit = replace(start, poses=poses or start.poses).to(targets.masks.device)
    if poses:
        return newcomers_round(fit, targets, search, phase, TURNS[0])
    light = coarse(fit)
    found = replace(light, poses=search_viewpoints(light, targets, search, keep=1, known=fit.poses))
    return replace(fit, poses=optimise(found, targets, phase)[0].poses)  # the two have one shape, which has changed


def newcomers_round(fit: Fit, targets: Targets, search: SearchSettings, phase: Phase, turn: float = TURNS[1]) -> Fit:
    """On coarse parts, unless the phase has something to teach the skin."""
    fit = choose_views(fit, targets, search, turn)
    if phase.learn_features or "skin" in phase.free:
        return optimise(fit, targets, phase)[0]
    light = optimise(coarse(fit), targets, phase)[0]
    return replace(fit, poses=light.poses, curves=light.curves)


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
