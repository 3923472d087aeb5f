"""DeepLabCut's tables of keypoints: labelled or predicted, of one animal or several."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import PureWindowsPath

from artic3d.inputs.annotation import Annotation

LEVELS = "scorer", "individuals", "bodyparts", "coords"  # the rows of the header
SCENERY = "single"  # the individual that holds the points which are on no animal
LIKELY = 0.6  # the likelihood from which DeepLabCut itself draws a prediction


def read_deeplabcut(rows: list[list[str]]) -> Iterator[Annotation]:
    """The cells before the first coordinate hold the photo's path, whole or in pieces."""
    header = {row[0].lower(): row for row in takewhile(lambda row: row[0].lower() in LEVELS, rows)}
    coords = [cell.lower() for cell in header.get("coords", ())]
    if "bodyparts" not in header or "x" not in coords:
        raise ValueError("DeepLabCut's header has the rows scorer, bodyparts and coords, with x and y in the last")
    first, individuals = coords.index("x"), header.get("individuals", [""] * len(coords))
    columns = list(zip(individuals, header["bodyparts"], coords))[first:]
    xs, ys = ({(individual, part) for individual, part, which in columns if which == axis} for axis in "xy")
    if "y" in coords[:first] or xs != ys:
        raise ValueError("each of its bodyparts needs a column for x, and then one for y")
    for row in rows[len(header) :]:
        name = PureWindowsPath(*row[:first]).as_posix()
        animals: defaultdict[str, defaultdict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        for (individual, part, coordinate), cell in zip(columns, row[first:]):
            if cell and individual != SCENERY and coordinate in ("x", "y", "likelihood"):
                try:
                    animals[individual][part][coordinate] = float(cell.replace(",", "."))
                except ValueError as error:
                    raise ValueError(f"{name}: the {coordinate} of {part} is {cell!r}, not a number") from error
        for parts in animals.values():
            points = {p: (v.get("x", math.nan), v.get("y", math.nan)) for p, v in parts.items() if _is_likely(v)}
            yield Annotation(name, {part: xy for part, xy in points.items() if not math.isnan(sum(xy))})


def _is_likely(values: dict[str, float]) -> bool:
    return values.get("likelihood", 1) >= LIKELY
