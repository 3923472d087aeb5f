"""The first step, from photos to observations; and changes to those of a finished run."""

from artic3d.config import PerceptionSettings
from artic3d.data.photos import Photo
from artic3d.perception.learned import Learned
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.report import pictures, sheets
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.observed import index_files, observation_files, photo_files, read_crops, read_observations
from artic3d.store.run import Run
from artic3d.workflows.step import step


@step("masks", read_observations)
def find_masks(draft: Draft, photos: list[Photo], settings: PerceptionSettings, learned: Learned | None = None) -> None:
    """They are seen as a species has `learned` to, if one is given."""
    seen, draft.manifest.skipped = observe(photos, settings, learned)
    put_observations(draft, seen)


@step("masks", read_crops)
def find_more_masks(draft: Draft, photos: list[Photo], settings: PerceptionSettings, earlier: Run) -> None:
    """They are seen as that run's own were, and follow those."""
    seen, skipped = observe(photos, settings, earlier.learned)
    change_observations(draft, earlier, seen)
    draft.manifest.skipped = {id: cause for id, cause in earlier.skipped.items() if id not in seen.ids} | skipped


def put_observations(draft: Draft, seen: Observations) -> None:
    draft.put(observation_files(seen) | sheets.of_masks(seen))


def change_observations(draft: Draft, run: Run, seen: Observations | None = None, without: str | None = None) -> None:
    """Each photo that is `seen` takes the place of its id's, or else follows the others."""
    before = read_crops(run.snapshot)
    crops = before | (dict(zip(seen.ids, seen.crops)) if seen else {})
    if layout.observed(run.ids[0]) not in run.manifest.files:  # before format 6
        draft.put(photo_files(read_observations(run.snapshot)))
    if without:
        del crops[without]
        draft.remove([layout.observed(without)])
    draft.put((photo_files(seen) if seen else {}) | index_files(crops, run.learned))
    shown = list(crops)[: pictures.MOST_TILES]
    if shown != list(before)[: pictures.MOST_TILES] or (seen and set(seen.ids) & set(shown)):
        draft.put(sheets.of_masks(read_observations(draft.snapshot(), shown)))
