"""Loading pretrained models."""

from typing import Any


def from_hub(kind: Any, name: str, **options: Any) -> Any:
    """From a folder or the cache if the model is there, so that only its first use touches the network."""
    try:
        return kind.from_pretrained(name, local_files_only=True, **options)
    except (OSError, ValueError):
        return kind.from_pretrained(name, **options)
