"""The quality of the animals in a run of format 4 or older, which has none stored."""

from dataclasses import replace

import torch
from msgspec import structs

from artic3d.config import load_settings
from artic3d.store.run import Run


def with_quality(run: Run) -> Run:
    """The same run. Nothing is written."""
    if not (rows := [n for n, record in enumerate(run.manifest.photos) if record.quality is None]):
        return run
    from artic3d.fitting.review import reviewed  # slow to import, and a newer run does without
    from artic3d.fitting.targets import Evidence
    from artic3d.quality.assess import assessed
    from artic3d.quality.signs import signs_of

    fit, photos = run.fit(), list(run.manifest.photos)
    evidence = reviewed(Evidence(run.observations, torch.device("cpu")), fit)
    animals = assessed(run.animals, signs_of(fit, evidence, load_settings().fit.phases.trial), evidence)
    for n in rows:
        photos[n] = structs.replace(
            photos[n], faults=animals[n].faults, quality=animals[n].quality, doubts=animals[n].doubts
        )
    return Run(replace(run.snapshot, manifest=structs.replace(run.manifest, photos=photos)))
