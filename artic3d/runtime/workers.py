"""Sharing per-photo work among threads and, under torchrun, among processes and machines.

The first process runs a verb as if it were alone. The others wait, and do their share of each map.
"""

import atexit
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from artic3d.runtime.errors import Artic3dError, caught, first_line
from artic3d.runtime.progress import track

MOST_THREADS = 8  # past this they only queue for Python's lock, each with a photo in memory
PATIENCE = timedelta(days=7)  # the others wait for as long as the first process fits

_state = threading.local()  # `busy` inside a verb; `leading` while the other processes wait for work


def shared_map[T, R](step: Callable[[T], R], items: Sequence[T], description: str, threads: bool = True) -> Iterator[R]:
    """The results in order. The step and the items must pickle. Without `threads`, one step gets all the cores."""
    if not getattr(_state, "leading", False):
        return _map(step, items, description, threads)
    count = _team()[1]
    own, *others = (_Order(step, items[rank::count], description, threads) for rank in range(count))
    for rank, order in enumerate(others, 1):
        _send(order, rank)
    shares: list[Any] = [own.carry_out(), *map(_receive, range(1, count))]
    for share in shares:
        if isinstance(share, Exception):
            raise share
    return (shares[n % count][n // count] for n in range(len(items)))


def _map[T, R](step: Callable[[T], R], items: Sequence[T], description: str, threads: bool) -> Iterator[R]:
    return threaded_map(step, items, description) if threads else map(step, track(items, description))


def threaded_map[T, R](step: Callable[[T], R], items: Sequence[T], description: str, cores: int = 0) -> Iterator[R]:
    """A thread an item keeps the cores busier than splitting each small operation, and rounds alike on any number."""
    import torch

    from artic3d.runtime.devices import one_thread

    count = min(cores or torch.get_num_threads(), MOST_THREADS)
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
    with one_thread():  # the pool has the cores, so whatever takes its results must not wait for them
        try:
            yield from track(pool.map(step, items, buffersize=4 * count), description, len(items))
        finally:
            pool.shutdown(cancel_futures=True)


def scratch_folder(shared: Path) -> TemporaryDirectory[str]:
    """One that all the processes see: a machine's own temporary folder will do only for a process that works alone."""
    if not getattr(_state, "leading", False):
        return TemporaryDirectory()
    shared.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(prefix=".artic3d-", dir=shared.resolve())


def teamwork[**P, R](verb: Callable[P, R]) -> Callable[P, R]:
    """Under torchrun, every process that calls the verb works on one call of it, and gets its result or its error."""

    @wraps(verb)
    def shared(*arguments: P.args, **options: P.kwargs) -> R:
        if int(os.environ.get("WORLD_SIZE", 1)) < 2 or getattr(_state, "busy", False):
            return verb(*arguments, **options)
        own_rank, count = _team()
        outcome: Any = None
        with _flag("busy", True):
            if own_rank == 0:
                with _flag("leading", True):
                    outcome = caught(Exception, lambda: verb(*arguments, **options))
                if not isinstance(outcome, _Lost):
                    for rank in range(1, count):
                        _send(outcome, rank)
            else:
                while isinstance(outcome := _receive(0), _Order):
                    _send(outcome.carry_out(), 0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return shared


@cache
def _team() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    from torch import distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=PATIENCE)  # work travels as pickles, on GPUs too
    atexit.register(distributed.destroy_process_group)
    return distributed.get_rank(), distributed.get_world_size()


@dataclass
class _Order:
    """One process's share of a map."""

    step: Callable[[Any], Any]
    items: Sequence[Any]
    description: str
    threads: bool

    def carry_out(self) -> list[Any] | Exception:
        with _flag("leading", False):
            return caught(Exception, lambda: list(_map(self.step, self.items, self.description, self.threads)))


class _Lost(Artic3dError):
    pass


def _send(message: Any, rank: int) -> None:
    """Use no scatter, gather or other collective: gloo frees their tensors later, on threads of its own, and aborts
    the process if Python is shutting down by then. Destroying the group does not stop those threads, because
    importing `torch._dynamo`, as diffusers does, keeps it alive.
    """
    from torch import distributed

    with _connected():
        distributed.send_object_list([message], rank)


def _receive(rank: int) -> Any:
    from torch import distributed

    inbox: list[Any] = [None]
    with _connected():
        distributed.recv_object_list(inbox, rank)
    return inbox[0]


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise _Lost(f"another process has stopped ({first_line(error)[-80:]}); the same command goes on") from error


@contextmanager
def _flag(name: str, value: bool) -> Iterator[None]:
    before = getattr(_state, name, False)
    setattr(_state, name, value)
    try:
        yield
    finally:
        setattr(_state, name, before)
