"""The one exception that users are meant to see."""

from collections.abc import Callable, Sequence
from typing import Any


class Artic3dError(Exception):
    """A problem that the user can fix. Its message is one line that names the cause."""


def caught[R, E: Exception](kind: type[E], work: Callable[..., R], arguments: Sequence[Any] = ()) -> R | E:
    """The result, or the error in its place, so that one item's failure stops no other."""
    try:
        return work(*arguments)
    except kind as error:
        return error


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit into one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
