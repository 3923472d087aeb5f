"""Progress bars and notices, on standard error."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger("artic3d")
console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


type Listener = Callable[[str, int, int | None], None]  # what is being done, how much of it is, and of how much

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def reporting_to(listener: Listener | None) -> AbstractContextManager[object]:
    return _listener.set(listener)


def report(description: str, done: int, total: int | None) -> None:
    if listener := _listener.get():
        listener(description, done, total)


def listed(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate under a progress bar. It shows on a terminal when the `artic3d` logger is at INFO or below."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    hidden = not (console.is_terminal and log.isEnabledFor(logging.INFO))
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        total = len(items) if isinstance(items, Sized) else total
        for done, item in enumerate(progress.track(items, total, description=description), 1):
            yield item
            report(description, done, total)
