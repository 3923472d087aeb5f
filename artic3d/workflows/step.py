"""A step of a workflow: work whose result is stored, and found again by what the step was given."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate

from artic3d.runtime.machine import release_freed_memory
from artic3d.store.draft import Draft
from artic3d.store.snapshot import Snapshot


def step[**P, R](
    title: str, result: Callable[[Snapshot], R]
) -> Callable[[Callable[Concatenate[Draft, P], None]], Callable[Concatenate[Draft, P], R]]:
    """The function only writes to the draft, and depends on its other arguments alone. `result` reads back from it."""

    def decorate(work: Callable[Concatenate[Draft, P], None]) -> Callable[Concatenate[Draft, P], R]:
        @wraps(work)
        def run(draft: Draft, /, *arguments: P.args, **options: P.kwargs) -> R:
            draft.step(title, (arguments, options), lambda: work(draft, *arguments, **options))
            release_freed_memory()
            return result(draft.snapshot())

        return run

    return decorate
