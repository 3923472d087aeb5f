"""The report's page, which opens from disk with no network and no server."""

import math
import statistics
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from torch import Tensor

from artic3d.report import cards, pictures
from artic3d.runtime.files import encode
from artic3d.store import layout
from artic3d.store.run import Run

STAGES = {
    layout.MASKS_PICTURE: "Masks and parts. Red is what may hide the animal",
    layout.SKELETON_PICTURE: "Skeleton candidates on their photos, best first; then the chosen skeleton",
    layout.SHARED_PICTURE: "The shared parts on each photo",
    layout.SKIN_PICTURE: "The species' surface at rest",
    layout.ANIMALS_PICTURE: "Each animal, textured and turned",
}


def page_files(run: Run, species_glb: bytes, turned: list[Tensor]) -> dict[str, bytes]:
    """The page, and all that it shows but for the single animals."""
    assets = files("artic3d.report")
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    page = environment.from_string((assets / "report.html.j2").read_text("utf-8")).render(
        run=run,
        layout=layout,
        key=cards.key,
        orbits=[round(-math.degrees(cards.azimuths(animal)[1])) for animal in run.animals],
        stages=STAGES,
        iou=statistics.mean(animal.iou for animal in run.animals),
    )
    return {
        layout.REPORT: page.encode(),
        layout.card_script("species"): cards.script("species", species_glb),
        layout.SCORES: b"",  # `eval` fills it, and any change to the animals empties it
        layout.VIEWER: (assets / "model-viewer.min.js").read_bytes(),
        layout.ANIMALS_PICTURE: encode(pictures.sheet(turned)),
    }
