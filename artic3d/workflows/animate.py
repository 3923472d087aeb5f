"""`animate`: animals in motion, as a video."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.animation.cast import Cast, Part
from artic3d.animation.encoding import check_format, write_video
from artic3d.animation.motions import actions_of
from artic3d.animation.performer import Performer
from artic3d.animation.video import SKY, TRANSPARENT, Stage, backdrop
from artic3d.config import Settings
from artic3d.exporting.clips import asked_for
from artic3d.render.shading import over, resized
from artic3d.runtime.files import check_ours
from artic3d.runtime.progress import log
from artic3d.store.run import Run


@dataclass(frozen=True)
class Scene:
    rows: list[int]  # of the run's animals
    motion: str | None  # or else the way in which they usually get about
    background: str
    tdass: bool
    name: str | None  # of the species, for the prompt


def animate_animals(run: Run, scene: Scene, out: Path, settings: Settings) -> None:
    check_format(out, len(backdrop(scene.background)))
    check_ours(out)
    actors = [Performer.of(run.animals[n].rig, run.animals[n].rotations, run.animals) for n in scene.rows]
    if len(actors) > 1 and actors[0].legs:
        pace = min(actor.leg_length for actor in actors)
        actors = [replace(actor, pace=pace) for actor in actors]
    motion = next(iter(actions_of(actors[0]))) if scene.motion is None else scene.motion
    parts = [Part(a.rig, asked_for(motion, a, run)[1], run.texture(n).colours) for a, n in zip(actors, scene.rows)]
    stage = Stage(Cast.of(parts), settings.video, scene.background)
    frames = _guided(run, stage, scene, settings) if scene.tdass else stage.frames()
    write_video(frames, stage.size, out, len(stage) if stage.cast.lead.loops else None)


def _guided(run: Run, wanted: Stage, scene: Scene, settings: Settings) -> Iterator[Tensor]:
    """The frames, rendered at the prior's size, fine-tuned, and brought to the video's."""
    from artic3d.guidance.dass import prompt  # slow to import, and a plain video does without
    from artic3d.guidance.tdass import fine_tune, tdass_passes
    from artic3d.guidance.views import view_name
    from artic3d.workflows.guidance import Guide

    guide, options, clip = Guide.of(scene.name, settings), settings.guidance.tdass, wanted.cast.lead
    if objection := guide.objection(run.observations):
        log.warning("the frames are not fine-tuned: %s", objection)
        return wanted.frames()
    stage = Stage(wanted.cast, replace(settings.video, size=guide.prior.size), scene.background)
    guide.prior.announce(f"{len(stage)} frames", tdass_passes(len(stage), options))
    rig, plain, sky = run.animals[scene.rows[0]].rig, torch.stack(list(stage.frames())), torch.tensor(SKY)
    views = [view_name(rig, pose, stage.camera) if options.view_prompts else None for pose in clip.rotations]
    prompts = [prompt(guide.name, view) for view in views[: len(stage)]]
    # The prior knows no transparency, so it sees the animals before a sky, which is then taken out again.
    opaque = over(plain, sky) if scene.background == TRANSPARENT else plain
    tuned = fine_tune(opaque, stage.raster, clip.loops, prompts, guide.prior, options, settings.seed)
    changes = F.pad(tuned - opaque, (0, plain.shape[-1] - 3))
    return (resized(frame, wanted.size) for frame in plain + changes)
