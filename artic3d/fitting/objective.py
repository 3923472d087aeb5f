"""A phase's losses, with the matches that it holds fixed for a few steps at a time."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from artic3d.config import Phase
from artic3d.fitting.anatomy import MATCH_COSTS, part_costs
from artic3d.fitting.cameras import LikelyCameras
from artic3d.fitting.features import match_contour, match_tokens
from artic3d.fitting.fit import Fit
from artic3d.fitting.losses import PRIORS
from artic3d.fitting.losses.ground import probes
from artic3d.fitting.losses.image import IMAGE_LOSSES, RANKING_IMAGE_LOSSES, Goals, image_terms, weighted
from artic3d.fitting.losses.shape import sameness
from artic3d.fitting.losses.term import Loss, State, Terms
from artic3d.fitting.matching import Matches, sightings
from artic3d.fitting.targets import Targets
from artic3d.fitting.variables import Variables
from artic3d.geometry.sampling import pooled

PAIRS_A_PIXEL, TOKENS_A_PIXEL = 4, 3  # of the render's side: a coarse render is matched coarsely too
RANKING_LOCALITY = 2.0
RANKING_OUTLINE = 20  # more of that term, since a thin limb that is left unexplained costs little else
MOST_DOUBT = 15
ZOOM_STAGGER = 7  # parts between those that neighbouring photos zoom in on, so that every step sees all parts
MISMATCH_SPREAD, USUAL_TRUST = 1.5, 0.7  # in median deviations; as a logit


class Objective:
    tokens: Matches
    contour: Matches
    mismatch: Tensor  # (M,) the mean cost of the tokens' matches

    def __init__(self, fit: Fit, targets: Targets, phase: Phase, priors: Sequence[Loss] = PRIORS) -> None:
        self.variables, self.features = Variables(fit, phase.free), fit.features
        self.targets, self.phase, self.photos = targets, phase, fit.poses.photo
        named = {prior.name: prior for prior in (*priors, *targets.losses)}
        self.priors = [
            prior for name, prior in named.items() if prior.applies(phase.free) and phase.weights.get(name, 1)
        ]
        masks = pooled(targets.masks, phase.size)
        self.wanted, self.known = weighted(masks), masks[self.photos, 1:]
        self.sharp = weighted(targets.masks, per_area=False) if phase.weights["zoom"] else self.wanted
        self.vertices = fit.features.vertices[:, : PAIRS_A_PIXEL * phase.size].flatten()
        self.misnamed = targets.masks.new_zeros(2, 1)  # for each side of each pair
        if targets.anatomy:
            costs = part_costs(fit.model, self.vertices.view(2, -1), targets.anatomy, TOKENS_A_PIXEL * phase.size)
            weights = (phase.weights[name] for name in MATCH_COSTS)
            self.misnamed = torch.add(*map(Tensor.mul_, costs, weights)).unflatten(2, (2, -1))
        self.costs, self.cameras = self._costs(), LikelyCameras.of(targets.anatomy, targets.focals, self.photos)
        self.influence = targets.influence[self.photos]
        self.probes = probes(fit.model, fit.features.vertices)
        self.pins = targets.keypoints.pins(fit.model, self.photos) if targets.keypoints else None
        self.joints = targets.joints and targets.joints[self.photos]
        self.facings = None if targets.facings is None else targets.facings[self.photos]
        self.doubt: Tensor | float = 1.0
        self.sameness = sameness(fit.model.shape)

    def _costs(self) -> Tensor:
        """(N, tokens, vertices) of each match, wherever the two lie."""
        unlike = self.features.costs(self.targets, TOKENS_A_PIXEL * self.phase.size, len(self.vertices) // 2)
        return (unlike[:, :, None] + self.misnamed).flatten(2)

    def state(self) -> State:
        free = self.variables
        model, rest, posed = free.pose()
        own = free.strokes, free.coefficients, free.warp
        return State(model, free.fit.poses, rest, posed, *own, self.known, self.probes, self.cameras)

    def learn_features(self, state: State) -> None:
        points, visible = sightings(state.posed, self.features.vertices.flatten(), self.phase.size)
        weights = visible * (trust(self.mismatch) * self.influence)[:, None]
        self.features = self.features.estimated(points.mT, weights, self.targets, self.photos)
        self.costs = self._costs()

    def match(self, state: State, locality: float) -> None:
        points, visible = sightings(state.posed, self.vertices, self.phase.size)
        self.tokens, self.mismatch = match_tokens(
            points, visible, self.vertices, self.photos, self.costs, self.targets, locality
        )
        contour = self.targets.contour[self.photos, : self.phase.size].mT
        self.contour = match_contour(points, self.vertices, self.photos, contour)
        # A photo that matches badly has a bad mask more often than an odd animal, so its shape is held tighter.
        if "proportions" in self.phase.free or "detail" in self.phase.free:
            self.doubt = 1 + MOST_DOUBT * (1 - 2 * trust(self.mismatch)).relu() ** 2

    def goals(self, step: int, names: Sequence[str] = tuple(IMAGE_LOSSES)) -> Goals:
        return Goals(
            self.photos,
            self.wanted,
            self.sharp,
            self.targets.outside,
            (ZOOM_STAGGER * self.photos + step) % len(self.variables.fit.model.skeleton),
            self.vertices,
            self.contour,
            self.tokens,
            {name: self.phase.weights[name] * (name in names) for name in IMAGE_LOSSES},
        )

    def loss(self, state: State, step: int) -> tuple[Tensor, Terms]:
        """(M,), and the weighted terms of which that is the sum."""
        return self._sum(state, self.priors, self.goals(step))

    def cost(self, state: State) -> Tensor:
        """(M,) by which views of one photo can be compared. It matches anew."""
        self.match(state, RANKING_LOCALITY)
        priors = [prior for prior in self.priors if prior.ranks_views]
        total, terms = self._sum(state, priors, self.goals(0, RANKING_IMAGE_LOSSES))
        total = total + RANKING_OUTLINE * terms.get("outline", 0)
        return total + self.mismatch * self.phase.weights["semantic"] / RANKING_LOCALITY

    def _sum(self, state: State, priors: list[Loss], goals: Goals) -> tuple[Tensor, Terms]:
        state = replace(
            state, doubt=self.doubt, sameness=self.sameness, pins=self.pins, joints=self.joints, facings=self.facings
        )
        terms = {
            name: self.phase.weights.get(name, 1) * term for prior in priors for name, term in prior(state).items()
        }
        total, of_images = image_terms(state.posed, goals)
        return sum(terms.values(), total), of_images | terms


def trust(cost: Tensor) -> Tensor:
    """How much each photo may teach the others: less, the further its cost lies above the usual."""
    spread = (cost - cost.median()).abs().median() + 1e-3
    return ((cost.median() - cost) / (MISMATCH_SPREAD * spread) + USUAL_TRUST).sigmoid()
