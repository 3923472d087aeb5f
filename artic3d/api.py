"""The verbs. The command line is a thin layer over these. Each imports what it needs, as that takes seconds."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from artic3d.config import Settings, load_settings
from artic3d.data.corrections import Correction
from artic3d.data.photos import file_stem
from artic3d.inputs.ensemble import as_paths, describe, load_ensemble, title_of
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.progress import Listener, log, reporting_to
from artic3d.runtime.workers import scratch_folder, shared_map, teamwork
from artic3d.store.layout import is_claimed

if TYPE_CHECKING:
    from torch import Tensor

    from artic3d.evaluation.transfer import Carried
    from artic3d.fitting.losses.term import State
    from artic3d.store.run import Run

type Place = str | Path

LEAST_HEIGHT, MOST_HEIGHT = 0.0001, 1000


def open_run(run: Run | Place) -> Run:
    from artic3d.store.run import Run
    from artic3d.store.sequence import whole
    from artic3d.store.transaction import finish_interrupted

    if isinstance(run, Run):
        return run
    finish_interrupted(Path(run))
    return whole(Run(run))


@teamwork
def fit(
    photos: Place,
    out: Place | None = None,
    *,
    name: str | None = None,
    boxes: Place | Sequence[Place] | None = None,
    masks: Place | None = None,
    keypoints: Place | Sequence[Place] | None = None,
    skeleton: Place | None = None,
    reference: Place | None = None,
    body_plan: str | None = None,
    species: Place | None = None,
    individual: bool = False,
    sequence: bool = False,
    config: Place = "default",
    settings: Sequence[str] = (),
    overwrite: bool = False,
    losses: Mapping[str, Callable[[State], Tensor]] = {},
    progress: Listener | None = None,
) -> Run:
    """Reconstruct an animal for a photo, each photo of a folder or of an ensemble's YAML, or each frame of a video.

    `settings` are `key=value` words. Each of the `losses` is added to the fit's own. `progress` is told what is being
    done, how many parts of it are, and of how many.
    """
    resolved, source = load_settings(config, settings), Path(photos)
    folder = Path(out or Path("outputs", file_stem(name or title_of(source, describe(source)))))
    hints = {"boxes": boxes, "masks": masks, "keypoints": keypoints, "skeleton": skeleton, "reference": reference}
    kinds = {"body_plan": body_plan, "species": species, "individual": individual or None, "sequence": sequence or None}
    with scratch_folder(folder.parent) as scratch, reporting_to(progress):
        ensemble = load_ensemble(source, folder, Path(scratch), resolved.sequence.fps, name=name, **hints, **kinds)
        from artic3d.fitting.losses import own_losses
        from artic3d.store.species import read_species
        from artic3d.workflows.fit import fit_ensemble

        if learned := read_species(ensemble.species_file) if ensemble.species_file else None:
            stored = load_settings(config, (), learned.settings)
            resolved = _unchanged(stored, load_settings(config, settings, learned.settings), learned.settings)
        resolved.individual |= ensemble.individual
        if learned and len(ensemble.given) == 1 and not (ensemble.name or resolved.individual):
            ensemble = replace(ensemble, title=learned.name)  # or the species' GLB would have the name of the photo's
        extra = own_losses(losses, resolved.fit.weights)
        return _with_verdict(fit_ensemble(ensemble, resolved, folder, overwrite, learned, extra))


def _with_verdict(run: Run, ids: Sequence[str] = ()) -> Run:
    """Logs what may be wrong with the run, and then how each of these animals came out."""
    log.log(logging.WARNING if run.verdict.doubtful else logging.INFO, "%s", run.verdict)
    for animal in (animal for animal in run.animals if animal.id in ids):
        log.log(logging.WARNING if animal.faults else logging.INFO, "%s", animal.summary())
    return run


@teamwork
def fit_each(ensembles: Sequence[Place], out: Place = "outputs", **options: Any) -> list[Run]:
    """Fit several ensembles, each into `out/<its name>`, with the options of `fit`. One that fails stops no other."""
    folders = [Path(out, file_stem(title_of(Path(source), describe(Path(source))))) for source in ensembles]
    for n, folder in enumerate(folders):
        if str(folder).casefold() in (earlier := [str(other).casefold() for other in folders[:n]]):
            first = ensembles[earlier.index(str(folder).casefold())]
            raise Artic3dError(f"{first} and {ensembles[n]} would both be fitted into {folder}; give one another name")
    step = partial(caught, Artic3dError, partial(fit, **options))
    runs = list(shared_map(step, list(zip(ensembles, folders)), "Ensembles", threads=False))
    if failures := [f"{source}: {run}" for source, run in zip(ensembles, runs) if isinstance(run, Artic3dError)]:
        raise Artic3dError("; ".join(failures))
    return [run for run in runs if not isinstance(run, Artic3dError)]


@teamwork
def demo(
    out: Place = "outputs/demo",
    *,
    animal: str = "giraffe",
    photos: int = 16,
    config: Place = "default",
    settings: Sequence[str] = (),
    overwrite: bool = False,
) -> Run:
    """Render photos of a giraffe, bird, fish or insect into `out/ensemble`, beside their truth, and fit them."""
    from artic3d.workflows.demo import write_ensemble

    load_settings(config, settings)  # a wrong setting is refused before anything is written
    ensemble = write_ensemble(Path(out), animal.strip().lower(), photos, overwrite)
    return fit(
        ensemble,
        out,
        config=config,
        settings=[*settings, "guidance.enhance=never", "guidance.refine=never"],
        overwrite=overwrite,
    )


@teamwork
def refine(
    run: Run | Place,
    photos: Sequence[str] = (),
    *,
    name: str | None = None,
    config: Place | None = None,
    settings: Sequence[str] = (),
) -> Run:
    """Refine the texture and shape of these photos' animals, or of all, with diffusion guidance from novel views."""
    from artic3d.workflows.refine import refine_run

    run = _of_photos(run, "refine")
    chosen = list(dict.fromkeys(run.ids[run.index(photo)] for photo in photos or run.ids))
    return refine_run(
        run.folder, chosen, name or run.manifest.name, _seeing_as(run, _settings_for(run, config, settings))
    )


