"""The one optimisation loop. A phase of the schedule says what it does."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from artic3d.config import Phase
from artic3d.fitting.fit import Curves, Fit
from artic3d.fitting.losses import PRIORS
from artic3d.fitting.losses.term import Loss
from artic3d.fitting.objective import Objective
from artic3d.fitting.targets import Targets
from artic3d.runtime.adam import Adam
from artic3d.runtime.compiled import threads_for
from artic3d.runtime.devices import one_thread
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import track

MATCH_EVERY, LEARN_EVERY = 6, 24  # steps
WARM_UP = 4  # steps. Adam's first are as long for a parameter that is right as for one that is wrong
BETAS = (0.8, 0.95)  # a short memory, since the matches change every few steps
PHOTOS_A_THREAD = 3  # with fewer, a thread would spin between the kernels for longer than it saves in them


def optimise(
    fit: Fit, targets: Targets, phase: Phase, priors: Sequence[Loss] = PRIORS, title: str = ""
) -> tuple[Fit, Tensor]:
    """Run a phase. Returns the new fit, and a cost a view by which views of one photo can be compared.

    The shape's parameters change in place. A long phase has a `title`, under which its progress is shown.
    """
    with threads_for(-(-len(targets) // PHOTOS_A_THREAD)), one_thread():
        return _descend(replace(fit, poses=fit.poses[:]), targets, phase, priors, title)


def _descend(fit: Fit, targets: Targets, phase: Phase, priors: Sequence[Loss], title: str) -> tuple[Fit, Tensor]:
    fit.model.shape.requires_grad_(False)
    if phase.learn_features and phase.weights["keypoints"]:
        targets = targets.placing_keypoints(fit.model, fit.poses)
    objective, history = Objective(fit, targets, phase, priors), defaultdict(list)
    adam = Adam(objective.variables.groups(), BETAS)
    first, last = phase.rate
    for step in track(range(phase.steps), title) if title else range(phase.steps):
        state = objective.state()
        if step % MATCH_EVERY == 0:
            if phase.learn_features and step % LEARN_EVERY == 0 and step:
                objective.learn_features(state)
            objective.match(state, phase.locality)
        decay, warmth = (last / first) ** (step / max(phase.steps - 1, 1)), min(1, (step + 1) / WARM_UP)
        total, terms = objective.loss(state, step)
        adam.step((total * objective.influence).mean(), first * decay * warmth)
        for name, term in terms.items():
            history[name].append(term.detach())

    fit.model.shape.requires_grad_(False)
    with torch.no_grad():
        state = objective.state()
        if not all(values.isfinite().all() for values in (state.posed.rest, state.posed.transforms, state.posed.lens)):
            raise Artic3dError("the fit stopped being finite; lower the rates or weights that were changed")
        cost = objective.cost(state)
        if phase.learn_features:
            objective.learn_features(state)
    curves = Curves(
        phase.free, {name: torch.stack(terms).view(phase.steps, -1).mean(1) for name, terms in history.items()}
    )
    return replace(
        objective.variables.settled(state.model), features=objective.features, curves=(*fit.curves, curves)
    ), cost
