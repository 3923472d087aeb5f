"""What lies where in a run folder."""

from pathlib import Path

RUN_MARKER = "run.json"
RUN_SIGNS = ("observations.safetensors", "animals.safetensors", ".unfinished")  # other tools write a run.json too


def is_run(folder: Path) -> bool:
    return any((folder / sign).exists() for sign in RUN_SIGNS)
