"""Choosing where to compute."""

import os
import subprocess
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor

from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.progress import log


def choose_device(name: str) -> torch.device:
    """Under torchrun, `auto` gives each process of a machine a GPU of its own."""
    if name == "auto":
        return _best_device()
    try:
        return _tried(name)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise Artic3dError(f"setting device: {name} cannot be used here ({first_line(error)[:120]})") from error


def _tried(name: str) -> torch.device:
    """A GPU that is too old or too new for this torch still holds tensors, and fails only when a kernel runs."""
    with warnings.catch_warnings(action="ignore"):
        ones = torch.ones(8, 8, device=name)
        float((ones @ ones).sum())
    return ones.device


@cache
def _best_device() -> torch.device:
    with warnings.catch_warnings(action="ignore"):
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if gpus:
        try:
            return _tried(f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % gpus}")
        except (RuntimeError, AssertionError) as error:
            cause = f"torch {torch.__version__} cannot run on it ({first_line(error)[:120]})"
    elif not _has_gpu():
        return torch.device("cpu")
    elif torch.version.cuda is None:
        cause = f"torch {torch.__version__} is a CPU-only build"
    else:
        cause = f"its driver does not serve this torch's CUDA {torch.version.cuda}"
    log.warning("there is a GPU, but %s, so the CPU is used; pytorch.org has a build for each GPU and driver", cause)
    return torch.device("cpu")


def _has_gpu() -> bool:
    """Whether the driver lists one that the user has not hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        return subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10).stdout.startswith(b"GPU")
    except OSError, subprocess.TimeoutExpired:
        return False


def is_out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator and CUDA's libraries raise plain RuntimeErrors."""
    words = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(word in str(error) for word in words)


@contextmanager
def one_thread() -> Iterator[None]:
    """For loops of small operations. Split over cores they gain little, and stall whenever one core is busy."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(cores)


def turn_on(device: torch.device) -> AbstractContextManager[Any]:
    """Around what one of several threads sends to the device. Apple's takes commands from one at a time."""
    return _TURN if device.type == "mps" else nullcontext()


_TURN = threading.Lock()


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
