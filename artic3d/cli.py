"""The command line: a thin layer over the API."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

import artic3d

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


@app.command()
def demo(
    settings: Words = None,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder.")] = Path("outputs/demo"),
    photos: Annotated[int, typer.Option(min=3, help="How many photos to render.")] = 16,
    config: Config = "default",
) -> None:
    """Render photos of a procedural giraffe, and fit them."""
    print(artic3d.demo(out, photos=photos, config=config, settings=settings or ()).report)


@app.command()
def fit(
    photos: Annotated[Path, typer.Argument(metavar="PHOTOS|ENSEMBLE.yaml", help="About 30 photos of one species.")],
    settings: Words = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run's folder; outputs/<name> by default.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The species.")] = None,
    boxes: Annotated[Path | None, typer.Option(metavar="FILE", help="A box for each animal, as a hint.")] = None,
    masks: Annotated[Path | None, typer.Option(metavar="DIR", help="Masks named as the photos are.")] = None,
    skeleton: Annotated[Path | None, typer.Option(metavar="FILE", help="A run's skeleton.json, edited or not.")] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="PHOTO", help="The side view to take the skeleton from.")
    ] = None,
    config: Config = "default",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a run of other photos, or one with edited files.")
    ] = False,
) -> None:
    """Reconstruct a rigged, textured animal for each photo."""
    hints = {"name": name, "boxes": boxes, "masks": masks, "skeleton": skeleton, "reference": reference}
    print(artic3d.fit(photos, out, config=config, settings=settings or (), overwrite=overwrite, **hints).report)  # type: ignore[arg-type]


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets one <id>.<format> a photo.")],
    format: Annotated[str, typer.Option(metavar="glb|obj|npz")] = "glb",
    triangles: Annotated[int | None, typer.Option(metavar="N", help="At most this many triangles.")] = None,
    photo: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this photo; may be repeated.")] = None,
) -> None:
    """Write the animals as files."""
    print(f"{len(artic3d.export(run, out, format, triangles=triangles, photos=photo or ()))} models in {out}")


@app.command()
def animate(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="An .mp4 or a .gif.")],
    settings: Words = None,
    photo: Annotated[str | None, typer.Option(metavar="ID", help="Whose animal; a well-fitted one by default.")] = None,
    motion: Annotated[
        str, typer.Option(help="walk, walk_forward, turntable, tour, rest_to_pose, photo, or a file of key poses.")
    ] = "walk",
) -> None:
    """Render one animal in motion."""
    print(artic3d.animate(run, photo, motion, out, settings=settings or ()))


class _AboveTheBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from artic3d.progress import console

        console.print(record.getMessage())


def main() -> None:
    logger = logging.getLogger("artic3d")
    logger.setLevel(logging.INFO)
    logger.handlers = [_AboveTheBars()]
    try:
        app()
    except artic3d.Artic3dError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