def _settings_for(run: Run, config: Place | None, words: Sequence[str]) -> Settings:
    """The run's own, unless a preset or a file is named. Its device may have been another machine's."""
    return load_settings(config or "default", words, {} if config else run.manifest.settings | {"device": "auto"})


def _seeing_as(run: Run, settings: Settings) -> Settings:
    """With the run's own features, whatever preset was named. Only the place of their model may be another."""
    own = _settings_for(run, None, ()).features
    elsewhere = Path(settings.features.model).expanduser().is_dir()
    return replace(settings, features=replace(own, model=settings.features.model if elsewhere else own.model))


@teamwork
def export(
    run: Run | Place,
    out: Place,
    format: str = "glb",
    *,
    triangles: int | None = None,
    photos: Sequence[str] = (),
    unrefined: bool = False,
    height: float | None = None,
    motions: Place | Sequence[Place] = (),
) -> list[Path]:
    """Write one `<id>.<format>` for each photo, or for the given ones. With GLB, `species/` gets the shared model.

    CSV is two tables of them all, and `species` one file for `fit`. A sequence's GLB is one file too, with a video.
    `height` is each animal's at rest, in metres. `motions` are more clips for a GLB, as `animate` takes them.
    """
    from artic3d.exporting.exporter import FORMATS, Exporter
    from artic3d.workflows.assessing import with_quality

    if (format := format.lower()) not in (formats := (*FORMATS, "csv", "species")):
        raise Artic3dError(f"the format is one of {', '.join(formats)}, not {format}")
    if height is not None and not LEAST_HEIGHT <= height <= MOST_HEIGHT:
        raise Artic3dError(f"--height is in metres, from {LEAST_HEIGHT} to {MOST_HEIGHT}; not {height}")
    if height and format == "species":
        raise Artic3dError("a species file has no size; give --height when you export the animals that it is fitted to")
    if (more := tuple(map(str, [motions] if isinstance(motions, str | Path) else motions))) and format != "glb":
        raise Artic3dError(f"only a GLB holds motions, and {format} does not")
    run = with_quality(open_run(run)) if format == "csv" else open_run(run)
    run = run.unrefined if unrefined else run
    chosen = [run.index(photo) for photo in photos or run.ids]
    return Exporter(run, triangles, height, more).write(format, Path(out), chosen)


def animate(
    run: Run | Place,
    photo: str | Sequence[str] | None,
    motion: Place | None,
    out: Place,
    *,
    background: str = "floor",
    tdass: bool = False,
    name: str | None = None,
    config: Place | None = None,
    settings: Sequence[str] = (),
) -> Path:
    """Render a built-in motion, a file of key poses or a sequence's motion, as MP4, WebM, MOV or GIF.

    Several photos' animals share the scene. With no photo a well-fitted one is taken, and with no motion it walks,
    flies or swims. The background is `floor`, `transparent` or a colour.
    """
    from artic3d.workflows.animate import Scene, animate_animals

    run = open_run(run)
    rows = [run.index(id) for id in ([photo] if isinstance(photo, str) else photo or ())] or [run.showpiece]
    scene = Scene(
        rows, None if motion is None else str(motion), background.strip().lower(), tdass, name or run.manifest.name
    )
    animate_animals(run, scene, Path(out), _settings_for(run, config, settings))
    return Path(out)


