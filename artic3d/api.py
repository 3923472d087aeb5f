"""The verbs. The command line is a thin layer over these."""

from collections.abc import Sequence
from pathlib import Path

from artic3d.animation.keys import read_key_poses
from artic3d.animation.motions import MOTIONS, Performer
from artic3d.animation.video import SUFFIXES, Stage, write_video
from artic3d.config import load_settings
from artic3d.data.ensemble import load_ensemble
from artic3d.errors import Artic3dError
from artic3d.exporting.exporter import FORMATS, Exporter, file_stem
from artic3d.progress import track
from artic3d.run import Run

Place = str | Path


def open_run(run: Run | Place) -> Run:
    return run if isinstance(run, Run) else Run(run)


def fit(
    photos: Place,
    out: Place | None = None,
    *,
    name: str | None = None,
    boxes: Place | None = None,
    masks: Place | None = None,
    skeleton: Place | None = None,
    reference: Place | None = None,
    config: Place = "default",
    settings: Sequence[str] = (),
    overwrite: bool = False,
) -> Run:
    """Reconstruct an animal for each photo of a folder, or of an ensemble's YAML. `settings` are `key=value` words."""
    resolved = load_settings(config, settings)
    ensemble = load_ensemble(Path(photos), name=name, boxes=boxes, masks=masks, skeleton=skeleton, reference=reference)
    from artic3d.pipeline import fit_ensemble  # slow to import, and the other verbs do without it

    return fit_ensemble(ensemble, resolved, Path(out or Path("outputs", file_stem(ensemble.title))), overwrite)


def demo(
    out: Place = "outputs/demo", *, photos: int = 16, config: Place = "default", settings: Sequence[str] = ()
) -> Run:
    """Render photos of a procedural giraffe into `out/ensemble`, beside their 3D truth, and fit them."""
    from artic3d.run import Draft
    from artic3d.synthetic.ensemble import write_demo

    seed = load_settings(config, settings).seed
    with Draft.of(Path(out)) as draft:
        if "photos" in draft.previous and not (draft.home / "ensemble" / "giraffe.yaml").is_file():
            raise Artic3dError(f"{out} holds a run of other photos; choose another --out")
        ensemble = write_demo(draft.home / "ensemble", photos, seed)
    return fit(ensemble, out, config=config, settings=settings)


def export(
    run: Run | Place, out: Place, format: str = "glb", *, triangles: int | None = None, photos: Sequence[str] = ()
) -> list[Path]:
    """Write one `<id>.<format>` for each photo, or for the given ones. With GLB, `species/` gets the shared model."""
    if format.lower() not in FORMATS:
        raise Artic3dError(f"the format is one of {', '.join(FORMATS)}, not {format}")
    run = open_run(run)
    chosen = [run.index(photo) for photo in photos or run.ids]
    return list(Exporter(run, triangles).write(format.lower(), Path(out), chosen))


def animate(run: Run | Place, photo: str | None, motion: Place, out: Place, *, settings: Sequence[str] = ()) -> Path:
    """Render a built-in motion, or a file of key poses, as MP4 or GIF. With no photo, a well-fitted one is taken."""
    run, out, video = open_run(run), Path(out), load_settings("default", settings).video
    if out.suffix.lower() not in SUFFIXES:
        raise Artic3dError(f"{out} must end in {' or '.join(SUFFIXES)}")
    if str(motion) not in MOTIONS and not Path(motion).is_file():
        raise Artic3dError(f"{motion} is neither a file of key poses nor a motion ({', '.join(MOTIONS)})")
    n = Exporter(run).showpiece if photo is None else run.index(photo)
    actor = Performer.of(run.animals[n].rig, run.animals[n].rotations, run.animals)
    clip = MOTIONS[str(motion)](actor) if str(motion) in MOTIONS else read_key_poses(Path(motion), actor, run.animals)
    stage = Stage(actor.rig, clip, video)
    write_video(track(stage.frames(run.texture(n).colours), "Frames", len(stage)), (stage.size, stage.size), out)
    return out
