"""The one optimisation loop. A phase of the schedule says what it does."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.config import Phase, Weights
from artic3d.fitting import losses
from artic3d.fitting.features import match_contour, match_tokens
from artic3d.fitting.fit import Fit
from artic3d.fitting.ground import balance_loss, below_loss, find_ground, plane_loss, probes
from artic3d.fitting.imaging import Goals, Matches, image_terms, sightings, weighted
from artic3d.fitting.targets import Targets
from artic3d.fitting.warp import Warp
from artic3d.model.animal import Posed
from artic3d.model.shape import RestParts
from artic3d.runtime.devices import one_thread
from artic3d.runtime.errors import Artic3dError

MATCH_EVERY, LEARN_EVERY = 6, 24
WARM_UP = 4  # steps. Adam's first are as long for a parameter that is right as for one that is wrong
JUDGING_LOCALITY = 2.0
JUDGED = ("silhouette", "outline", "ground", "camera", "pose", "proportions")


def parameters(
    fit: Fit, strokes: Tensor, coefficients: Tensor, warp: Warp | None
) -> dict[str, list[tuple[Tensor, float]]]:
    """Each group that a phase can free, with its tensors' learning rates relative to the phase's."""
    poses, shape = fit.poses, fit.model.shape
    return {
        "camera": [(poses.angles, 1.0), (poses.zoom, 0.4), (poses.shift, 0.35), (poses.lens, 1.5)],
        "joints": [(poses.joints, 2.5)],
        "proportions": [(shape.own_length, 0.4), (shape.own_girth, 0.5)],
        "bones": [(shape.turn, 0.4), (shape.socket, 0.4), (shape.length, 0.3), (shape.girth, 0.4), (shape.width, 0.4)],
        "parts": [(shape.mlps.shared, 0.2)],
        "skin": [(strokes, 0.1)],
        "space": [(coefficients, 4.0)],
        "detail": [(shape.mlps.own, 0.6)],
        "warp": [(warp.moves, 0.15)] if warp else [],
    }


class Objective:
    """A phase's losses, with the matches that it holds fixed for a few steps at a time."""

    tokens: Matches
    contour: Matches
    mismatch: Tensor  # (M,) the mean cost of the tokens' matches

    def __init__(self, fit: Fit, targets: Targets, phase: Phase, weights: Weights) -> None:
        self.fit, self.targets, self.phase = fit, targets, phase
        self.weights = replace(weights, **phase.weights)
        masks = F.adaptive_avg_pool2d(targets.masks, phase.size)
        self.wanted, self.known = weighted(masks), masks[fit.poses.photo, 1:]
        self.sharp = weighted(targets.masks, per_area=False) if self.weights.zoom else self.wanted
        # A coarse render is matched coarsely too.
        self.vertices = fit.features.vertices[:, : 4 * phase.size].flatten()
        self.costs = fit.features.costs(targets, 3 * phase.size, 4 * phase.size)
        self.influence = targets.influence[fit.poses.photo]
        self.probes = probes(fit.model, fit.features.vertices)
        self.own = "proportions" in phase.free or "detail" in phase.free
        self.unsculpted, self.strokes = fit.model.surface, torch.zeros_like(fit.model.surface.lift)
        self.coefficients = self.strokes.new_zeros(len(targets), len(fit.space or ()))
        self.warp = Warp(fit.model, fit.features.vertices, len(fit.poses)) if "warp" in phase.free else None
        with torch.no_grad():
            self.fixed = None if set(phase.free) - {"camera", "joints"} else fit.model.shape()

    def pose(self) -> tuple[RestParts, Posed]:
        if "skin" in self.phase.free:
            self.fit = replace(self.fit, model=replace(self.fit.model, surface=self.unsculpted.sculpted(self.strokes)))
        model, poses = self.fit.model, self.fit.poses
        if self.fit.space is not None and "space" in self.phase.free:
            rest = torch.func.functional_call(model.shape, self.fit.space(self.coefficients), (poses.photo, True))
        else:
            rest = self.fixed or model.shape(poses.photo if self.own else None, "detail" in self.phase.free)
        posed = model.pose(rest, poses)
        return rest, replace(posed, rest=posed.rest + self.warp.offsets()) if self.warp else posed

    def learn_features(self, posed: Posed) -> None:
        old = self.fit.features
        points, visible = sightings(posed, old.vertices.flatten(), self.phase.size)
        weights = visible * (trust(self.mismatch) * self.influence)[:, None]
        self.fit = replace(self.fit, features=old.estimated(points.mT, weights, self.targets, self.fit.poses.photo))
        self.costs = self.fit.features.costs(self.targets, *self.costs.shape[1:])

    def match(self, posed: Posed, locality: float) -> None:
        photos, (points, visible) = self.fit.poses.photo, sightings(posed, self.vertices, self.phase.size)
        self.tokens, self.mismatch = match_tokens(
            points, visible, self.vertices, photos, self.costs, self.targets, locality
        )
        self.contour = match_contour(points, self.vertices, photos, self.targets.contour[photos, : self.phase.size].mT)
        # A photo that matches badly has a bad mask more often than an odd animal, so its shape is held tighter.
        self.doubt = 1 + 15 * (1 - 2 * trust(self.mismatch)).relu() ** 2 if self.own else 1.0

    def goals(self, step: int, weights: Weights) -> Goals:
        poses, model = self.fit.poses, self.fit.model
        return Goals(
            poses.photo,
            self.wanted,
            self.sharp,
            self.targets.outside,
            (7 * poses.photo + step) % len(model.skeleton),
            self.vertices,
            self.contour,
            self.tokens,
            (weights.silhouette, weights.zoom, weights.outline, weights.semantic),
        )

    def loss(self, rest: RestParts, posed: Posed, step: int, weights: Weights) -> Tensor:
        """(M,)"""
        model, poses, doubt, warp = self.fit.model, self.fit.poses, self.doubt, self.warp
        deformed = "parts" in self.phase.free or "detail" in self.phase.free

        def grounded() -> Tensor:
            ground = find_ground(model, posed, poses, self.probes, self.known)
            return plane_loss(ground) + below_loss(ground) + balance_loss(ground)

        priors = {
            "ground": bool(model.skeleton.legs) and grounded,
            "camera": lambda: losses.camera(poses),
            "pose": lambda: doubt**0.5 * losses.pose(poses, model.skeleton),
            "symmetry": lambda: losses.symmetry(poses, model.skeleton),
            "bones": "bones" in self.phase.free and (lambda: losses.bones(model.shape)),
            "proportions": self.own and (lambda: doubt * losses.proportions(model.shape, poses.photo)),
            "space": "space" in self.phase.free and (lambda: self.coefficients.square().sum(1)),
            "laplacian": deformed and (lambda: doubt * losses.laplacian(rest, model.shape)),
            "warp": warp is not None and (lambda: doubt * warp.strain()),
            "normal": "parts" in self.phase.free and (lambda: losses.normal(rest, model.shape)),
            "fairness": "skin" in self.phase.free
            and (lambda: losses.fairness(model.surface, model.shape, self.strokes)),
        }
        weighed = [weight * term() for name, term in priors.items() if term and (weight := getattr(weights, name))]
        return sum(weighed, image_terms(posed, self.goals(step, weights)))


