"""Choosing where to compute."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from artic3d.runtime.errors import Artic3dError, first_line


def choose_device(name: str) -> torch.device:
    """Under torchrun, `auto` gives each process of a machine a GPU of its own."""
    if name == "auto":
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        return torch.device(f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % gpus}" if gpus else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise Artic3dError(f"setting device: {name} cannot be used here ({first_line(error)[:120]})") from error


@contextmanager
def one_thread() -> Iterator[None]:
    """For loops of small operations. Split over cores they gain little, and stall whenever one core is busy."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(cores)


def at_once(device: torch.device, bytes_each: int) -> int:
    """How many items of this size make a batch: a tenth of a GPU's memory, or 256 MB."""
    room = torch.cuda.get_device_properties(device).total_memory // 10 if device.type == "cuda" else 2**28
    return max(1, room // bytes_each)


def constant(values: Sequence[Any], like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A list, or a list of lists, beside a tensor. It is sent once, since the CPU waits for every copy to a GPU."""
    rows = tuple(tuple(row) if isinstance(row, Sequence) else row for row in values)
    return _sent(rows, like.device, dtype or like.dtype)


def indices(values: Sequence[int], like: Tensor) -> Tensor:
    return constant(values, like, torch.long)


@lru_cache(512)
def _sent(values: tuple[Any, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(values, dtype=dtype).to(device)
