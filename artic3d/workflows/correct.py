"""`correct`: one animal, fitted again to the run's model as the user says it is; and the way back."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from artic3d.config import Settings
from artic3d.data.corrections import Correction, as_written
from artic3d.fitting.pins import legs_named, still_to_exchange
from artic3d.inputs.hints import check_box
from artic3d.perception.observe import observe
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.progress import listed, log
from artic3d.store import layout
from artic3d.store.corrections import keep_animal, kept_animal, order_with_left_out
from artic3d.store.draft import Draft
from artic3d.store.manifest import CommandRecord, CorrectionRecord
from artic3d.store.run import Run
from artic3d.workflows.animals import NewcomerSettings
from artic3d.workflows.device import with_device
from artic3d.workflows.masks import change_observations
from artic3d.workflows.newcomers import fit_newcomers, pinned, put_among, put_rows
from artic3d.workflows.painting import paint_more
from artic3d.workflows.publishing import publish
from artic3d.workflows.scenes import scene_of, stand_in


def correct_animal(folder: Path, id: str, changes: Mapping[str, Any], settings: Settings) -> Run:
    with Draft.of(folder) as draft:
        run = Run(folder)
        record = run.manifest.corrections.get(id) or CorrectionRecord(scene_of(run, id).sha256)
        wanted = _checked(record.wanted, changes, run, id)
        if wanted == record.wanted:
            log.info("%s is corrected in that way already; --undo takes its last correction back", id)
            return run
        with _changing(draft, id):
            before = run.manifest.photos[run.index(id)] if id in run.ids else None
            if before:
                keep_animal(draft, run, id, len(record.commands))
            command = CommandRecord(as_written(changes), record.wanted, True, before, run.skipped.get(id))
            record = draft.manifest.corrections.setdefault(id, record)
            record.commands = [*record.commands, command]
            _bring_about(draft, run, id, wanted, settings)
    return Run(folder)


def undo_correction(folder: Path, id: str, settings: Settings) -> Run:
    with Draft.of(folder) as draft:
        run = Run(folder)
        if not (id in run.manifest.corrections and run.manifest.corrections[id].commands):
            raise Artic3dError(f"`correct` has not changed {id}, so there is nothing to undo")
        with _changing(draft, id):
            record = draft.manifest.corrections[id]
            command = record.commands.pop()
            if command.exact:
                _put_back(draft, run, id, command)
            else:
                log.info("the model was fitted anew after that correction, so %s is fitted again without it", id)
                _bring_about(draft, run, id, command.wanted, settings)
    return Run(folder)


def _checked(before: Correction, changes: Mapping[str, Any], run: Run, id: str) -> Correction:
    """What is wanted after these changes, if they make sense for this run."""
    wanted, skeleton, scene = before.changed(changes), run.skeleton, scene_of(run, id)
    if wanted.leave_out and set(changes) != {"leave_out"}:
        raise Artic3dError(f"{id} is left out; to correct it otherwise, say leave_out=false")
    if wanted.leave_out and run.ids == [id]:
        raise Artic3dError(f"{id} is the run's last animal, and cannot be left out")
    if "swap_legs" in changes and wanted.swap_legs and not legs_named(skeleton, wanted.swap_legs):
        raise Artic3dError("swap_legs: the skeleton has no legs")
    for bone, x, y in (given := set(wanted.joints) - set(before.joints)):
        if skeleton.named(bone) is None:
            bones = listed([bone.name for bone in skeleton.bones], len(skeleton))
            raise Artic3dError(f"{bone!r} is neither a correction nor a bone; the bones are {bones}")
        if abs(x / scene.width - 0.5) > 1.5 or abs(y / scene.height - 0.5) > 1.5:
            raise Artic3dError(f"{bone}: {x:g},{y:g} lies far outside the {scene.width} x {scene.height} photo")
    # Legs that change places leave behind the pixels that were given for them earlier.
    moving = {side for leg in still_to_exchange(wanted, skeleton) for b in leg for side in (b, skeleton.twins[b])}
    return replace(wanted, joints=tuple(p for p in wanted.joints if p in given or skeleton.named(p[0]) not in moving))


@contextmanager
def _changing(draft: Draft, id: str) -> Iterator[None]:
    """Around a change to one animal. It leaves no trace in the fit's own steps, so that its undoing is exact."""
    draft.inherit([id])
    try:
        yield
    except Artic3dError:
        draft.discard()
        raise
    manifest, record = draft.manifest, draft.manifest.corrections[id]
    if id in Run(draft.snapshot()).ids:
        manifest.absent.pop(id, None)
        manifest.skipped.pop(id, None)
        record.rank = None
    if not record.commands and record.wanted == Correction():
        del manifest.corrections[id]
    publish(draft, Run(draft.snapshot()), [], species=False)
    draft.manifest.stages, draft.manifest.seconds = draft.previous.stages, draft.previous.seconds
    draft.finish()


def _bring_about(draft: Draft, run: Run, id: str, wanted: Correction, settings: Settings) -> None:
    record = draft.manifest.corrections[id]
    before, record.wanted = record.wanted, wanted
    if wanted.leave_out:
        return _take_out(draft, run, id)
    options = NewcomerSettings.of(settings := with_device(settings))
    with tempfile.TemporaryDirectory() as folder:
        photos = [replace(stand_in(Run(draft.snapshot()), id, Path(folder)), box=wanted.box)]
        draft.remove(layout.own_files(id))  # any refinement goes with them
        draft.manifest.photos = [
            structs.replace(p, refinement=None) if p.id == id else p for p in draft.manifest.photos
        ]
        if found_anew := id not in run.ids or wanted.box != before.box:
            check_box(photos[0])
            seen = observe(photos, settings.perception, run.learned)[0]
            change_observations(draft, run, seen)
        if found_anew or wanted.facing != before.facing:  # legs are exchanged as the new view has them
            seen = seen if found_anew else run.observed([id])
            twice = still_to_exchange(wanted, run.skeleton)
            rough = replace(options, own=replace(options.own, detail=replace(options.own.detail, rounds=0)))
            mended = fit_newcomers(draft, Run(draft.snapshot()), seen, photos, rough if twice else options)
            mended = pinned(draft, mended, photos, options) if twice else mended
        else:
            mended = pinned(draft, run, photos, options)
        paint_more(draft, mended, photos, settings.texture, run)


def _take_out(draft: Draft, run: Run, id: str) -> None:
    if id in run.ids:
        draft.manifest.corrections[id].rank = order_with_left_out(run).index(id)
        draft.manifest.absent[id] = run.manifest.photos[run.index(id)].file
        draft.remove(layout.own_files(id))
        rest = [n for n, other in enumerate(run.ids) if other != id]
        put_rows(draft, run, rest, run.manifest.photos, run.unrefined.animals, run.fit())


def _put_back(draft: Draft, run: Run, id: str, command: CommandRecord) -> None:
    record = draft.manifest.corrections[id]
    record.wanted, folder = command.wanted, layout.undo(id, len(record.commands))
    if kept := kept_animal(run, id, len(record.commands)):
        draft.remove(layout.own_files(id))
        draft.put(
            {name: kept.snapshot.read(name) for name in layout.own_files(id) if folder + name in draft.manifest.files}
        )
        change_observations(draft, run, kept.observations)
        put_among(draft, run, kept.manifest.photos, kept.unrefined.animals, kept.fit())
    else:
        _take_out(draft, run, id)
        if command.skipped:
            draft.manifest.skipped[id], record.rank = command.skipped, None
            change_observations(draft, run, without=id)
    draft.remove(name for name in run.manifest.files if name.startswith(folder))
