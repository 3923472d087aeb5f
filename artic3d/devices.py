"""Choosing where to compute."""

import torch

from artic3d.errors import Artic3dError, first_line


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise Artic3dError(f"setting device: {name} cannot be used here ({first_line(error)[:120]})") from error
