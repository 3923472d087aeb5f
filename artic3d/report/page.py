"""report.html, which opens from disk with no network and no server."""

import base64
import math
from collections.abc import Iterator
from importlib.resources import files
from urllib.parse import quote

import torch
from jinja2 import Environment, StrictUndefined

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


def report_files(run: Run) -> Iterator[tuple[str, bytes | str]]:
    """The page, and the pictures and models that it shows, by their names in the run."""
    exporter, seen, assets = Exporter(run), run.observations, files("artic3d.report")

    def model(name: str, key: str, content: bytes) -> Iterator[tuple[str, bytes | str]]:
        yield name, content
        # A page on disk may not fetch a file, but it may load a script.
        yield f"report/{key}.js", f'receive("{key}", "{base64.b64encode(content).decode()}");\n'

    cards, turned = [], []
    for n, animal in enumerate(track(run.animals, "Models and report")):
        yield from model(f"glb/{animal.id}.glb", str(n), exporter.glb(n))
        azimuth = math.atan2(animal.camera.rotation[0, 2], animal.camera.rotation[0, 0])
        away = azimuth - math.copysign(0.8, azimuth) if abs(azimuth) > 0.9 else azimuth + math.copysign(0.8, azimuth)
        turned.append(pictures.painted(animal.rig, animal.posed(), run.texture(n).colours, away))
        tiles = [tile(seen, n) for tile in (pictures.photo, pictures.mask, pictures.clusters)]
        yield (
            f"report/{n}.jpg",
            encode(pictures.sheet([*tiles, pictures.overlay(seen, n, animal), turned[-1]]), quality=85),
        )
        download = f"glb/{quote(animal.id)}.glb"
        cards.append(
            {
                "key": n,
                "file": run.manifest["photos"][n]["file"],
                "animal": animal,
                "download": download,
                "orbit": round(-math.degrees(away)),
            }
        )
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
