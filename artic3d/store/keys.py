"""A digest of any value that a step is given, by which its result is found again."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import torch

from artic3d.model.shape import Shape
from artic3d.runtime.files import code_digest, file_digest
from artic3d.store.run import Run


class FileDigests(dict[Path, str]):
    """Each file is read once."""

    def __missing__(self, path: Path) -> str:
        return self.setdefault(path, file_digest(path))


def key_of(value: Any, digests: FileDigests) -> str:
    """A path counts as its file's content. A dataclass field that is not compared, such as a device, does not count."""
    key = hashlib.sha256(code_digest().encode())
    for piece in _pieces(value, digests):
        key.update(b"%d:" % len(piece))
        key.update(piece)
    return key.hexdigest()


def _pieces(value: Any, digests: FileDigests) -> Iterator[bytes | memoryview]:
    inner: Any
    match value:
        case None | bool() | int() | float() | str():
            yield ascii(value).encode()
            return
        case bytes():
            yield value
            return
        case torch.Tensor():
            yield f"{value.dtype}{value.shape}".encode()
            yield memoryview(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
            return
        case list() | tuple() | range():
            yield b"[%d" % len(value)
            for item in value:
                yield from _pieces(item, digests)
            return
        case Path():
            inner = digests[value]
        case Mapping():
            inner = list(value.items())
        case Shape():
            inner = value.skeleton, value.subdivisions, value.state_dict()
        case Run():
            inner = value.identity()
        case _ if is_dataclass(value):
            inner = {entry.name: getattr(value, entry.name) for entry in fields(value) if entry.compare}
        case _:
            raise TypeError(f"a step cannot be given a {type(value).__name__}, of which no digest can be made")
    yield from _pieces(inner, digests)
