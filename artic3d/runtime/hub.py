"""Loading pretrained models."""

from pathlib import Path
from typing import Any

from artic3d.runtime.errors import Artic3dError


def from_hub(kind: Any, name: str, **options: Any) -> Any:
    """From a folder or the cache if the model is there, so that only its first use touches the network."""
    path = Path(name)
    if (path.is_absolute() or name.startswith((".", "~")) or len(path.parts) > 2) and not path.is_dir():
        raise Artic3dError(f"the model's folder {name} {'is a file' if path.exists() else 'does not exist'}")
    try:
        return kind.from_pretrained(name, local_files_only=True, **options)
    except OSError, ValueError:
        return kind.from_pretrained(name, **options)
