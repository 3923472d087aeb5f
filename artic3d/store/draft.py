"""A run in the making. It is kept apart until it is whole, so that a failure leaves the last one as it was."""

import shutil
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import digest, file_digest, write
from artic3d.runtime.progress import listed, log, report
from artic3d.store import layout
from artic3d.store.damage import Changes, set_aside
from artic3d.store.keys import FileDigests, key_of
from artic3d.store.manifest import FORMAT, Manifest, Seconds, StepRecord, read_manifest, spare_of
from artic3d.store.replacing import check_unedited
from artic3d.store.run import Run
from artic3d.store.snapshot import Snapshot, damage_in
from artic3d.store.transaction import claimed, commit


class Draft:
    def __init__(self, home: Path, digests: FileDigests | None = None) -> None:
        """Of a folder that is claimed."""
        self.home, self.folder = home, home / layout.DRAFT
        self.digests = FileDigests() if digests is None else digests
        self.manifest, self.previous = Manifest.new(), read_manifest(home / layout.MANIFEST)
        self._drafted: set[str] = set()
        self._step_files: dict[str, str] = {}
        self._interrupted = Manifest.new()
        with suppress(Artic3dError):  # without it, every step is done again
            self._interrupted = read_manifest(self.folder / layout.PROGRESS)

    @staticmethod
    @contextmanager
    def of(home: Path, repair: bool = False) -> Iterator[Draft]:
        with claimed(home, repair):
            yield Draft(home)

    def next(self) -> Draft:
        """For a further change under the same claim."""
        return Draft(self.home, self.digests)

    def inherit(self, changing: Container[str]) -> None:
        """Start from the finished run, to add to it. An edited skeleton file stays as it is.

        Only the animals with the ids that are `changing` may have files replaced. The others' are checked when read.
        """
        staying = [photo.id for photo in self.previous.photos if photo.id not in changing]
        skimmed = {name for id in staying for name in (*layout.own_files(id), layout.observed(id), layout.scene(id))}
        changes = Changes.of(self.home, self.previous, skimmed)
        check_unedited(self.home, [name for name in changes.edited if name != layout.SKELETON])
        if needed := [name for name in changes.damaged if not layout.is_derived(name) and name != layout.SKELETON]:
            raise damage_in(self.home / needed[0])
        set_aside(self.home, [name for name in changes.damaged if layout.is_derived(name)])
        gone = {name for name in changes.damaged + changes.missing if layout.is_derived(name)}
        files = {name: value for name, value in self.previous.files.items() if name not in gone}
        self.manifest = self.previous.updated({"artic3d": self.manifest.artic3d, "files": files})

    def put(self, files: Mapping[str, bytes | str]) -> None:
        for name, content in files.items():
            if not layout.is_inside(name):
                raise Artic3dError(f"{name} is outside the run")
            content = content.encode() if isinstance(content, str) else content
            write(self.folder / name, content)
            self._step_files[name] = self.manifest.files[name] = digest(content)
            self._drafted.add(name)

    def remove(self, names: Iterable[str]) -> None:
        for name in list(names):
            self.manifest.files.pop(name, None)
            self._step_files.pop(name, None)
            self._drafted.discard(name)

    def snapshot(self) -> Snapshot:
        """The run so far."""
        return Snapshot(self.home, self.manifest.updated({}), frozenset(self._drafted))

    def step(self, title: str, inputs: Any, work: Callable[[], None]) -> None:
        """Do the work, unless the last run or an interrupted one did it with the same inputs.

        Work passes on its results only through files and the manifest, so a resumed fit sees what any other does.
        """
        key = key_of([title, inputs], self.digests)
        report(title, 0, 1)
        if self._recall(title, key):
            log.info("%s: done before", title)
        else:
            before, self._step_files = self.manifest.content(), {}
            wall, cpu = time.perf_counter(), time.process_time()
            work()
            seconds = Seconds(round(time.perf_counter() - wall, 2), round(time.process_time() - cpu, 2))
            notes = {name: value for name, value in self.manifest.content().items() if value != before[name]}
            self.manifest.stages[title], self.manifest.seconds[title] = (
                StepRecord(key, {**self._step_files}, notes),
                seconds,
            )
            log.info("%s: %.0f s", title, seconds.wall)
        self._interrupted.stages[title] = self.manifest.stages[title]
        self._interrupted.seconds |= self.manifest.seconds
        write(self.folder / layout.PROGRESS, self._interrupted.to_json())
        report(title, 1, 1)

    def _recall(self, title: str, key: str) -> bool:
        for folder, source in ((self.home, self.previous), (self.folder, self._interrupted)):
            record = source.stages.get(title)
            if record and record.key == key and all(file_digest(folder / f) == d for f, d in record.files.items()):
                self.manifest = self.manifest.updated(record.notes)
                self.manifest.files |= record.files
                self.manifest.stages[title] = record
                self.manifest.seconds[title] = source.seconds.get(title, Seconds(0, 0))
                self._drafted = (
                    self._drafted - set(record.files) if folder == self.home else self._drafted | set(record.files)
                )
                return True
        return False

    def amend(self, files: Mapping[str, bytes | str], **fields: Any) -> Run:
        """Change a few things in the finished run that nothing else depends on."""
        self.manifest = self.previous.updated(fields)
        self.put(files)
        return self.finish(keep_draft=True)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def finish(self, keep_draft: bool = False) -> Run:
        """Take the place of the last run. With `keep_draft`, an interrupted fit can still go on afterwards."""
        manifest, before = self.manifest, self.previous.sizes
        drafted = {name: (self.folder / name).stat().st_size for name in self._drafted}
        manifest.sizes = {name: size for name, size in sorted((before | drafted).items()) if name in manifest.files}
        manifest.sizes.pop(layout.SPARE, None)
        manifest.format = FORMAT
        self.put({layout.SPARE: spare_of(manifest.fields())})
        manifest.files = dict(sorted(manifest.files.items()))
        commit(self.home, self.previous, manifest, sorted(self._drafted), keep_draft)
        ids = {photo.id for photo in manifest.photos} | {
            id for id, kept in manifest.corrections.items() if kept.commands
        }
        if gone := [layout.glb(photo.id) for photo in self.previous.photos if photo.id not in ids]:
            log.warning("removed from %s, as the fit no longer has their photos: %s", self.home, listed(gone, 100))
        return Run(self.home)
