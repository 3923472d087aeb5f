"""When and how the verbs use diffusion guidance."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

import torch
from torch import Tensor

from artic3d.animation.clip import Clip
from artic3d.animation.video import Stage
from artic3d.config import Settings
from artic3d.guidance.dass import prompt
from artic3d.guidance.enhance import enhancement_passes
from artic3d.guidance.prior import LatentDiffusion
from artic3d.guidance.refine import Refinement, refine_animal, refinement_passes, view_name
from artic3d.guidance.tdass import fine_tune, tdass_passes
from artic3d.model.rig import Rig
from artic3d.render.shading import resized
from artic3d.report.page import publish
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map
from artic3d.store.draft import Draft
from artic3d.store.run import Run


def load_prior(name: str | None, settings: Settings) -> LatentDiffusion:
    if not name:
        raise Artic3dError("guidance needs the species for its prompt: pass --name, such as --name zebra")
    return LatentDiffusion(settings.guidance, settings.device)


@dataclass(frozen=True)
class Plan:
    """What guidance a fit gets. The prior is loaded before the long work, so that it cannot fail after it."""

    enhancer: LatentDiffusion | None
    refiner: LatentDiffusion | None
    left_out: str | None  # and why


def plan_guidance(name: str | None, photos: int, settings: Settings) -> Plan:
    guidance = settings.guidance
    needs = {"a GPU": choose_device(settings.device).type != "cpu", "the species' --name": name}
    lacks = " and ".join(what for what, present in needs.items() if not present)
    modes = {"input enhancement": guidance.enhance, "refinement": guidance.refine}
    dropped = " or ".join(stage for stage, mode in modes.items() if mode == "auto" and lacks)
    enhancing, refining = (mode == "always" or (mode == "auto" and not lacks) for mode in modes.values())
    prior = load_prior(name, settings) if enhancing or refining else None
    if prior and enhancing:
        prior.announce("Input enhancement", enhancement_passes(photos, guidance.enhancement))
    if prior and refining:
        prior.announce("Refinement", refinement_passes(photos, guidance.novel_view))
    note = f"no diffusion {dropped} without {lacks}; `artic3d refine` runs anywhere" if dropped else None
    return Plan(prior if enhancing else None, prior if refining else None, note)


def refine_into(draft: Draft, photos: Sequence[int], prior: LatentDiffusion, settings: Settings) -> None:
    """Each refinement starts from the unrefined animal. A rejected one leaves whatever was there."""
    run = draft.preview().unrefined
    options, step = settings.guidance.novel_view, partial(_refined, run, prior, draft.manifest["name"], settings)
    for result, n in zip(shared_map(step, photos, "Refining", threads=False), photos):
        record = {
            "accepted": result.accepted,
            "iou": result.iou,
            "colour_error": result.colour_error,
            "settings": asdict(options),
        }
        if not result.accepted:
            log.warning("the refinement of %s fits its photo worse, and is rejected", run.ids[n])
        draft.put_refinement(n, record, (result.vertices, result.colours) if result.accepted else None)


def _refined(run: Run, prior: LatentDiffusion, name: str, settings: Settings, n: int) -> Refinement:
    options = settings.guidance.novel_view
    return refine_animal(
        run.animals[n], run.texture(n), run.observations, n, run.photo(n), prior, name, options, settings.seed
    )


def refine_run(run: Run, photos: list[int], name: str | None, settings: Settings) -> Run:
    prior = load_prior(name, settings)
    with Draft.of(run.folder) as draft:
        draft.inherit()
        draft.manifest["name"] = name
        prior.announce(
            f"Refining {len(photos)} of {len(run.ids)}", refinement_passes(len(photos), settings.guidance.novel_view)
        )
        refine_into(draft, photos, prior, settings)
        return publish(draft, photos)


def guided_frames(rig: Rig, clip: Clip, texture: Tensor, name: str | None, settings: Settings) -> Iterator[Tensor]:
    """A clip's frames, rendered at the prior's size, fine-tuned, and brought to the video's."""
    prior, options = load_prior(name, settings), settings.guidance.tdass
    stage = Stage(rig, clip, replace(settings.video, size=prior.size))
    prior.announce(f"{len(stage)} frames", tdass_passes(len(stage), options))
    views = [view_name(rig, pose, stage.camera) if options.view_prompts else None for pose in clip.rotations]
    prompts = [prompt(str(name), view) for view in views[: len(stage)]]
    frames = fine_tune(
        torch.stack(list(stage.frames(texture))), stage.raster, clip.loops, prompts, prior, options, settings.seed
    )
    return (resized(frame, settings.video.size // 2 * 2) for frame in frames)
