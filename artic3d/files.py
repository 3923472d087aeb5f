"""Writing a file so that it is either whole or not there."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> Path:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def encode(image: Tensor, format: str = "JPEG", quality: int = 92) -> bytes:
    """An 8-bit (H, W, 3) or (H, W) image as a file, with no metadata."""
    options: dict[str, Any] = {"quality": quality, "subsampling": 0} if format == "JPEG" else {"compress_level": 3}
    Image.fromarray(image.numpy()).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()
