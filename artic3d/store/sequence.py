"""A finished run of a video or of frames: an individual's run of key frames, with a pose for every frame."""

from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from artic3d.animation.clip import Clip
from artic3d.animation.filmed import filmed
from artic3d.geometry.camera import Camera
from artic3d.model.rig import Animal, Rig
from artic3d.quality.verdict import Verdict
from artic3d.runtime.progress import listed
from artic3d.store import layout
from artic3d.store.manifest import PhotoRecord, SequenceRecord
from artic3d.store.run import Run
from artic3d.store.tensors import Tensors, arrays_of, prefixed, read_tensors, tensor_bytes, under


class Sequence(Run):
    """Its ids, animals and masks are those of all frames. Its observations, features and fit are the key frames'."""

    @property
    def record(self) -> SequenceRecord:
        assert self.manifest.sequence
        return self.manifest.sequence

    @property
    def records(self) -> list[PhotoRecord]:
        return self.record.frames

    @property
    def times(self) -> np.ndarray:
        """(N,) in seconds from the first frame."""
        return np.array(self.record.times)

    @cached_property
    def key_frames(self) -> Run:
        return Run(self.snapshot)

    @cached_property
    def animals(self) -> list[Animal]:
        rig, cameras = self.key_frames.animals[0].rig, under("camera", self._motion)
        return [
            frame.animal(rig, self._motion["rotations"][n], Camera(**{name: rows[n] for name, rows in cameras.items()}))
            for n, frame in enumerate(self.records)
        ]

    @property
    def masks(self) -> np.ndarray:
        packed = self._motion["masks"].numpy()
        return np.unpackbits(packed, 2, packed.shape[1]).astype(bool)

    @cached_property
    def showpiece(self) -> int:
        return max(range(len(self.animals)), key=lambda n: self.animals[n].standing)

    def motion(self, rig: Rig | None = None) -> Clip:
        """At the video's own times, as its own animal makes it, or another with the same limbs."""
        return filmed(self.animals, self.record.times, self.record.shots, rig or self.animals[0].rig)

    @cached_property
    def verdict(self) -> Verdict:
        notes = [f"Cuts, before these frames: {listed(self.record.cuts)}."] * bool(self.record.cuts)
        absent = self.manifest.absent
        order = sorted([*self.ids, *absent], key=lambda id: (len(id), id))
        runs = [list(ids) for gone, ids in groupby(order, absent.__contains__) if gone]
        spans = [ids[0] if len(ids) == 1 else f"{ids[0]} to {ids[-1]}" for ids in runs]
        notes += [f"Frames with no animal: {listed(spans)}."] * bool(spans)
        return replace(super().verdict, notes=notes)

    def stored_glb(self, n: int) -> bytes | None:
        return None

    @cached_property
    def _motion(self) -> Tensors:
        return read_tensors(self.snapshot, layout.MOTION)


def whole(run: Run) -> Run:
    """With all its frames, if it is a sequence's."""
    return Sequence(run.snapshot) if run.manifest.sequence else run


def motion_files(animals: list[Animal], masks: list[Tensor]) -> dict[str, bytes]:
    """The masks are packed already."""
    rows = [prefixed("camera", arrays_of(animal.camera)) | arrays_of(animal) for animal in animals]
    tensors = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
    return {layout.MOTION: tensor_bytes(tensors | {"masks": torch.stack(masks)})}
