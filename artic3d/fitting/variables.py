"""What a phase may move, and the animals that those values give."""

from dataclasses import replace

import torch
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.fitting.warp import Warp
from artic3d.model.animal import Model, Posed
from artic3d.model.shape import RestParts

SHAPING = ("proportions", "bones", "parts", "skin", "space", "detail")


class Variables:
    """The fit's own parameters, which change in place; and those that start at zero in each phase."""

    def __init__(self, fit: Fit, free: list[str]) -> None:
        self.fit, self.free = fit, free
        self.strokes = torch.zeros_like(fit.model.surface.lift)
        self.coefficients = self.strokes.new_zeros(len(fit.model.shape.own_length), len(fit.space or ()))
        self.warp = Warp(fit.model, fit.features.vertices, len(fit.poses)) if "warp" in free else None
        self.individual = fit.individual or "detail" in free
        self.earlier_warps = None if fit.warps is None else fit.warps[fit.poses.photo]
        with torch.no_grad():
            self.fixed = None if any(name in SHAPING for name in free) else self._rest()

    def groups(self) -> list[tuple[Tensor, float]]:
        """The free tensors, each with its learning rate as a multiple of the phase's."""
        poses, shape = self.fit.poses, self.fit.model.shape
        rates: dict[str, list[tuple[Tensor, float]]] = {
            "camera": [(poses.angles, 1.0), (poses.zoom, 0.4), (poses.shift, 0.35), (poses.lens, 1.5)],
            "joints": [(poses.joints, 2.5)],
            "proportions": [(shape.own_length, 0.4), (shape.own_girth, 0.5)],
            "bones": [
                (shape.turn, 0.4),
                (shape.socket, 0.4),
                (shape.length, 0.3),
                (shape.girth, 0.4),
                (shape.width, 0.4),
            ],
            "parts": [(shape.mlps.shared, 0.2)],
            "skin": [(self.strokes, 0.1)],
            "space": [(self.coefficients, 4.0)],
            "detail": [(shape.mlps.own, 0.6)],
            "warp": [(self.warp.moves, 0.15)] if self.warp else [],
        }
        return [group for name in self.free for group in rates[name]]

    def pose(self) -> tuple[Model, RestParts, Posed]:
        model = self.fit.model
        if "skin" in self.free:
            model = replace(model, surface=model.surface.sculpted(self.strokes))
        rest = self.fixed or self._rest()
        posed = model.pose(rest, self.fit.poses)
        if self.earlier_warps is not None:
            posed = replace(posed, rest=posed.rest + self.earlier_warps)
        return model, rest, replace(posed, rest=posed.rest + self.warp.offsets()) if self.warp else posed

    def _rest(self) -> RestParts:
        """Until the photos have shapes of their own, a phase sees their proportions only if it frees them."""
        shape, photos = self.fit.model.shape, self.fit.poses.photo
        if self.fit.space is not None and "space" in self.free:
            return torch.func.functional_call(shape, self.fit.space(self.coefficients), (photos, True))
        return shape(photos if self.individual or "proportions" in self.free else None, self.individual)

    @torch.no_grad()
    def settled(self, model: Model) -> Fit:
        """The fit, with this phase's own variables taken into it."""
        fit, warps = self.fit, self.fit.warps
        if fit.space is not None and "space" in self.free:
            model.shape.load_state_dict(fit.space(self.coefficients), strict=False)
        if self.warp:
            offsets = self.warp.offsets()
            warps = offsets.new_zeros(len(self.coefficients), *offsets.shape[1:]) if warps is None else warps
            warps = warps.index_add(0, fit.poses.photo, offsets)
        return replace(fit, model=model, poses=fit.poses[:], warps=warps, individual=self.individual)
