"""Progress bars and notices, on standard error."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

log = logging.getLogger("artic3d")
console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate under a progress bar. It shows on a terminal when the `artic3d` logger is at INFO or below."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    hidden = not (console.is_terminal and log.isEnabledFor(logging.INFO))
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        yield from progress.track(items, total, description=description)
