"""Articulated, textured 3D animals from a folder of web photos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from artic3d.runtime.errors import Artic3dError

if TYPE_CHECKING:
    from artic3d.api import (
        add,
        animate,
        correct,
        demo,
        evaluate,
        export,
        fit,
        fit_each,
        open_run,
        refine,
        stability,
        transfer,
    )
    from artic3d.store.run import Run

__all__ = [
    "Artic3dError",
    "Run",
    "add",
    "animate",
    "correct",
    "demo",
    "evaluate",
    "export",
    "fit",
    "fit_each",
    "open_run",
    "refine",
    "stability",
    "transfer",
]


def __getattr__(name: str) -> Any:
    """torch takes seconds to import, so it waits for the first verb."""
    if name in __all__:
        return getattr(import_module("artic3d.store.run" if name == "Run" else "artic3d.api"), name)
    raise AttributeError(f"module 'artic3d' has no attribute {name!r}")
