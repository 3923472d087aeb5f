"""Corrections in a run: through a refit, and back out again."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from artic3d.data.corrections import Correction
from artic3d.runtime.progress import listed, log
from artic3d.store import layout, records
from artic3d.store.draft import Draft
from artic3d.store.manifest import CommandRecord, CorrectionRecord
from artic3d.store.observed import observation_files
from artic3d.store.run import Run


def carried_over(
    stored: Mapping[str, CorrectionRecord], described: Mapping[str, Correction], digests: Mapping[str, str]
) -> dict[str, CorrectionRecord]:
    """For a new fit of the photos with these digests: what its YAML describes, and then the stored commands.

    A photo is known by its content, whatever it is now called.
    """
    records, unclaimed = {}, {id: record for id, record in stored.items() if digests.get(id) != record.sha256}
    for id, sha256 in digests.items():
        if id in stored and stored[id].sha256 == sha256:
            old = stored[id]
        else:
            renamed = next((name for name, record in unclaimed.items() if record.sha256 == sha256), "")
            old = unclaimed.pop(renamed, CorrectionRecord(sha256))
        commands, wanted = [CommandRecord(command.changes, command.wanted) for command in old.commands], old.wanted
        if described[id] != old.described:
            wanted = described[id]
            for command in commands:
                command.wanted = wanted.remembering(command.wanted)
                wanted = wanted.changed(command.changes)
            wanted = wanted.remembering(old.wanted)
        if commands or wanted != Correction():
            records[id] = CorrectionRecord(sha256, described[id], wanted, commands)
    if lost := [id for id, record in unclaimed.items() if record.commands]:
        log.warning("the corrections of %s are dropped, as the fit no longer has those photos", listed(lost))
    return records


def keep_animal(draft: Draft, run: Run, id: str, command: int) -> None:
    """Keep all that the run has of one animal, for `kept_animal` to find."""
    n, folder = run.index(id), layout.undo(id, command)
    files = {name: run.snapshot.read(name) for name in layout.own_files(id) if name in draft.manifest.files}
    files |= observation_files(run.observed([id]))
    files |= records.fit_files(run.fit().of_photos([n]), layout.MODEL)
    files |= records.animal_files(run.species, [run.unrefined.animals[n]])
    draft.put({folder + name: content for name, content in files.items()})


def kept_animal(run: Run, id: str, command: int) -> Run | None:
    """A run of that one animal, as it was before this command; or nothing, if there was none."""
    if not (photo := run.manifest.corrections[id].commands[command].photo):
        return None
    manifest = structs.replace(run.manifest, photos=[photo])
    return Run(replace(run.snapshot, manifest=manifest, folder=layout.undo(id, command)))


def order_with_left_out(run: Run) -> list[str]:
    order = run.ids
    ranks = {id: record.rank for id, record in run.manifest.corrections.items() if record.rank is not None}
    for id in sorted(ranks, key=ranks.__getitem__):
        order.insert(ranks[id], id)
    return order
