"""The last step: the GLBs, and the report that shows them."""

from functools import partial

from torch import Tensor

from artic3d.exporting.exporter import Exporter
from artic3d.report import cards, page, pictures
from artic3d.runtime.workers import shared_map
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.run import Run
from artic3d.workflows.step import step


@step("report and models", Run)
def publish(draft: Draft, run: Run, changed: list[str]) -> None:
    """An animal that has not `changed` keeps the files that it has."""

    def is_due(n: int) -> bool:
        names = [name for version in _versions(run, n) for name in _names(version, n)]
        return run.ids[n] in changed or not all(name in run.manifest.files for name in names)

    rows = [(n, due) for n in range(len(run.ids)) if (due := is_due(n)) or n < pictures.MOST_TILES]
    run.observations, run.animals  # noqa: B018 - read once, before the threads start
    turned: list[Tensor] = []
    for tile, files in shared_map(partial(_of_one_animal, run), rows, "Models and report"):
        turned += [tile] * (len(turned) < pictures.MOST_TILES)
        draft.put(files)
    species = Exporter(run).species_glb()
    draft.put({layout.species_glb(run.title): species} | page.page_files(run, species, turned))


def _versions(run: Run, n: int) -> list[Run]:
    return [run, run.unrefined] if run.is_refined(n) else [run]


def _names(run: Run, n: int) -> tuple[str, str, str]:
    key = cards.key(run, n)
    return run.glb_name(n), layout.card_script(key), layout.card_picture(key)


def _of_one_animal(run: Run, row: tuple[int, bool]) -> tuple[Tensor, dict[str, bytes]]:
    """A picture of it turned; and if they are due, its files by their names in the run."""
    n, due = row
    turned = cards.turned(run, n)
    files: dict[str, bytes] = {}
    for version in _versions(run, n) if due else ():
        glb = Exporter(version).built_glb(n)
        picture = cards.picture(run, n, turned) if version is run else cards.before_and_after(run, n)
        files |= dict(zip(_names(version, n), (glb, cards.script(cards.key(version, n), glb), picture)))
    return turned, files
