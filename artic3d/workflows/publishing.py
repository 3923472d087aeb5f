"""The last step: the GLBs, and the report that shows them."""

from functools import partial

from torch import Tensor

from artic3d.exporting.exporter import Exporter
from artic3d.report import cards, page, pictures, preview, sheets, views
from artic3d.runtime.workers import shared_map
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.manifest import Manifest
from artic3d.store.run import Run
from artic3d.store.sequence import whole
from artic3d.workflows.assessing import with_quality
from artic3d.workflows.step import step


def publish(draft: Draft, run: Run, changed: list[str], species: bool = True) -> None:
    """An animal that has not `changed` keeps the files that it has, and so does the shared model without `species`."""
    run = with_quality(run)
    draft.manifest.photos = run.manifest.photos
    shown = {name for n in range(len(run.ids)) for version in _versions(run, n) for name in _names(version, n)}
    shown |= {layout.card_script("species"), layout.VIEWER, layout.SKIN_SCRIPT, layout.SCORES}
    draft.remove(name for name in run.manifest.files if name.startswith("report/") and name not in shown)
    _publish(draft, run, changed, species)


@step("report and models", Run)
def _publish(draft: Draft, run: Run, changed: list[str], species: bool) -> None:
    def due(n: int) -> set[str]:
        names = {name for version in _versions(run, n) for name in _names(version, n) if not run.manifest.sequence}
        return names if run.ids[n] in changed else names - run.manifest.files.keys()

    redraw = _tiled(run.manifest) != _tiled(draft.previous) or any(map(due, range(len(run.ids))[: pictures.MOST_TILES]))
    redraw = redraw or bool(run.manifest.sequence) or layout.ANIMALS_PICTURE not in run.manifest.files
    rows = [(n, names) for n in range(len(run.ids)) if (names := due(n)) or (redraw and n < pictures.MOST_TILES)]
    run.animals  # noqa: B018 - read once, before the threads start
    turned: list[Tensor] = []
    for tile, files in shared_map(partial(_of_one_animal, run), rows, "Models and report"):
        turned += [tile] * (len(turned) < pictures.MOST_TILES)
        draft.put(files)
    model, script = layout.species_glb(run.title), layout.card_script("species")
    if species or not {model, script} <= run.manifest.files.keys():
        glb = Exporter(whole(run)).species_glb()
        draft.put({model: glb, script: preview.script("species", glb, run.species.surface)})
    if redraw:
        draft.put(sheets.named(layout.ANIMALS_PICTURE, turned, run.ids))
    draft.put(page.page_files(whole(Run(draft.snapshot()))))


def _tiled(manifest: Manifest) -> list[str | None]:
    """What differs wherever the sheet of the first animals would."""
    names = [layout.glb(photo.id) for photo in manifest.photos[: pictures.MOST_TILES]]
    return [*names, *map(manifest.files.get, names)]


def _versions(run: Run, n: int) -> list[Run]:
    return [run, run.unrefined] if run.is_refined(n) else [run]


def _names(run: Run, n: int) -> tuple[str, ...]:
    return layout.shown_files(run.ids[n], run.is_superseded(n))


def _of_one_animal(run: Run, row: tuple[int, set[str]]) -> tuple[Tensor, dict[str, bytes]]:
    """A picture of it turned; and those of its files that are due, by their names in the run."""
    n, due = row
    turned = cards.turned(run, n)
    files: dict[str, bytes] = {}
    for version in _versions(run, n) if due else ():
        model, script, places, picture, overlay = _names(version, n)
        if model in due:
            files[model] = Exporter(version).built_glb(n)
        if script in due:
            glb = files.get(model) or run.snapshot.read(model)
            files[script] = preview.script(cards.key(version, n), glb, run.species.surface)
        if places in due:
            files[places] = views.card_views(version.animals[n])
        if picture in due:
            files[picture] = cards.picture(run, n, turned) if version is run else cards.before_and_after(run, n)
        if overlay in due:
            files[overlay] = cards.overlay(version, n)
    return turned, files
