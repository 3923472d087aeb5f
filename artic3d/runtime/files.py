"""Writing a file so that it is either whole or not there."""

import hashlib
import io
import re
import uuid
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image, PngImagePlugin

from artic3d.runtime.errors import Artic3dError

if TYPE_CHECKING:
    from torch import Tensor

PARTIAL = ".partial-"
SIGNATURE = "Written by artic3d"  # stands in every exported file
SEAL = re.compile(rb"artic3d [0-9a-f]{10}")  # and takes its place outside a run
OF_A_RUN = b" for a run"  # follows it in a picture that must never be taken for a photo


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        return digest(path.read_bytes())
    except OSError:
        return ""


@cache
def code_digest() -> str:
    """What a result was made with. The version number stays the same between two releases."""
    paths = [path for kind in ("*.py", "*.safetensors") for path in sorted(Path(__file__).parents[1].rglob(kind))]
    return digest(b"".join(path.read_bytes() for path in paths))


def write(path: Path, content: bytes | str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
    return path


def write_export(path: Path, content: bytes) -> Path:
    """Write outside a run, in the place of an earlier export that nobody has changed, and of nothing else."""
    check_ours(path)
    return write(path, _sealed(content))


def check_ours(path: Path) -> None:
    if path.exists():
        content = path.read_bytes()
        unsealed = SEAL.sub(SIGNATURE.encode(), content, count=1)
        if unsealed == content or _sealed(unsealed) != content:
            raise Artic3dError(f"{path} was not written by artic3d, or was changed; move it, or choose another --out")


def _sealed(content: bytes) -> bytes:
    """With the file's own digest in the place of its signature, and just as long."""
    return content.replace(SIGNATURE.encode(), f"artic3d {digest(content)[:10]}".encode(), 1)


def encode_coat(colours: Tensor) -> bytes:
    """A run holds each twice, and they are a fifth of it."""
    return encode(colours, quality=90, chroma="4:2:0")


def encode(
    image: Tensor, format: str = "JPEG", quality: int = 92, as_photo: bool = False, chroma: str = "4:4:4"
) -> bytes:
    """An 8-bit (H, W, 3), (H, W, 4) or (H, W) image as a file, with no metadata but our signature."""
    comment = SIGNATURE + OF_A_RUN.decode() * (not as_photo)
    (text := PngImagePlugin.PngInfo()).add_text("comment", comment)
    options: dict[str, Any] = {"quality": quality, "subsampling": chroma, "comment": comment}
    options = options if format == "JPEG" else {"compress_level": 3, "pnginfo": text}
    Image.fromarray(image.numpy()).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()