@one_thread()
def optimise(fit: Fit, targets: Targets, phase: Phase, weights: Weights) -> tuple[Fit, Tensor]:
    """Run a phase. Returns the new fit, and a cost a view by which views of one photo can be compared.

    The shape's parameters change in place.
    """
    fit = replace(fit, poses=fit.poses[:])
    fit.model.shape.requires_grad_(False)
    objective = Objective(fit, targets, phase, weights)
    free = [
        entry
        for name in phase.free
        for entry in parameters(fit, objective.strokes, objective.coefficients, objective.warp)[name]
    ]
    groups = [{"params": [tensor.requires_grad_()], "scale": scale} for tensor, scale in free]
    adam = torch.optim.Adam(groups, betas=(0.8, 0.95), fused=True)
    first, last = phase.rate
    for step in range(phase.steps):
        rest, posed = objective.pose()
        if step % MATCH_EVERY == 0:
            if phase.learn_features and step % LEARN_EVERY == 0 and step:
                objective.learn_features(posed)
            objective.match(posed, phase.locality)
        for group in adam.param_groups:
            group["lr"] = (
                group["scale"]
                * first
                * (last / first) ** (step / max(phase.steps - 1, 1))
                * min(1, (step + 1) / WARM_UP)
            )
        adam.zero_grad()
        (objective.loss(rest, posed, step, objective.weights) * objective.influence).mean().backward()
        adam.step()

    fit.model.shape.requires_grad_(False)
    with torch.no_grad():
        rest, posed = objective.pose()
        if not all(values.isfinite().all() for values in (posed.rest, posed.transforms, posed.lens)):
            raise Artic3dError("the fit stopped being finite; lower the rates or weights that were changed")
        objective.match(posed, JUDGING_LOCALITY)
        judged = replace(objective.weights, **{name: 0 for name in vars(weights) if name not in JUDGED})
        cost = (
            objective.loss(rest, posed, 0, judged) + objective.mismatch * objective.weights.semantic / JUDGING_LOCALITY
        )
        if fit.space is not None and "space" in phase.free:
            fit.model.shape.load_state_dict(fit.space(objective.coefficients), strict=False)
        if phase.learn_features:
            objective.learn_features(posed)
    warps = objective.warp.offsets().detach() if objective.warp else None
    return replace(objective.fit, poses=fit.poses[:], warps=warps), cost


def trust(cost: Tensor) -> Tensor:
    """How much each photo may teach the others: less, the further its cost lies above the usual."""
    spread = (cost - cost.median()).abs().median() + 1e-3
    return ((cost.median() - cost) / (1.5 * spread) + 0.7).sigmoid()
