"""The command line: a thin layer over the API."""

import gc
import io
import json
import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated, Any

import typer

import artic3d
from artic3d.runtime.machine import keep_freed_memory

app = typer.Typer(
    help=artic3d.__doc__,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that a fit left.")]
Words = Annotated[list[str] | None, typer.Argument(metavar="[key=value ...]", help="Changes to the settings.")]
Config = Annotated[str, typer.Option(metavar="PRESET|FILE", help="default, fast, paper, or a YAML file of settings.")]
RunConfig = Annotated[str | None, typer.Option(metavar="PRESET|FILE", help="In place of the run's own settings.")]
Photos = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this photo; may be repeated.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a run of other photos, or one that was changed.")]
Species = Annotated[str | None, typer.Option(help="The species, for titles and for the diffusion model's prompt.")]


@app.command()
def demo(
    settings: Words = None,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder.")] = Path("outputs/demo"),
    animal: Annotated[str, typer.Option(metavar="giraffe|bird|fish|insect", help="What to render.")] = "giraffe",
    photos: Annotated[int, typer.Option(min=3, help="How many photos to render.")] = 16,
    config: Config = "default",
    overwrite: Overwrite = False,
) -> None:
    """Render photos of a generated animal, and fit them."""
    run = artic3d.demo(out, animal=animal, photos=photos, config=config, settings=settings or (), overwrite=overwrite)
    print(run.report)


@app.command()
def fit(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="PHOTOS|VIDEO|ENSEMBLE.yaml ... [key=value ...]",
            help="About 30 photos of each species; or one photo, or a video.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="The run's folder, outputs/<name> by default; or several runs' parent."),
    ] = None,
    name: Species = None,
    boxes: Annotated[Path | None, typer.Option(metavar="FILE", help="A box for each animal, as a hint.")] = None,
    masks: Annotated[Path | None, typer.Option(metavar="DIR", help="Masks named as the photos are.")] = None,
    keypoints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="COCO or DeepLabCut keypoints of some photos, as a hint.")
    ] = None,
    skeleton: Annotated[Path | None, typer.Option(metavar="FILE", help="A run's skeleton.json, edited or not.")] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="PHOTO", help="A side view whose outline gives the skeleton.")
    ] = None,
    body_plan: Annotated[
        str | None, typer.Option(metavar="quadruped|biped|winged|fish|hexapod", help="A hint; seldom needed.")
    ] = None,
    species: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model that was learned earlier: `export --format species`.")
    ] = None,
    individual: Annotated[bool, typer.Option("--individual", help="All show one animal: one shape, one coat.")] = False,
    sequence: Annotated[bool, typer.Option("--sequence", help="The folder holds the frames of a video.")] = False,
    config: Config = "default",
    overwrite: Overwrite = False,
) -> None:
    """Reconstruct a rigged, textured animal for each photo."""
    hints = {"name": name, "boxes": boxes, "masks": masks, "skeleton": skeleton, "reference": reference}
    hints |= {"keypoints": keypoints, "body_plan": body_plan}
    sources, settings = _paths_and_settings(words)
    options: dict[str, Any] = {"config": config, "settings": settings, "overwrite": overwrite, **hints}
    options |= {"species": species, "individual": individual, "sequence": sequence}
    if len(sources) == 1:
        print(artic3d.fit(sources[0], out, **options).report)
        return
    for source in sources:
        if not Path(source).exists():
            raise artic3d.Artic3dError(f"{source!r} is neither a folder, a YAML file nor a setting: write key=value")
    if any(hints.values()):
        raise artic3d.Artic3dError("with several ensembles, names and hints go into each one's YAML file")
    print(*(run.report for run in artic3d.fit_each(sources, out or "outputs", **options)), sep="\n")


def _paths_and_settings(words: list[str]) -> tuple[list[str], list[str]]:
    settings = [word for word in words[1:] if "=" in word and not os.path.exists(word)]
    return [word for word in words if word not in settings], settings


@app.command()
def refine(
    run: RunFolder,
    settings: Words = None,
    photo: Photos = None,
    name: Species = None,
    config: RunConfig = None,
) -> None:
    """Refine textures and shapes with diffusion guidance. It is slow without a GPU: choose a --photo."""
    print(artic3d.refine(run, photo or (), name=name, config=config, settings=settings or ()).report)


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    format: Annotated[str, typer.Option(metavar="glb|obj|npz|csv|species")] = "glb",
    triangles: Annotated[int | None, typer.Option(metavar="N", help="At most this many triangles.")] = None,
    photo: Photos = None,
    unrefined: Annotated[bool, typer.Option("--unrefined", help="As they were before diffusion guidance.")] = False,
    height: Annotated[float | None, typer.Option(metavar="METRES", help="Of each animal at rest, to its top.")] = None,
    motion: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE|RUN", help="One more clip for each GLB, as `animate` takes it; may be repeated."
        ),
    ] = None,
) -> None:
    """Write the animals as files."""
    options: dict[str, Any] = {
        "triangles": triangles,
        "height": height,
        "motions": motion or (),
        "unrefined": unrefined,
    }
    from artic3d.runtime.progress import counted

    written = artic3d.export(run, out, format, photos=photo or (), **options)
    per_photo = all(path.suffix[1:] in ("glb", "obj", "npz") for path in written)
    print(f"{counted(len(written), 'model')} in {out}" if per_photo else "\n".join(map(str, written)))


