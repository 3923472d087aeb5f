"""Named tensors as safetensors. What compresses well lies inside one of its entries, as Zstandard."""

from compression import zstd
from dataclasses import fields
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from artic3d.store.snapshot import Snapshot

type Tensors = dict[str, Tensor]

PACKED = "packed"


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(f"{prefix}."): t for name, t in tensors.items() if name.startswith(f"{prefix}.")}


def arrays_of(record: Any) -> Tensors:
    return {f.name: value for f in fields(record) if isinstance(value := getattr(record, f.name), Tensor)}


def tensor_bytes(tensors: Tensors) -> bytes:
    return safetensors.torch.save({key: t.detach().cpu().contiguous().clone() for key, t in tensors.items()})


def packed(tensors: Tensors) -> Tensors:
    """`read_tensors` gives them back under their own names."""
    return {PACKED: torch.tensor(np.frombuffer(zstd.compress(tensor_bytes(tensors)), np.uint8))}


def read_tensors(snapshot: Snapshot, name: str) -> Tensors:
    tensors = safetensors.torch.load(snapshot.read(name))
    if (inner := tensors.pop(PACKED, None)) is not None:
        tensors |= safetensors.torch.load(zstd.decompress(inner.numpy().data))
    return tensors
