"""report.html, which opens from disk with no network and no server."""

import base64
import math
from collections.abc import Container, Iterator
from importlib.resources import files
from urllib.parse import quote

import torch
from jinja2 import Environment, StrictUndefined
from torch import Tensor

from artic3d.draft import Draft
from artic3d.exporting.exporter import Exporter, file_stem
from artic3d.files import encode
from artic3d.progress import track
from artic3d.report import pictures
from artic3d.run import REPORT, Run

STAGES = {
    "stages/1-masks.jpg": "Masks and part clusters",
    "stages/2-skeleton.jpg": "Skeleton candidates on their photos, best first; then the chosen skeleton",
    "stages/3-shared.jpg": "The shared parts on each photo",
    "stages/4-skin.jpg": "The species' surface at rest",
    "stages/5-animals.jpg": "Each animal, textured and turned",
}


def report_files(run: Run, changed: Container[int] | None = None) -> Iterator[tuple[str, bytes | str]]:
    """The page, and the pictures and models that it shows, by their names in the run.

    With `changed`, the other animals keep the models that they have.
    """
    exporter, seen, assets = Exporter(run), run.observations, files("artic3d.report")

    def model(name: str, key: str, content: bytes) -> Iterator[tuple[str, bytes | str]]:
        yield name, content
        # A page on disk may not fetch a file, but it may load a script.
        yield f"report/{key}.js", f'receive("{key}", "{base64.b64encode(content).decode()}");\n'

    def views(of: Run, n: int, azimuths: list[float]) -> list[Tensor]:
        animal, colours = of.animals[n], of.texture(n).colours
        return [pictures.painted(animal.rig, animal.posed(), colours, azimuth) for azimuth in azimuths]

    cards, turned = [], []
    for n, (animal, record) in enumerate(zip(track(run.animals, "Models and report"), run.manifest["photos"])):
        azimuth = math.atan2(animal.camera.rotation[0, 2], animal.camera.rotation[0, 0])
        away = azimuth + math.copysign(0.8, azimuth) * (-1 if abs(azimuth) > 0.9 else 1)
        turned += views(run, n, [away])
        card = {"key": n, "animal": animal, "download": quote(animal.id), "orbit": round(-math.degrees(away))}
        cards.append(card | {"file": record["file"], "refinement": record.get("refinement")})
        if changed is not None and n not in changed:
            continue
        yield from model(f"glb/{animal.id}.glb", str(n), exporter.glb(n))
        tiles = [tile(seen, n) for tile in (pictures.photo, pictures.mask, pictures.clusters)]
        strip = pictures.sheet([*tiles, pictures.overlay(seen, n, animal), turned[-1]])
        yield f"report/{n}.jpg", encode(strip, quality=85)
        if run.is_refined(n):
            yield from model(f"glb/unrefined/{animal.id}.glb", f"{n}-unrefined", Exporter(run.unrefined).glb(n))
            around = [azimuth + k * 2 * math.pi / 5 for k in range(5)]
            yield (
                f"report/{n}-unrefined.jpg",
                encode(pictures.sheet(views(run.unrefined, n, around) + views(run, n, around), 5), quality=85),
            )
    yield "report/evaluation.js", ""  # `eval` fills it, and any change to the animals empties it
    species = f"{file_stem(run.title)}.glb"
    yield from model(species, "species", exporter.species_glb())
    yield list(STAGES)[-1], encode(pictures.sheet(turned[: pictures.MOST_TILES]))
    yield "report/model-viewer.min.js", (assets / "model-viewer.min.js").read_bytes()

    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        (assets / "report.html.j2").read_text("utf-8")
    )
    mean_iou = float(torch.tensor([animal.iou for animal in run.animals]).mean())
    yield (
        REPORT,
        template.render(
            run=run, cards=cards, first=exporter.showpiece, species=quote(species), stages=STAGES, iou=mean_iou
        ),
    )


def publish(draft: Draft, changed: Container[int] | None = None) -> Run:
    with draft.timed("models and report"):
        for name, content in report_files(draft.preview(), changed):
            draft.put(name, content)
    return draft.finish()