@app.command()
def animate(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="An .mp4, .webm, .mov or .gif.")],
    settings: Words = None,
    photo: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Whose animal; repeat it for a herd. A well-fitted one by default."),
    ] = None,
    motion: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE|RUN",
            help="As its body allows: walk, trot, run, idle, graze, sit, lie, hop, peck, fly, glide, swim or"
            " walk_forward. Or turntable, tour, rest_to_pose, photo, a file of key poses, or a sequence's run."
            " By default it walks, flies or swims.",
        ),
    ] = None,
    background: Annotated[
        str, typer.Option(metavar="floor|transparent|COLOUR", help="Such as white or #20c040.")
    ] = "floor",
    tdass: Annotated[bool, typer.Option("--tdass", help="Fine-tune the frames with diffusion guidance.")] = False,
    name: Species = None,
    config: RunConfig = None,
) -> None:
    """Render animals in motion."""
    options: dict[str, Any] = {"background": background, "tdass": tdass, "name": name, "config": config}
    print(artic3d.animate(run, photo, motion, out, settings=settings or (), **options))


@app.command()
def add(
    run: RunFolder,
    photos: Annotated[
        list[str], typer.Argument(metavar="PHOTO... [key=value ...]", help="Photos, or folders of them.")
    ],
) -> None:
    """Fit new photos to the run's model."""
    paths, settings = _paths_and_settings(photos)
    print(artic3d.add(run, paths, settings=settings).report)


@app.command()
def correct(
    run: RunFolder,
    photo: Annotated[str, typer.Argument(metavar="ID")],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CORRECTION ...] [key=value ...]",
            help="facing=left|right|front|back|front-left|..., swap_legs=true|hind|front, box=X,Y,W,H, leave_out=true,"
            " or BONE=X,Y for the pixel at which that bone ends. The value auto takes one back.",
        ),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take this animal's last correction back.")] = False,
) -> None:
    """Fit one animal again as you say it is. The others stay as they are."""
    from artic3d.config import Settings
    from artic3d.data.corrections import CORRECTIONS

    changes: dict[str, Any] = {"joints": {}, "settings": []}
    for word in words or ():
        key, equals, value = word.rpartition("=")
        if not equals:
            raise artic3d.Artic3dError(f"{word!r} is no correction: write key=value, such as facing=left")
        if key.lower() in set(CORRECTIONS) - {"joints"}:
            changes[key.lower()] = value
        elif word.partition("=")[0].partition(".")[0] in Settings.__dataclass_fields__:
            changes["settings"].append(word)
        elif "," in value or value.lower() == "auto":
            changes["joints"][key] = value
        else:
            raise artic3d.Artic3dError(f"{word!r} is none of facing, swap_legs, box, leave_out and BONE=X,Y")
    print(artic3d.correct(run, photo, undo=undo, **changes).report)


@app.command("eval")
def evaluate(
    source: Annotated[Path, typer.Argument(metavar="RUN|NPZ_DIR")],
    annotations: Annotated[list[Path], typer.Option(metavar="FILE", help="Or an ensemble's YAML; may be repeated.")],
    protocol: Annotated[
        str | None,
        typer.Option(metavar="box|lassie|artic3d|pascal", help="What PCK's threshold is a share of; box by default."),
    ] = None,
    scans: Annotated[Path | None, typer.Option(metavar="DIR", help="A true mesh a photo, for 3D errors.")] = None,
    photos: Annotated[Path | None, typer.Option(metavar="DIR", help="The photos of an NPZ_DIR.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score keypoint transfer, masks and 3D shape."""
    from artic3d.report.evaluation import as_text

    scores = artic3d.evaluate(source, annotations, protocol=protocol, scans=scans, photos=photos)
    print(json.dumps(scores) if as_json else as_text(scores))


@app.command()
def transfer(
    run: RunFolder,
    source: Annotated[str, typer.Argument(help="The photo that the points are in.")],
    target: Annotated[str, typer.Argument(help="Another photo, or `all`.")],
    points: Annotated[list[str], typer.Argument(metavar="X,Y ...", help="In pixels, from the top left.")],
) -> None:
    """Carry points from one photo to another. Prints a line a photo and point."""
    try:
        clicked = [(float(x), float(y)) for x, y in (point.split(",") for point in points)]
    except ValueError as error:
        raise artic3d.Artic3dError(f"points are written as X,Y, such as 120,85, not as {' '.join(points)}") from error
    for photo, carried in artic3d.transfer(run, source, None if target == "all" else target, clicked).items():
        for x, y, hidden in carried:
            print(f"{photo}\t{x:.1f},{y:.1f}\t{'hidden' if hidden else 'visible'}")


@app.command()
def stability(run: RunFolder, photo: Photos = None) -> None:
    """See whether each animal stays standing under gravity."""
    from artic3d.evaluation.stability import FALLEN

    tilts = artic3d.stability(run, photo or ())
    for id, tilt in tilts.items():
        print(f"{id}\t{tilt:.0f} degrees\t{'upright' if tilt < FALLEN else 'fallen'}")
    print(f"{sum(tilt < FALLEN for tilt in tilts.values())} of {len(tilts)} stay upright")


class _AboveTheBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from artic3d.runtime.progress import console

        console.print(record.getMessage())


def _interrupt_again(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback from C, as it may while Numba compiles."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    gc.set_threshold(50_000)  # importing torch makes a million objects, and none of them is garbage
    keep_freed_memory()
    sys.unraisablehook = _interrupt_again
    logger = logging.getLogger("artic3d")
    logger.setLevel(logging.INFO)
    logger.handlers = [_AboveTheBars()]
    if int(os.environ.get("RANK", 0)):  # under torchrun, the first process speaks for all
        logger.setLevel(logging.ERROR)
        sys.stdout = io.StringIO()
    try:
        app()
    except artic3d.Artic3dError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
