"""Test-time optimisation: new photos against a model that stays as it is."""

from dataclasses import replace

import torch
from torch import Tensor

from artic3d.config import Settings
from artic3d.fitting.loop import Fit, optimise
from artic3d.fitting.search import search_viewpoints
from artic3d.fitting.stages import choose_views, coarse
from artic3d.fitting.targets import Targets
from artic3d.model.animal import Model
from artic3d.model.pose import Poses
from artic3d.model.shape import Shape
from artic3d.model.space import ShapeSpace


def fit_newcomers(learned: Fit, trusted: list[int], targets: Targets, settings: Settings) -> tuple[Fit, Tensor]:
    """First in the trusted photos' shape space, where a wrong view cannot hide behind an odd shape; then freely."""
    device, old, schedule = targets.masks.device, learned.model.shape, settings.fit.schedule
    space = ShapeSpace.of(learned.model, trusted).to(device)
    shape = with_photos(old, {name: mean.expand(len(targets), *mean.shape) for name, mean in space.means.items()}).to(
        device
    )
    # The row after the newcomers' own, empty ones holds what all the earlier photos saw.
    pooled = learned.features.sums.sum(0, keepdim=True)
    sums = torch.cat([pooled.new_zeros(len(targets), *pooled.shape[1:]), pooled])
    features = replace(
        learned.features,
        **{name: value.to(device) for name, value in (vars(learned.features) | {"sums": sums}).items()},
    )
    fit = Fit(
        Model(shape, learned.model.surface.to(device)),
        Poses(*(value.to(device) for value in vars(learned.poses).values())),
        features,
        space,
    )

    fit = replace(fit, poses=search_viewpoints(coarse(fit), targets, {}, settings.fit, keep=1)[0])
    for turn in (0.5, 0.25):
        fit, _ = optimise(
            choose_views(fit, targets, {}, settings, turn), targets, schedule.newcomer, settings.fit.weights
        )
    return optimise(fit, targets, replace(schedule.own, learn_features=False), settings.fit.weights)


def with_photos(shape: Shape, own: dict[str, Tensor]) -> Shape:
    """The same shared shape, for photos with these parameters of their own."""
    result = Shape(shape.skeleton, len(own["own_length"]), shape.subdivisions, torch.Generator()).requires_grad_(False)
    result.load_state_dict(shape.state_dict() | own)
    return result


def joined(learned: Fit, new: Fit) -> Fit:
    old = learned.model.shape
    own = {name: torch.cat([values, new.model.shape.own()[name].cpu()]) for name, values in old.own().items()}
    poses = Poses(*(value.cpu() for value in vars(new.poses).values()))
    sums = torch.cat([learned.features.sums, new.features.sums[:-1].cpu()])
    poses = Poses.join(learned.poses, replace(poses, photo=poses.photo + len(learned.poses)))
    return Fit(replace(learned.model, shape=with_photos(old, own)), poses, replace(learned.features, sums=sums))
