"""Apple's GPU, which `auto` takes only where it has just been seen to work."""

from dataclasses import replace
from functools import cache

import torch

from artic3d.config import Settings
from artic3d.fitting.trial import disagreement
from artic3d.runtime.progress import log

APPLE = "mps"


def with_device(settings: Settings) -> Settings:
    return replace(settings, device=APPLE) if settings.device == "auto" and _apples_gpu_agrees() else settings


@cache
def _apples_gpu_agrees() -> bool:
    if not torch.backends.mps.is_available():
        return False
    if cause := disagreement(torch.device(APPLE)):
        log.info("Apple's GPU is not used, as %s", cause)
    return not cause
