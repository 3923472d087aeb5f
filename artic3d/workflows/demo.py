"""`demo`: an ensemble that is rendered into its own run's folder."""

from pathlib import Path

from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import file_digest
from artic3d.store.damage import Changes
from artic3d.store.draft import Draft
from artic3d.store.layout import DEMO_ENSEMBLE
from artic3d.store.replacing import check_replaceable
from artic3d.synthetic.ensemble import ANIMALS, photo_path, write_demo


def write_ensemble(out: Path, animal: str, photos: int, overwrite: bool) -> Path:
    """Returns its YAML. A run that the fit would refuse to replace is refused before anything is written."""
    if animal not in ANIMALS:
        raise Artic3dError(f"the demo's animal must be one of {', '.join(ANIMALS)}, not {animal!r}")
    with Draft.of(out, repair=True) as draft:
        if not overwrite:
            staying = {file_digest(photo_path(out / DEMO_ENSEMBLE, n)) for n in range(photos)}
            staying = staying if draft.previous.name == animal else set()
            check_replaceable(out, draft.previous, Changes.of(out, draft.previous).edited, staying, None, False)
        return write_demo(out / DEMO_ENSEMBLE, photos, 0, animal)
