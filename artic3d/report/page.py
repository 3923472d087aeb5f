"""report.html, which opens from disk with no network and no server."""

import base64
import math
import statistics
from collections.abc import Container
from functools import partial
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, StrictUndefined
from torch import Tensor

from artic3d.data.photos import file_stem
from artic3d.exporting.exporter import Exporter
from artic3d.model.rig import Animal
from artic3d.report import pictures
from artic3d.runtime.files import encode
from artic3d.runtime.workers import shared_map
from artic3d.store.draft import Draft
from artic3d.store.run import REPORT, Run

STAGES = {
    "stages/1-masks.jpg": "Masks and part clusters. Red is what may hide the animal",
    "stages/2-skeleton.jpg": "Skeleton candidates on their photos, best first; then the chosen skeleton",
    "stages/3-shared.jpg": "The shared parts on each photo",
    "stages/4-skin.jpg": "The species' surface at rest",
    "stages/5-animals.jpg": "Each animal, textured and turned",
}


def put_report(draft: Draft, changed: Container[int] | None = None) -> None:
    """The page, and the pictures and models that it shows. With `changed`, the other animals keep those they have."""
    run, assets = draft.preview(), files("artic3d.report")
    turned: list[Tensor] = []
    kept = [
        changed is not None and n not in changed and {f"glb/{id}.glb", f"report/{n}.js"} <= set(draft.written)
        for n, id in enumerate(run.ids)
    ]
    rows = [(n, not old) for n, old in enumerate(kept) if not old or n < pictures.MOST_TILES]
    run.observations, run.animals  # noqa: B018 - read once, before the threads start
    for tile, made in shared_map(partial(_of_one_animal, run), rows, "Models and report"):
        turned += [tile] * (len(turned) < pictures.MOST_TILES)
        for name, content in made.items():
            draft.put(name, content)
    species = f"{file_stem(run.title)}.glb"
    cards = [
        {"key": n, "animal": a, "download": quote(a.id), "orbit": round(-math.degrees(_azimuths(a)[1]))}
        | {"file": record["file"], "refinement": record.get("refinement")}
        for n, (a, record) in enumerate(zip(run.animals, run.manifest["photos"]))
    ]
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        (assets / "report.html.j2").read_text("utf-8")
    )
    iou = statistics.mean(animal.iou for animal in run.animals)
    page = template.render(run=run, cards=cards, first=run.showpiece, species=quote(species), stages=STAGES, iou=iou)
    made = _model(species, "species", Exporter(run).species_glb()) | {
        "report/evaluation.js": "",  # `eval` fills it, and any change to the animals empties it
        "report/model-viewer.min.js": (assets / "model-viewer.min.js").read_bytes(),
        list(STAGES)[-1]: encode(pictures.sheet(turned)),
        REPORT: page,
    }
    for name, content in made.items():
        draft.put(name, content)


def publish(draft: Draft, changed: Container[int]) -> Run:
    with draft.timed("report and models"):
        put_report(draft, changed)
    return draft.finish()


def _model(name: str, key: str, content: bytes) -> dict[str, bytes | str]:
    # A page on disk may not fetch a file, but it may load a script.
    return {name: content, f"report/{key}.js": f'receive("{key}", "{base64.b64encode(content).decode()}");\n'}


def _azimuths(animal: Animal) -> tuple[float, float]:
    """The photo's, and one that shows something new."""
    azimuth = math.atan2(animal.camera.rotation[0, 2], animal.camera.rotation[0, 0])
    return azimuth, azimuth + math.copysign(0.8, azimuth) * (-1 if abs(azimuth) > 0.9 else 1)


def _of_one_animal(run: Run, row: tuple[int, bool]) -> tuple[Tensor, dict[str, bytes | str]]:
    """A picture of it turned; and if it is new, its files by their names in the run."""
    n, new = row
    animal, seen = run.animals[n], run.observations
    azimuth, away = _azimuths(animal)

    def views(of: Run, azimuths: list[float]) -> list[Tensor]:
        rig, posed, colours = of.animals[n].rig, of.animals[n].posed(), of.texture(n).colours
        return [pictures.painted(rig, posed, colours, azimuth) for azimuth in azimuths]

    (turned,) = views(run, [away])
    if not new:
        return turned, {}
    tiles = [tile(seen, n) for tile in (pictures.photo, pictures.mask, pictures.clusters)]
    made = _model(f"glb/{animal.id}.glb", str(n), Exporter(run).glb(n))
    made[f"report/{n}.jpg"] = encode(pictures.sheet([*tiles, pictures.overlay(seen, n, animal), turned]), quality=85)
    if run.is_refined(n):
        made |= _model(f"glb/unrefined/{animal.id}.glb", f"{n}-unrefined", Exporter(run.unrefined).glb(n))
        around = [azimuth + k * 2 * math.pi / 5 for k in range(5)]
        both = pictures.sheet(views(run.unrefined, around) + views(run, around), 5)
        made[f"report/{n}-unrefined.jpg"] = encode(both, quality=85)
    return turned, made
