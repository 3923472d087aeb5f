"""Changing a run folder so that nothing is lost, whenever that is interrupted."""

import copy
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import PARTIAL, code_digest, digest, file_digest, write
from artic3d.runtime.progress import log
from artic3d.store.layout import RUN_MARKER
from artic3d.store.run import FORMAT, Run, read_manifest

DRAFT = ".unfinished"
STAGES, JOURNAL = "stages.json", "finishing.json"  # in the draft: what is done; and what is left to move


class Transaction:
    """A run in the making. It is kept apart until it is whole, so that a failure leaves the last one as it was."""

    def __init__(self, home: Path) -> None:
        self.home, self.folder = home, home / DRAFT
        self.manifest: dict[str, Any] = {"format": FORMAT, "artic3d": version("artic3d"), "code": code_digest()}
        self.previous = read_manifest(home) if (home / RUN_MARKER).exists() else {}
        self.written: dict[str, str] = {}
        self._stages: dict[str, Any] = {}
        self._key = code_digest()
        done = self.folder / STAGES
        self._interrupted = json.loads(done.read_bytes()) if done.exists() else {}

    @classmethod
    @contextmanager
    def of(cls, home: Path) -> Iterator[Self]:
        """Claim the folder, which must be new, empty or a run's."""
        if home.exists() and not (home / RUN_MARKER).is_file() and (home.is_file() or any(home.glob("[!.]*"))):
            raise Artic3dError(f"{home} holds other files; choose a new or empty folder for the run")
        home.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(home / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise Artic3dError(f"another process is writing to {home}") from error
        with lock:
            _check_inside(home, [f"{DRAFT}/{JOURNAL}"])
            for leftover in home.glob(f"{PARTIAL}*"):
                leftover.unlink()
            if is_finishing(home):
                _move_in(home)
            draft = cls(home)
            if not draft.previous:
                write(home / RUN_MARKER, json.dumps(draft.manifest))
            yield draft

    def put(self, name: str, content: bytes | str) -> None:
        content = content.encode() if isinstance(content, str) else content
        write(self.folder / name, content)
        self.written[name] = digest(content)

    def stage(self, name: str, inputs: Any, work: Callable[[], None]) -> None:
        """Do the work, unless an earlier fit did it with the same inputs to this stage and to all before it.

        Work passes on its results only through files and the manifest, so a resumed fit sees what any other does.
        """
        self._key = digest(json.dumps([self._key, name, inputs]).encode())
        if record := self._recall(name):
            log.info("%s: done before", name)
        else:
            manifest, written = copy.deepcopy(self.manifest), dict(self.written)
            with self.timed(name):
                work()
            notes = copy.deepcopy(_changes(manifest, self.manifest))
            record = {"key": self._key, "files": _changes(written, self.written), "notes": notes}
        self._stages[name] = record
        self._key = digest(json.dumps([self._key, record["files"]]).encode())  # a GPU may not give the same twice
        self.manifest["stages"] = self._stages
        write(self.folder / STAGES, json.dumps(self._interrupted | self._stages))

    def _recall(self, name: str) -> dict[str, Any] | None:
        for folder, records in ((self.folder, self._interrupted), (self.home, self.previous.get("stages", {}))):
            record = records.get(name, {})
            if record.get("key") == self._key and all(file_digest(folder / f) == d for f, d in record["files"].items()):
                for file in record["files"] if folder == self.home else ():
                    self.put(file, (folder / file).read_bytes())
                self.written |= record["files"]
                self.manifest |= copy.deepcopy(record["notes"])
                return record
        return None

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        seconds = {"wall": round(time.perf_counter() - wall, 2), "cpu": round(time.process_time() - cpu, 2)}
        self.manifest.setdefault("seconds", {})[stage] = seconds
        log.info("%s: %.0f s", stage, seconds["wall"])

    def amend(self, files: dict[str, bytes | str]) -> None:
        """Change a few files of the finished run that nothing else depends on."""
        self.manifest, self.written = self.previous, dict(self.previous["files"])
        for name, content in files.items():
            self.put(name, content)
        self.finish(list(files))

    def preview(self) -> Run:
        """The run so far, read as a finished one would be."""
        write(self.folder / RUN_MARKER, json.dumps(self.manifest))
        return Run(self.folder)

    def finish(self, only: list[str] | None = None) -> Run:
        """Take the place of the last run, whose files go. Files that no fit wrote stay."""
        ours = self.previous.get("files", {})
        if taken := [name for name in self.written if name not in ours and (self.home / name).exists()]:
            raise Artic3dError(f"{self.home / taken[0]} is in the way; move it, and the same command goes on")
        journal = {
            "format": FORMAT,
            "files": dict.fromkeys([*ours, *self.written], ""),
            "moves": only or list(self.written),
            "manifest": self.manifest | {"files": self.written},
        }
        write(self.folder / JOURNAL, json.dumps(journal))
        _move_in(self.home)
        return Run(self.home)


def _changes(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in after.items() if key != "stages" and before.get(key, ...) != value}


def _check_inside(home: Path, names: list[str]) -> None:
    """A run may come from someone else, with a link in the place of one of its folders."""
    for folder in {(home / name).parent for name in names}:
        if not folder.resolve().is_relative_to(home.resolve()):
            raise Artic3dError(f"{folder} is a link to outside the run; move it away")


def is_finishing(home: Path) -> bool:
    return (home / DRAFT / JOURNAL).exists()


def _move_in(home: Path) -> None:
    """Carry out the journal. If that is interrupted, it can be carried out again."""
    folder = home / DRAFT
    journal = read_manifest(folder, JOURNAL)
    kept = journal["manifest"]["files"]
    _check_inside(home, list(journal["files"]))
    write(home / RUN_MARKER, json.dumps({"format": FORMAT}))  # until the end, it is neither run
    for name in journal["files"]:
        if name not in kept:
            (home / name).unlink(missing_ok=True)
        elif name in journal["moves"] and (folder / name).exists():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(home / name)
    write(home / RUN_MARKER, json.dumps(journal["manifest"], indent=1))
    (folder / JOURNAL).unlink()
    if len(journal["moves"]) == len(kept) or not (folder / STAGES).exists():  # else an interrupted fit's stages stay
        shutil.rmtree(folder)
