"""Repeating a step of many small operations on a GPU, where launching them takes longer than running them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor


@contextmanager
def replayed(step: Callable[[], Tensor], device: torch.device) -> Iterator[Callable[[], Tensor]]:
    """On CUDA, the step's kernels are recorded at its first call here, and then launched as one graph.

    So it must have run once inside this block, must never wait for the device, and sees only changes made in place.
    """
    if device.type != "cuda":
        yield step
        return
    (stream, pool), graph = _recorder(device), torch.cuda.CUDAGraph()
    results: list[Tensor] = []

    def replay() -> Tensor:
        if not results:
            graph.capture_begin(pool.id, capture_error_mode="thread_local")
            try:
                results.append(step())
            finally:
                graph.capture_end()
        graph.replay()
        return results[0].clone()

    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.device(device), torch.cuda.stream(stream):
        yield replay
    stream.synchronize()


@cache
def _recorder(device: torch.device) -> tuple[torch.cuda.Stream, Any]:
    """The default stream cannot record. All graphs share one pool of memory, since only one runs at a time."""
    with torch.cuda.device(device):
        return torch.cuda.Stream(), torch.cuda.MemPool()
