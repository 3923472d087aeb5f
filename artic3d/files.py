"""Writing a file so that it is either whole or not there."""

import hashlib
import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from artic3d.errors import Artic3dError

PARTIAL = ".partial-"
SIGNATURE = "Written by artic3d"  # stands in every exported file


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        return digest(path.read_bytes())
    except OSError:
        return ""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> Path:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def check_ours(path: Path) -> None:
    """An export takes the place of an earlier one, and of nothing else."""
    if path.exists() and SIGNATURE.encode() not in _signed_part(path):
        raise Artic3dError(f"{path} was not written by artic3d; move it away, or choose another --out")


def _signed_part(path: Path) -> bytes:
    """Of a GLB, only its description: a model that was saved again elsewhere may still carry our texture."""
    content = path.read_bytes()
    return content[: 20 + int.from_bytes(content[12:16], "little")] if content.startswith(b"glTF") else content


def encode(image: Tensor, format: str = "JPEG", quality: int = 92) -> bytes:
    """An 8-bit (H, W, 3) or (H, W) image as a file, with no metadata but our signature."""
    options: dict[str, Any] = (
        {"quality": quality, "subsampling": 0, "comment": SIGNATURE} if format == "JPEG" else {"compress_level": 3}
    )
    Image.fromarray(image.numpy()).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()
