"""Whole fits through the command line, in yardsticks, on an idle machine.

    python benchmarks/speed.py PHOTOS WORK YARDSTICK_COMMAND... [--cases default,fast,...] [--video FRAMES]

The yardstick's command prints its CPU seconds. A format enlarges the photos to 24 megapixels, with a sensor's grain;
`many` makes ten mirrored and cropped copies of each, and `few` takes six. `one` fits the last photo with the species of
`few`, and `correct` turns an animal of `default` round.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

from common import COMMAND, cpu_name, measured, stage_seconds, table
from PIL import Image, ImageChops, ImageOps
from pillow_heif import register_heif_opener

register_heif_opener()
FORMATS = {
    "jpg": {"quality": 92},
    "heic": {"quality": 50, "enc_params": {"preset": "ultrafast"}},
    "png": {"compress_level": 1},
}


def enlarged(image):
    scale = (24e6 / (image.width * image.height)) ** 0.5
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    yield ImageChops.add(image, Image.effect_noise(image.size, 2).convert("RGB"), offset=-128)


def multiplied(image):
    for n in range(10):
        cropped = ImageOps.crop(image, round(0.004 * (n // 2) * min(image.size)) + n // 2)
        yield ImageOps.mirror(cropped) if n % 2 else cropped


def copies(source, target, change, format):
    if not target.exists():
        target.mkdir(parents=True)
        for path in sorted(source.iterdir()):
            for n, image in enumerate(change(Image.open(path).convert("RGB"))):
                image.save(target / f"{path.stem}-{n}.{format}", **FORMATS[format])
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("yardstick", nargs="+")
    parser.add_argument("--cases", default="default,fast,few,one,correct,jpg,heic,png,many")
    parser.add_argument("--video", type=Path)
    options = parser.parse_args()
    yardstick = float(subprocess.check_output(options.yardstick))
    print(f"{cpu_name()}; a yardstick is {yardstick} CPU-s")

    def command(case, run):
        photos, target = options.photos, options.work / f"{case}-photos"
        if case == "correct":
            shutil.copytree(options.work / "default", run)
            return "correct", run, min(photos.iterdir()).name, "facing=back"
        if case == "one":
            measured(*COMMAND, "export", options.work / "few", "--format", "species", "--out", target)
            return "fit", max(photos.iterdir()), "--species", next(target.iterdir()), "--out", run
        if case == "video":
            return "fit", options.video, "--sequence", "--out", run
        if case == "few":
            later = [path.name for path in sorted(photos.iterdir())[6:]]
            photos = shutil.copytree(photos, target, ignore=lambda *_: later, dirs_exist_ok=True)
        elif case in FORMATS or case == "many":
            photos = copies(photos, target, *((enlarged, case) if case in FORMATS else (multiplied, "jpg")))
        return "fit", photos, "--out", run, "--config", "fast" if case == "fast" else "default"

    def row(case):
        shutil.rmtree(run := options.work / case, ignore_errors=True)
        cost = measured(*COMMAND, *command(case, run))
        megabytes = round(sum(path.stat().st_size for path in run.rglob("*") if path.is_file()) / 1e6)
        stages = [stage_seconds(run, clock) if case != "correct" else "" for clock in ("wall", "cpu")]
        return case, *cost.values(), f"{cost['cpu'] / yardstick:.2f}", megabytes, *stages

    header = ["Job", "Wall, s", "CPU, s", "GB", "Yardsticks", "On disk, MB", "Stages, wall", "Stages, CPU"]
    table(header, map(row, options.cases.split(",") + ["video"] * bool(options.video)))
