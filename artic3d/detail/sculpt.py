"""The detail stage: heads are turned into register, all photos sculpt one skin, and each animal adapts it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from artic3d.detail.likeness import Likeness, layers_of, token_basis
from artic3d.detail.moves import Clay, Demands
from artic3d.detail.pulls import Pulls
from artic3d.detail.regions import regions
from artic3d.detail.sights import Sight, sights_of
from artic3d.detail.sitter import CloseLook, Sitter
from artic3d.detail.turns import turned
from artic3d.fitting.fit import Fit
from artic3d.fitting.objective import trust
from artic3d.geometry.mesh import vertex_normals
from artic3d.model.animal import Model, Posed
from artic3d.perception.windows import Window
from artic3d.runtime.devices import one_thread
from artic3d.runtime.workers import threaded_map

SHARED_WEIGHT, OWN_WEIGHT = 14, 2  # of all the photos' mean pull on the shared skin, and of one's on its own
OWN_SHARE_REMOVED = 0.95  # from the likeness that a photo is held to; what is left serves where no other sees
RELIEF = 0.004  # in the model's units: how deep a shade of the usual contrast is carved, where the photos agree


@dataclass(frozen=True)
class Template:
    """What an ensemble showed of one region, for photos that are added later."""

    basis: Tensor
    sums: Tensor  # of its `Likeness`


@torch.no_grad()
def sculpted(
    fit: Fit,
    windows: list[list[Window]],
    influence: Tensor,
    rounds: int,
    learned: list[Template] | None = None,
    held: Collection[int] = (),
    own: bool = True,
) -> tuple[Fit, list[Template]]:
    """On the CPU, from each photo's windows. Given what was `learned` before, the shared skin stays as it is.

    The heads of the `held` photos are not turned. Without `own`, all the animals keep one skin.
    """
    each = partial(threaded_map, items=range(len(windows)), description="Detail", cores=torch.get_num_threads())
    with one_thread(), threadpool_limits(1, "blas"):  # so that sums round alike on any number of cores
        studio = _Studio(fit, windows, influence, learned, each)
        for _ in range(rounds):
            studio.turn_heads(held)
        for _ in range(rounds):
            studio.reshape(own)
        return studio.finished()


type ForEachPhoto = Callable[[Callable[[int], Any]], Iterator[Any]]


class _Studio:
    def __init__(
        self,
        fit: Fit,
        windows: list[list[Window]],
        influence: Tensor,
        learned: list[Template] | None,
        each: ForEachPhoto,
    ) -> None:
        self.fit, self.windows, self.influence, self.learned, self._each = fit, windows, influence, learned, each
        self.regions, self.clay, self.base = regions(fit.model)[: len(windows[0]) - 1], Clay(fit.model), fit.finished()
        self.rest, self.poses = fit.model.shape(fit.poses.photo), fit.poses
        self.bases = [t.basis for t in learned] if learned else [token_basis([*w]) for w in [*zip(*windows)][1:]]
        self.layers = list(self._each(lambda n: list(map(layers_of, windows[n][1:], self.bases))))
        self.shared, self.own = torch.zeros_like(self.clay.vertices), torch.zeros_like(self.base.rest.mT)

    def turn_heads(self, held: Collection[int]) -> None:
        sitters, model = self._sitters()[0], self.fit.model
        joints = self._each(
            lambda n: turned(model, sitters[n].posed, self.poses.joints[n], self.rest.starts[n], sitters[n].turning())
        )
        rows = [self.poses.joints[n] if n in held else row for n, row in enumerate(joints)]
        self.poses = replace(self.poses, joints=torch.stack(rows))

    def reshape(self, own_skins: bool) -> None:
        sitters, none = self._sitters()[0], Pulls.none(len(self.shared), 3)
        pulls, demands = [], Demands(none, torch.zeros(len(self.shared), 4))
        asked = self._each(lambda n: sitters[n].shaping(self.shared + self.own[n], not self.learned))
        for (own, shared), share in zip(asked, (self.influence / self.influence.sum()).tolist()):
            pulls.append(own * OWN_WEIGHT)
            if shared:
                demands += shared * (SHARED_WEIGHT * share)
        if not self.learned:
            self.shared = self.clay.shared(demands, self.shared)
        if not own_skins:
            return
        adapted = self.clay.adapter(sum(pulls, none) * (1 / len(pulls)))
        self.own = torch.stack(list(self._each(lambda n: adapted(pulls[n].counted_from(self.shared), self.own[n]))))
        if not self.learned:  # or they would all narrow their faces, as the shared one may not
            widening = self.own[..., 0].mean(0)
            self.own[..., 0] -= self.clay.face * (widening - widening[self.clay.surface.mirror]) / 2

    def finished(self) -> tuple[Fit, list[Template]]:
        fit, surface = self.fit, self.clay.surface
        warps = self.own.mT.contiguous() + (0 if fit.warps is None else fit.warps)
        fit = replace(fit, poses=self.poses, warps=warps)
        if self.learned:
            return fit, self.learned
        # What is dark in every photo lies deep: an eye's socket, a nostril, the lips, the gaps between toes.
        totals, heights = self._sitters()[1], torch.zeros(len(surface), 1)
        for region, total in zip(self.regions, totals):
            inside = (2 * region.share[region.vertices] - 1).relu()
            heights[region.vertices, 0] += RELIEF * total.mean[:, -1] * total.agreement * inside
        normals = vertex_normals(self.clay.vertices + self.shared, surface.faces)
        lift = surface.lift + self.shared + normals * (heights + surface.neighbour_mean(heights)) / 2
        templates = [Template(basis, total.sums) for basis, total in zip(self.bases, totals)]
        return replace(fit, model=Model(fit.model.shape, replace(surface, lift=lift))), templates

    def _sitters(self) -> tuple[list[Sitter], list[Likeness]]:
        """Each photo as its animal now stands; and each region's likeness over them all."""
        model, transforms = self.fit.model, self.fit.model.pose(self.rest, self.poses).transforms

        def see(n: int) -> tuple[Posed, list[Sight], list[Likeness]]:
            rest = self.base.rest[n] + (self.shared + self.own[n]).T
            posed = Posed(model.surface, rest[None], transforms[n, None], self.base.lens[n, None])
            sights = sights_of(posed, self.windows[n])
            rows = zip(sights[1:], self.layers[n], self.regions)
            return posed, sights, [Likeness.in_photo(s, layers, r.vertices, r.twins) for s, layers, r in rows]

        seen, totals = list(self._each(see)), []
        looks: list[list[CloseLook]] = [[] for _ in seen]
        for k, region in enumerate(self.regions):
            own = [likenesses[k] for *_, likenesses in seen]
            costs = [photo.mismatch(others) for photo, others in zip(own, self._pooled(k, own, self.influence)[1])]
            weights = trust(torch.tensor(costs)) * self.influence
            total, the_others = self._pooled(k, own, weights)
            totals.append(total)
            for n, (others, weight) in enumerate(zip(the_others, weights.tolist())):
                looks[n].append(CloseLook(region, seen[n][1][k + 1], self.layers[n][k], others, weight))
        rows = zip(seen, looks)
        return [Sitter(model.skeleton, posed, s[0], close, self.clay.areas) for (posed, s, _), close in rows], totals

    def _pooled(self, k: int, own: list[Likeness], weights: Tensor) -> tuple[Likeness, list[Likeness]]:
        """That of region k over all photos; and for each photo, that over the others."""
        if self.learned:
            return (total := Likeness(self.learned[k].sums)), [total] * len(own)
        shares = torch.stack([photo.sums for photo in own]) * weights[:, None, None]
        return Likeness(sums := shares.sum(0)), [Likeness(sums - OWN_SHARE_REMOVED * share) for share in shares]
