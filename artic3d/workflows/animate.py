"""`animate`: one animal's motion as a video."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from artic3d.animation.clip import Clip
from artic3d.animation.encoding import OPTIONS, write_video
from artic3d.animation.keys import read_key_poses
from artic3d.animation.motions import MOTIONS, Performer
from artic3d.animation.video import Stage
from artic3d.config import Settings
from artic3d.render.shading import resized
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import check_ours
from artic3d.runtime.progress import log
from artic3d.store.run import Run
from artic3d.store.sequence import Sequence, whole


def animate_animal(run: Run, n: int, motion: str, out: Path, tdass: bool, name: str | None, settings: Settings) -> None:
    if out.suffix.lower() not in OPTIONS:
        raise Artic3dError(f"{out} must end in {' or '.join(OPTIONS)}")
    if motion not in MOTIONS and not Path(motion).exists():
        raise Artic3dError(
            f"{motion} is neither a file of key poses, a sequence's run nor a motion ({', '.join(MOTIONS)})"
        )
    check_ours(out)
    actor, texture = Performer.of(run.animals[n].rig, run.animals[n].rotations, run.animals), run.texture(n).colours
    clip = _clip(motion, actor, run).evenly()
    stage = Stage(actor.rig, clip, settings.video)
    write_video(_guided(run, stage, texture, name, settings) if tdass else stage.frames(texture), stage.size, out)


def _clip(motion: str, actor: Performer, run: Run) -> Clip:
    if motion in MOTIONS:
        return MOTIONS[motion](actor)
    if Path(motion).is_file():
        return read_key_poses(Path(motion), actor, run.animals)
    if not isinstance(source := whole(Run(motion)), Sequence):
        raise Artic3dError(f"{motion} is a run of photos; only a video's, or one made with --sequence, has a motion")
    return source.motion(actor.rig)


def _guided(run: Run, wanted: Stage, texture: Tensor, name: str | None, settings: Settings) -> Iterator[Tensor]:
    """The frames, rendered at the prior's size, fine-tuned, and brought to the video's."""
    from artic3d.guidance.dass import prompt  # slow to import, and a plain video does without
    from artic3d.guidance.tdass import fine_tune, tdass_passes
    from artic3d.guidance.views import view_name
    from artic3d.workflows.guidance import Guide

    guide, options, rig, clip = Guide.of(name, settings), settings.guidance.tdass, wanted.rig, wanted.clip
    if objection := guide.objection(run.observations):
        log.warning("the frames are not fine-tuned: %s", objection)
        return wanted.frames(texture)
    stage = Stage(rig, clip, replace(settings.video, size=guide.prior.size))
    guide.prior.announce(f"{len(stage)} frames", tdass_passes(len(stage), options))
    views = [view_name(rig, pose, stage.camera) if options.view_prompts else None for pose in clip.rotations]
    prompts, frames = [prompt(guide.name, view) for view in views[: len(stage)]], list(stage.frames(texture))
    tuned = fine_tune(torch.stack(frames), stage.raster, clip.loops, prompts, guide.prior, options, settings.seed)
    return (resized(frame, wanted.size) for frame in tuned)
