"""The one optimisation loop. A phase of the schedule says what it does."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from artic3d.config import Phase
from artic3d.fitting.fit import Curves, Fit
from artic3d.fitting.losses import PRIORS
from artic3d.fitting.losses.term import Loss, State
from artic3d.fitting.objective import Objective
from artic3d.fitting.targets import Targets
from artic3d.runtime.devices import one_thread
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.replay import replayed

MATCH_EVERY, LEARN_EVERY = 6, 24  # steps
WARM_UP = 4  # steps. Adam's first are as long for a parameter that is right as for one that is wrong
BETAS = (0.8, 0.95)  # a short memory, since the matches change every few steps


@one_thread()
def optimise(fit: Fit, targets: Targets, phase: Phase, priors: Sequence[Loss] = PRIORS) -> tuple[Fit, Tensor]:
    """Run a phase. Returns the new fit, and a cost a view by which views of one photo can be compared.

    The shape's parameters change in place.
    """
    fit = replace(fit, poses=fit.poses[:])
    fit.model.shape.requires_grad_(False)
    objective = Objective(fit, targets, phase, priors)
    curves = Curves(phase.free, _descend(objective, phase))
    fit.model.shape.requires_grad_(False)
    with torch.no_grad():
        state = objective.state()
        if not all(values.isfinite().all() for values in (state.posed.rest, state.posed.transforms, state.posed.lens)):
            raise Artic3dError("the fit stopped being finite; lower the rates or weights that were changed")
        cost = objective.cost(state)
        if phase.learn_features:
            objective.learn_features(state)
    fit = objective.variables.settled(state.model)
    return replace(fit, features=objective.features, curves=(*fit.curves, curves)), cost


def _descend(objective: Objective, phase: Phase) -> dict[str, Tensor]:
    """Adam's steps. Returns each term's mean over the views, at every step."""
    (tensors, scales), device = zip(*objective.variables.groups()), objective.photos.device
    table = _rates(phase)[:, None] * torch.tensor(scales, dtype=torch.float64)
    table = table if device.type == "cpu" else table.float().to(device)
    rates = table.new_zeros(len(scales))
    groups = [{"params": [tensor.requires_grad_()], "lr": rate} for tensor, rate in zip(tensors, rates)]
    adam = torch.optim.Adam(groups, betas=BETAS, fused=True, capturable=device.type == "cuda")
    names: list[str] = []

    def step(state: State | None = None) -> Tensor:
        adam.zero_grad()
        total, terms = objective.loss(state or objective.state())
        (total * objective.influence).mean().backward()
        adam.step()
        objective.zoom_on()
        names[:] = terms
        return torch.stack([term.detach().mean() for term in terms.values()]) if terms else rates[:0]

    def matched(n: int) -> State:
        state = objective.state()
        if phase.learn_features and n % LEARN_EVERY == 0 and n:
            objective.learn_features(state)
        objective.match(state, phase.locality)
        return state

    history = []
    with replayed(step, device) as same_step:
        for n, row in enumerate(table):
            rates.copy_(row)
            history.append(same_step() if n % MATCH_EVERY else step(matched(n)))
    adam.zero_grad()
    return dict(zip(names, torch.stack(history).T)) if history else {}


def _rates(phase: Phase) -> Tensor:
    (first, last), span = phase.rate, max(phase.steps - 1, 1)
    rates = [first * (last / first) ** (n / span) * min(1, (n + 1) / WARM_UP) for n in range(phase.steps)]
    return torch.tensor(rates, dtype=torch.float64)
