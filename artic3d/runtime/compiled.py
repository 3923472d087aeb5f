"""How the CPU's kernels are compiled. Each is cached on disk, and has a torch twin that runs on any device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from torch import Tensor

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}
_ROUNDING = {"nsz", "arcp", "contract", "reassoc"}  # infinities and NaNs keep their meaning

exact = numba.njit(**_OPTIONS, fastmath=False)  # unsaid, it would be that of whichever kernel calls it first
serial = numba.njit(**_OPTIONS, fastmath=_ROUNDING)
inlined = numba.njit(**_OPTIONS, fastmath=_ROUNDING, forceinline=True)
parallel = numba.njit(**_OPTIONS, fastmath=_ROUNDING, parallel=True)


@exact
def own_row(rows: np.ndarray, n: int) -> np.ndarray:
    """Row n, or the one row that all share."""
    return rows[n] if len(rows) > 1 else rows[0]


@contextmanager
def threads_for(items: int) -> Iterator[None]:
    """A thread that gets no item of a parallel kernel would only spin."""
    before = numba.get_num_threads()
    numba.set_num_threads(min(items, before))
    try:
        yield
    finally:
        numba.set_num_threads(before)


def arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]
