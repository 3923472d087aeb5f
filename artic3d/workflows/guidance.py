"""When the verbs use diffusion guidance, and how its failure is kept from costing anything else."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from artic3d.config import EnhancementSettings, GuidanceSettings, PerceptionSettings, Settings
from artic3d.data.photos import Photo
from artic3d.guidance.acceptance import cut_outs, prior_objection
from artic3d.guidance.enhance import enhance, enhancement_passes
from artic3d.guidance.prior import LatentDiffusion
from artic3d.perception.observations import Observations
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.hub import stamp
from artic3d.runtime.progress import log
from artic3d.store.draft import Draft
from artic3d.store.observed import read_observations
from artic3d.workflows.device import with_device
from artic3d.workflows.masks import put_observations
from artic3d.workflows.step import step

ENHANCEMENT, REFINEMENT = "input enhancement", "refinement"


@dataclass(frozen=True)
class Guide:
    """A prior, which is loaded on first use, and the species that it is asked for."""

    name: str
    checkpoints: list[Any]  # which change with the models' files
    settings: GuidanceSettings = field(compare=False)
    device: str = field(compare=False)

    @staticmethod
    def of(name: str | None, settings: Settings) -> Guide:
        if not name:
            raise Artic3dError("guidance needs the species for its prompt: pass --name, such as --name zebra")
        options = settings.guidance
        return Guide(name, [stamp(options.model), stamp(options.tiny_decoder)], options, with_device(settings).device)

    @cached_property
    def prior(self) -> LatentDiffusion:
        return LatentDiffusion(self.settings, self.device)

    def objection(self, seen: Observations) -> str | None:
        return prior_objection(self.prior, cut_outs(seen, self.prior.size), self.name)


@dataclass(frozen=True)
class Plan:
    """What guidance a fit gets."""

    uses: list[str]
    guide: Guide | None
    left_out: str | None  # and why

    @staticmethod
    def of(name: str | None, settings: Settings) -> Plan:
        """A prior that was asked for in so many words is loaded at once, so that a wrong one wastes no time."""
        # On Apple's, Stable Diffusion is too slow to be run unasked.
        needs = {"a GPU": choose_device(settings.device).type not in ("cpu", "mps"), "the species' --name": name}
        lacks = " and ".join(what for what, present in needs.items() if not present)
        modes = {ENHANCEMENT: settings.guidance.enhance, REFINEMENT: settings.guidance.refine}
        uses = [use for use, mode in modes.items() if mode == "always" or (mode == "auto" and not lacks)]
        guide = Guide.of(name, settings) if uses else None
        if guide and "always" in modes.values():
            guide.prior  # noqa: B018
        dropped = " or ".join(use for use, mode in modes.items() if mode == "auto" and lacks)
        note = f"no diffusion {dropped} without {lacks}" if dropped else None
        return Plan(uses, guide, note)


def attempt(use: str, plan: Plan, claim: Draft, work: Callable[[Draft, Guide], None]) -> None:
    """Improve a finished run, if that is planned and not yet done. Whatever goes wrong, the run stays."""
    draft = claim.next()
    if plan.guide and use in plan.uses and use not in draft.previous.guided:
        try:
            work(draft, plan.guide)
        except Exception as error:
            log.warning(
                "%s failed: %s. The run is whole without it; the same command tries again", use, cause_of(error)
            )


def cause_of(error: Exception) -> str:
    return (
        first_line(error) if isinstance(error, Artic3dError) else f"{type(error).__name__}: {first_line(error)[:160]}"
    )


@step(ENHANCEMENT, read_observations)
def enhance_masks(
    draft: Draft,
    photos: list[Photo],
    seen: Observations,
    guide: Guide,
    options: EnhancementSettings,
    perception: PerceptionSettings,
) -> None:
    if objection := guide.objection(seen):
        log.warning(objection)
    else:
        guide.prior.announce("Input enhancement", enhancement_passes(len(photos), options))
        draft.folder.mkdir(exist_ok=True)
        seen = enhance(photos, seen, guide.prior, guide.name, options, perception, draft.folder)
    put_observations(draft, seen)
