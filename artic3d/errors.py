"""The one exception that users are meant to see."""


class Artic3dError(Exception):
    """A problem that the user can fix. Its message is one line that names the cause."""


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit into one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
