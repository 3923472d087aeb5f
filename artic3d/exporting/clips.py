"""The clips that a user asks for, and those that a file carries anyway."""

from collections.abc import Sequence as Many
from pathlib import Path

from artic3d.animation.clip import Clip
from artic3d.animation.keys import read_key_poses
from artic3d.animation.motions import ACTIONS, SHOWINGS, actions_of, motions_of
from artic3d.animation.performer import Performer
from artic3d.runtime.errors import Artic3dError
from artic3d.store.run import Run
from artic3d.store.sequence import Sequence, whole

LOOP = "-loop"  # Godot loops a clip whose name ends so


def asked_for(motion: str, actor: Performer, run: Run) -> tuple[str, Clip]:
    """By its name, from a file of key poses, or from a sequence's run; with a title."""
    motions, name = motions_of(actor), motion.strip().lower().removesuffix(LOOP)
    if name in motions:
        return name, motions[name]()
    if (path := Path(motion)).is_file():
        return path.stem, read_key_poses(path, actor, run.animals)
    if not path.is_dir() or not motion:
        cause = "is no motion that this animal can make" if name in ACTIONS else "is no motion, file or run"
        raise Artic3dError(f"{motion} {cause}; its motions are {', '.join(motions)}")
    if not isinstance(source := whole(Run(motion)), Sequence):
        raise Artic3dError(f"{motion} is a run of photos; only a video's, or one made with --sequence, has a motion")
    return source.title, source.motion(actor.rig)


def clips_of(actor: Performer, first: dict[str, Clip], more: Many[str], run: Run) -> dict[str, Clip]:
    """By their names in a file: the `first`, all that the body can do, and `more` that the user asks for."""
    clips = first | {name: make() for name, make in actions_of(actor).items()}
    for motion in dict.fromkeys(more):
        title, clip = asked_for(motion, actor, run)
        if title in clips and not Path(motion).exists():
            continue
        titles = (f"{title.removesuffix(LOOP)}{f'_{n}' * (n > 1)}" for n in range(1, len(clips) + 2))
        clips[next(title for title in titles if title not in clips)] = clip
    return {name + LOOP * (clip.loops and name not in SHOWINGS): clip for name, clip in clips.items()}
