"""One creature's measures and colours, drawn from the kinds in kinds.yaml."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from artic3d.runtime.yaml_files import read_yaml

SPREAD = 0.1  # of the logarithm of every measure
BLENDING = 0.12  # the mean share of the way towards a second kind
CROSSED, RECOLOURED = 0.12, 0.15  # the chances of a second kind's ornaments, and of its colours
COLOURS = ("coat", "marks", "belly", "points", "face", "bare", "throat")

type Traits = SimpleNamespace


@cache
def kinds() -> dict[str, dict[str, Any]]:
    """Each kind's whole table, by name. It takes what it leaves out from the kind that it is `like`."""
    tables: dict[str, dict[str, Any]] = {}
    for name, table in read_yaml(Path(__file__).with_name("kinds.yaml")).items():
        tables[name] = tables.get(table.get("like"), {}) | table
    return tables


def draw_traits(random: np.random.Generator, kind: str | None = None, typical: bool = False) -> Traits:
    """A number is blended with another kind's and varied, so that no two creatures are alike. A list is a choice.

    A `typical` one is not blended, and takes the first of every choice.
    """
    tables = kinds()
    weights = np.array([table["weight"] for table in tables.values()])
    kind = kind or str(random.choice(list(tables), p=weights / weights.sum()))
    own = tables[kind]
    relatives = [table for table in tables.values() if table["family"] == own["family"]]
    other, share = relatives[random.integers(len(relatives))], min(random.exponential(BLENDING), 0.5)
    other = own if typical else other
    crossed, recoloured = random.random() < CROSSED, random.random() < RECOLOURED
    traits: dict[str, Any] = {"kind": kind}
    for name, value in own.items():
        if isinstance(value, list):
            borrowed = recoloured if name in (*COLOURS, "pattern") else crossed and name in own["ornaments"].split()
            options = other[name] if borrowed else value
            value = options[0 if typical else random.integers(len(options))]
        elif not isinstance(value, str):
            value += share * (other[name] - value)
        traits[name] = value if isinstance(value, str | None) else value * random.lognormal(0, SPREAD)
    for name in COLOURS:
        if traits[name]:
            colour = np.array(list(bytes.fromhex(traits[name][1:]))) / 255
            traits[name] = (colour * random.lognormal(0, 0.12) * random.lognormal(0, 0.04, 3)).clip(0.01, 1)
    return SimpleNamespace(**traits)