@teamwork
def add(run: Run | Place, photos: Place | Sequence[Place], *, settings: Sequence[str] = ()) -> Run:
    """Fit more photos, or folders of them, to the run's model. Its earlier animals stay as they are."""
    from artic3d.workflows.add import add_photos

    run = _of_photos(run, "add")
    more = add_photos(run.folder, as_paths(photos), _treating_alike(run, settings))
    return _with_verdict(more, [id for id in more.ids if id not in run.ids])


def _treating_alike(run: Run, words: Sequence[str]) -> Settings:
    sections = "individual", "features", "masks", "skeleton", "surface", "texture"
    return _unchanged(_settings_for(run, None, ()), _settings_for(run, None, words), sections)


def _unchanged(stored: Settings, resolved: Settings, sections: Iterable[str]) -> Settings:
    stored.features.model = resolved.features.model  # a folder's path is not stored
    for section in sections:
        if getattr(stored, section) != getattr(resolved, section):
            raise Artic3dError(f"the {section} settings cannot change: a photo is treated as the model's own were")
    return resolved


def _of_photos(run: Run | Place, verb: str) -> Run:
    if (run := open_run(run)).manifest.sequence:
        advice = "; put its frames' corrections into an ensemble's YAML, and fit again" * (verb == "correct")
        raise Artic3dError(f"{run.folder} is a sequence, which `{verb}` does not take{advice}")
    return run


@teamwork
def correct(
    run: Run | Place,
    photo: str,
    *,
    facing: str | None = None,
    swap_legs: bool | str | Sequence[str] | None = None,
    box: Sequence[float] | str | None = None,
    leave_out: bool | str | None = None,
    joints: Mapping[str, Sequence[float] | str] | None = None,
    undo: bool = False,
    settings: Sequence[str] = (),
) -> Run:
    """Fit one photo's animal again as you say it is, or `undo` its last correction. The others stay as they are.

    A box is x, y, width and height. `joints` gives the pixel at which each named bone ends.
    """
    given = {"facing": facing, "swap_legs": swap_legs, "box": box, "leave_out": leave_out, "joints": joints or None}
    changes = {key: value for key, value in given.items() if value is not None}
    if bool(changes) == undo:
        raise Artic3dError("give either a correction (facing, swap_legs, box, leave_out, a bone's end) or undo")
    Correction().changed(changes)  # a wrong value is refused before the slow imports
    from artic3d.workflows.correct import correct_animal, undo_correction

    run = _of_photos(run, "correct")
    id, resolved = run.id_of(photo), _treating_alike(run, settings)
    before = next((record.quality for record in run.records if record.id == id), None)
    run = undo_correction(run.folder, id, resolved) if undo else correct_animal(run.folder, id, changes, resolved)
    log.info("%s", run.animals[run.index(id)].summary() if id in run.ids else f"{id} has no animal now")
    if before is not None and not undo:
        log.info("Its quality was %.2f; --undo takes the last correction back.", before)
    return run


def evaluate(
    source: Run | Place,
    annotations: Place | Sequence[Place],
    *,
    protocol: str | None = None,
    scans: Place | None = None,
    photos: Place | None = None,
) -> dict[str, Any]:
    """Score a run, or a folder of another method's npz meshes. `annotations` may be an ensemble's YAML."""
    from artic3d.workflows.evaluate import evaluate_source

    is_run = not isinstance(source, str | Path) or is_claimed(Path(source))
    scored = open_run(source) if is_run else Path(cast(Place, source))
    places = (Path(place) if place else None for place in (scans, photos))
    return evaluate_source(scored, as_paths(annotations), protocol, *places)


def transfer(
    run: Run | Place, source: str, target: str | None, points: Sequence[Sequence[float]]
) -> dict[str, list[Carried]]:
    """Carry (x, y) pixels of one photo over the surface to another, or with no target to all the others."""
    from artic3d.evaluation.transfer import carry

    run = open_run(run)
    n = run.index(source)
    others = [run.animals[run.index(target)]] if target else run.animals[:n] + run.animals[n + 1 :]
    return carry(points, run.animals[n], others)


@teamwork
def stability(run: Run | Place, photos: Sequence[str] = ()) -> dict[str, float]:
    """Set each animal down in Bullet, and return by how many degrees it has tipped after three seconds."""
    from artic3d.evaluation.stability import tilt_after_drop

    run = open_run(run)
    animals = [run.animals[run.index(photo)] for photo in photos or run.ids]
    tilts = shared_map(tilt_after_drop, animals, "Dropping", threads=False)
    return {animal.id: tilt for tilt, animal in zip(tilts, animals)}
