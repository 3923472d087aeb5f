"""`refine`: diffusion guidance on a finished run's animals."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from torch import Tensor

from artic3d.config import NovelViewSettings, PerceptionSettings, Settings
from artic3d.guidance.acceptance import Examiner, Scores
from artic3d.guidance.prior import Prior
from artic3d.guidance.refine import refine_animal, refinement_passes
from artic3d.guidance.views import OwnView
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.files import encode_coat
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.manifest import RefinementRecord
from artic3d.store.run import Run
from artic3d.store.tensors import tensor_bytes
from artic3d.workflows.guidance import REFINEMENT, Guide, cause_of
from artic3d.workflows.publishing import publish
from artic3d.workflows.step import step


def refine_run(folder: Path, ids: list[str], name: str | None, settings: Settings) -> Run:
    guide = Guide.of(name, settings)
    guide.prior  # noqa: B018 - a wrong model is refused before anything is written
    with Draft.of(folder) as draft:
        draft.inherit(ids)
        draft.manifest.name, draft.manifest.request = name, None
        return refine_into(draft, ids, guide, settings)


def refine_into(draft: Draft, ids: list[str], guide: Guide, settings: Settings) -> Run:
    before = Run(draft.snapshot())
    run = refine_animals(draft, before, ids, guide, settings.guidance.novel_view, settings.perception)
    publish(draft, run, [id for id in ids if run.is_refined(run.index(id))])
    return draft.finish()


@step(REFINEMENT, Run)
def refine_animals(
    draft: Draft, run: Run, ids: list[str], guide: Guide, options: NovelViewSettings, perception: PerceptionSettings
) -> None:
    """Each starts from the unrefined animal. One that is rejected, or fails, leaves whatever was there."""
    chosen, stored = [run.index(id) for id in ids], asdict(options)

    def reject(n: int, record: RefinementRecord) -> None:
        if not run.is_refined(n):
            draft.manifest.photos[n].refinement = record

    if objection := guide.objection(run.observations):
        log.warning("nothing is refined: %s", objection)
        for n in chosen:
            reject(n, RefinementRecord(False, stored, objection))
        return
    examiner = Examiner(run.unrefined.animals, run.observations, perception)
    guide.prior.announce(f"Refining {len(ids)} of {len(run.ids)}", refinement_passes(len(ids), options))
    work = partial(_refined, run.unrefined, guide.prior, guide.name, options, examiner)
    failures = []
    for outcome, n in zip(shared_map(partial(_or_cause, work), chosen, "Refining", threads=False), chosen):
        id = run.ids[n]
        if isinstance(outcome, str):
            failures.append(outcome)
            log.warning("the refinement of %s failed: %s", id, outcome)
            reject(n, RefinementRecord(False, stored, f"it failed ({outcome})"))
            continue
        vertices, colours, before, after = outcome
        objection = after.objection(before)
        scores = {name: (value, getattr(after, name)) for name, value in asdict(before).items()}
        record = RefinementRecord(not objection, stored, objection or "", **scores)
        if objection:
            log.warning("the refinement of %s is rejected: %s", id, objection)
            reject(n, record)
        else:
            draft.manifest.photos[n].refinement = record
            draft.put({layout.refined_shape(id): tensor_bytes({"vertices": vertices})})
            draft.put({layout.colours(id, refined=True): encode_coat(colours)})
    if len(failures) == len(chosen):
        raise Artic3dError(failures[0])


type Refined = tuple[Tensor, Tensor, Scores, Scores]  # vertices and colours; the scores before and after


def _refined(run: Run, prior: Prior, name: str, options: NovelViewSettings, examiner: Examiner, n: int) -> Refined:
    animal, texture = run.animals[n], run.texture(n)
    view = OwnView(animal, run.observations, n, run.photo(n), texture.colours)
    vertices, colours = refine_animal(animal, texture, view, prior, name, options, examiner.settings.seed)
    before, after = examiner(n, view, animal.rig.vertices, texture.colours), examiner(n, view, vertices, colours)
    return vertices, colours, before, after


def _or_cause(work: partial[Refined], n: int) -> Refined | str:
    """As words, since an error holds on to its frames, and they to the GPU's memory."""
    outcome = caught(Exception, work, [n])
    return cause_of(outcome) if isinstance(outcome, Exception) else outcome
