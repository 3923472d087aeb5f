"""Whole fits through the command line, in yardsticks, on an idle machine.

    python benchmarks/speed.py PHOTOS WORK YARDSTICK_COMMAND... [--cases default,fast,jpg,heic,png,many]

The yardstick's command prints its CPU seconds. A format enlarges the photos to 24 megapixels, with a sensor's grain;
`many` makes ten mirrored and cropped copies of each.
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
    parser.add_argument("--cases", default="default,fast,jpg,heic,png,many")
    options = parser.parse_args()
    yardstick = float(subprocess.check_output(options.yardstick))
    print(f"{cpu_name()}; a yardstick is {yardstick} CPU-s")

    def row(case):
        photos, run, target = options.photos, options.work / case, options.work / f"{case}-photos"
        if case in FORMATS or case == "many":
            photos = copies(photos, target, *((enlarged, case) if case in FORMATS else (multiplied, "jpg")))
        shutil.rmtree(run, ignore_errors=True)
        cost = measured(*COMMAND, "fit", photos, "--out", run, "--config", "fast" if case == "fast" else "default")
        return (
            case,
            *cost.values(),
            f"{cost['cpu'] / yardstick:.1f}",
            stage_seconds(run, "wall"),
            stage_seconds(run, "cpu"),
        )

    header = ["Fit", "Wall, s", "CPU, s", "GB", "Yardsticks", "Stages, wall", "Stages, CPU"]
    table(header, map(row, options.cases.split(",")))
