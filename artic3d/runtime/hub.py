"""Finding a pretrained model's files: in a folder, in the cache, or on the hub."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.progress import console, log

type Part = Sequence[Sequence[str]]  # sets of files of which any one will do, best first. An empty set always does

BUILT_IN_KERNELS: dict[str, Any] = {"use_kernels": False}  # or transformers may download code from the hub, and run it
LONGEST_WAIT = 86_400  # seconds. Behind slow proxies the hub's timeout is set to decades, which overflows its client


def fetch(name: str, parts: Sequence[Part]) -> Path:
    """A folder that holds these parts of the model. Only a model's first use touches the network.

    A loader that is pointed at the hub's cache may take a missing file for an empty one, so none is.
    """
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if path.is_absolute() or name.startswith(".") or len(path.parts) > 2:
        raise Artic3dError(f"the model's folder {name} {'is a file' if path.exists() else 'does not exist'}")
    return _cached(name, parts) or _downloaded(name, parts)


def check_whole(folder: Path, parts: Sequence[Part]) -> None:
    if (part := _lacking(folder, parts)) is not None:
        raise FileNotFoundError(f"it has no {' and '.join(part[0])}")


def cannot_load(what: str, name: str, parts: Sequence[Part], key: str, error: Exception) -> str:
    """The advice fetches these parts; or with none, the whole repository."""
    words = ["ID" if Path(name).is_dir() else name, *(file for part in parts for file in part[0])]
    advice = f"`hf download {' '.join(words)} --local-dir FOLDER`"
    return f"{what} {name} cannot be loaded ({first_line(error)[:140]}); get it with {advice} and pass {key}=FOLDER"


def stamp(name: str | None) -> list[Any]:
    """What changes when the model does: a hub's id; or a folder's files, with their sizes and times."""
    files = sorted(file for file in Path(name).expanduser().rglob("*") if file.is_file()) if name else []
    return [name, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]


def _lacking(folder: Path, parts: Sequence[Part]) -> Part | None:
    return next((p for p in parts if not any(all((folder / file).is_file() for file in files) for files in p)), None)


def _cached(name: str, parts: Sequence[Part]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    file = parts[0][0][0]
    if not isinstance(found := try_to_load_from_cache(name, file), str):
        return None
    folder = Path(found).parents[file.count("/")]
    return folder if _lacking(folder, parts) is None else None


def _downloaded(name: str, parts: Sequence[Part]) -> Path:
    """Optional files come first, so that a download that was cut off never looks whole."""
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from tqdm import tqdm

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)

    def on_the_hub(part: Part) -> list[Any]:
        for files in part:
            try:
                return [hf_hub_download(name, file, dry_run=True) for file in files]
            except RemoteEntryNotFoundError:
                continue
        raise FileNotFoundError(f"it has no {' and '.join(part[0])}")

    files = [file for part in sorted(parts, key=all) for file in on_the_hub(part)]
    size = sum(file.file_size for file in files if not file.is_cached)
    log.warning("downloading %s, once: %s", name, tqdm.format_sizeof(size, "B"))
    bar: Any = partial(tqdm, disable=not (console.is_terminal and log.isEnabledFor(logging.INFO)), leave=False)
    paths = [hf_hub_download(name, file.filename, tqdm_class=bar) for file in files]
    return Path(paths[0]).parents[files[0].filename.count("/")]
