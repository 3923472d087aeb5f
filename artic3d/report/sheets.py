"""Each stage's picture, with a file that names its tiles."""

import json
from collections.abc import Sequence

from torch import Tensor

from artic3d.model.rig import Rig
from artic3d.perception.observations import Observations
from artic3d.report import pictures
from artic3d.runtime.files import encode
from artic3d.store import layout

ACROSS = 8


def named(file: str, tiles: list[Tensor], names: Sequence[str], across: int = ACROSS) -> dict[str, bytes]:
    """The names stay text, which the report sets under the tiles."""
    grid = {"across": min(across, len(tiles)), "names": names[: len(tiles)]}
    return {file: encode(pictures.sheet(tiles, across)), layout.tile_names(file): json.dumps(grid).encode()}


def of_masks(seen: Observations) -> dict[str, bytes]:
    kinds, shown = (
        (pictures.mask, pictures.anatomy if seen.readings else pictures.clusters),
        seen.ids[: pictures.MOST_TILES],
    )
    tiles = [tile(seen, n) for n in range(len(shown)) for tile in kinds]
    return named(layout.MASKS_PICTURE, tiles, [name for id in shown for name in (id, f"{id}: parts")])


def at_rest(file: str, rig: Rig, tiles: Sequence[Tensor] = (), names: Sequence[str] = ()) -> dict[str, bytes]:
    """After any other tiles."""
    views = pictures.REST_VIEWS
    return named(file, [*tiles, *pictures.rest_tiles(rig)], [*names, *views], len(views))
