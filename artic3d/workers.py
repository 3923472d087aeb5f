"""Sharing per-photo work among threads and, under torchrun, among processes and machines.

The first process runs a verb as if it were alone. The others wait, and do their share of each map.
"""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from artic3d.errors import Artic3dError, caught, first_line
from artic3d.progress import track

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8  # past this they only queue for Python's lock, each with a photo in memory
PATIENCE = timedelta(days=7)  # the others wait for as long as the first process fits

_state = threading.local()  # `busy` inside a verb; `leading` while the other processes wait for work


def shared_map(step: Callable[[T], R], items: Sequence[T], description: str, threads: bool = True) -> Iterator[R]:
    """The results in order. The step and the items must pickle. Without `threads`, one step gets all the cores."""
    if not getattr(_state, "leading", False):
        return _map(step, items, description, threads)
    from torch import distributed

    count = distributed.get_world_size()
    shares = _round([(step, items[rank::count], description, threads) for rank in range(count)])
    for share in shares:
        if isinstance(share, Exception):
            raise share
    return (shares[n % count][n // count] for n in range(len(items)))


def _map(step: Callable[[T], R], items: Sequence[T], description: str, threads: bool) -> Iterator[R]:
    return threaded_map(step, items, description) if threads else map(step, track(items, description))


def threaded_map(step: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
    """A thread an item keeps the cores busier than splitting each small operation, and rounds alike on any number."""
    import torch

    from artic3d.devices import one_thread

    count = min(torch.get_num_threads(), MOST_THREADS)
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
    with one_thread():  # the pool has the cores, so whatever takes its results must not wait for them
        try:
            ahead = deque(pool.submit(step, item) for item in items[: 4 * count])  # bounds the results that wait
            for n in track(range(len(items)), description):
                ahead.extend(pool.submit(step, item) for item in items[n + 4 * count : n + 4 * count + 1])
                yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def teamwork(verb: Callable[P, R]) -> Callable[P, R]:
    """Under torchrun, every process that calls the verb works on one call of it, and gets its result or its error."""

    @wraps(verb)
    def shared(*arguments: P.args, **options: P.kwargs) -> R:
        if int(os.environ.get("WORLD_SIZE", 1)) < 2 or getattr(_state, "busy", False):
            return verb(*arguments, **options)
        team = _team()
        outcome: Any = None
        with _flag("busy", True):
            if team.is_main_process:
                with _flag("leading", True):
                    outcome = caught(Exception, lambda: verb(*arguments, **options))
                if not isinstance(outcome, _Lost):
                    _round([[outcome]] * team.num_processes)
            else:
                while isinstance(outcome := _round(None), _Served):
                    pass
                (outcome,) = outcome
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return shared


@cache
def _team() -> Any:
    from accelerate import PartialState

    team = PartialState(cpu=True, timeout=PATIENCE)  # work travels as pickles, so gloo carries it on GPUs too
    atexit.register(team.destroy_process_group)  # or its threads may abort the process while Python shuts down
    return team


class _Served:
    """A round in which this process did its share, and the first one got the results."""


class _Lost(Artic3dError):
    pass


def _round(orders: list[Any] | None) -> Any:
    """Hand out an order a process: a map's share as a tuple, or a list that holds the verb's outcome."""
    from torch import distributed

    inbox: list[Any] = [None]
    results = orders and [None] * len(orders)
    with _connected():
        distributed.scatter_object_list(inbox, orders)
    if isinstance(inbox[0], list):
        return inbox[0]
    with _flag("leading", False):
        share = caught(Exception, lambda: list(_map(*inbox[0])))
    with _connected():
        distributed.gather_object(share, results)
    return results or _Served()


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
