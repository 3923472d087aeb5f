"""A run's files as one manifest lists them. Every read is checked against its digest."""

from dataclasses import dataclass
from pathlib import Path

from artic3d.runtime.files import digest
from artic3d.store import layout
from artic3d.store.manifest import REBUILD, Damaged, Manifest, read_manifest


@dataclass(frozen=True)
class Snapshot:
    home: Path
    manifest: Manifest
    drafted: frozenset[str] = frozenset()  # the files that still lie in the draft
    folder: str = ""  # that all names are within

    @staticmethod
    def of(home: Path) -> Snapshot:
        return Snapshot(home, read_manifest(home / layout.MANIFEST))

    def __reduce__(self) -> tuple[object, ...]:
        """Another process may work in another folder."""
        return Snapshot, (self.home.resolve(), self.manifest, self.drafted, self.folder)

    def read(self, name: str) -> bytes:
        name = self.folder + name
        path = (self.home / layout.DRAFT if name in self.drafted else self.home) / name
        try:
            content = path.read_bytes()
        except FileNotFoundError as error:
            raise Damaged(f"{path} is missing; {REBUILD}") from error
        if digest(content) != self.manifest.files.get(name):
            raise damage_in(path)
        return content


def damage_in(path: Path) -> Damaged:
    return Damaged(f"{path} is damaged, or was changed after the fit wrote it; {REBUILD}")
