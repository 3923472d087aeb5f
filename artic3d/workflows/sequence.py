"""The steps that a sequence adds to an individual's fit: following the animal, and a pose for every frame."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from artic3d.config import PerceptionSettings, Settings
from artic3d.data.corrections import Correction
from artic3d.data.images import read_rgb, upright_size
from artic3d.data.photos import Photo
from artic3d.fitting import bake
from artic3d.fitting.fit import Fit
from artic3d.fitting.losses.term import Loss
from artic3d.fitting.losses.time import Timeline
from artic3d.fitting.newcomers import starting_from
from artic3d.fitting.pins import JointPins
from artic3d.fitting.review import reviewed
from artic3d.fitting.targets import Evidence
from artic3d.fitting.tracking import TrackSettings, blended, first_poses, markers, smoothed
from artic3d.model.pose import Poses
from artic3d.model.rig import Animal
from artic3d.perception.following import find_cuts, flows_of, follow
from artic3d.perception.learned import Probe
from artic3d.perception.observations import Observations
from artic3d.perception.observe import NothingUsable, observe
from artic3d.quality.assess import assessed
from artic3d.quality.signs import signs_of
from artic3d.report.footage import beside_the_footage
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError, caught
from artic3d.runtime.progress import log
from artic3d.store import layout
from artic3d.store.draft import Draft
from artic3d.store.manifest import PhotoRecord, SequenceRecord
from artic3d.store.run import Run
from artic3d.store.sequence import Sequence, motion_files
from artic3d.store.snapshot import Snapshot
from artic3d.workflows.step import step

STRETCH, OVERLAP = 96, 8  # frames that are fitted together, which bounds the memory; and those that two stretches share


class Followed:
    """The frames that show the animal, each with its box."""

    def __init__(self, snapshot: Snapshot) -> None:
        record = json.loads(snapshot.read(layout.FOLLOWED))
        self.boxes, self.cuts, self.skipped = record["boxes"], record["cuts"], record["skipped"]

    def of(self, frames: list[Photo]) -> list[Photo]:
        return [replace(frame, tracked=tuple(self.boxes[frame.id])) for frame in frames if frame.id in self.boxes]


@step("following", Followed)
def follow_animal(
    draft: Draft, frames: list[Photo], times: Mapping[str, float], settings: PerceptionSettings, coarse: Probe | None
) -> None:
    sizes = {frame.id: caught(Artic3dError, _whole_size, [frame]) for frame in frames}
    skipped = {id: str(error) for id, error in sizes.items() if isinstance(error, Artic3dError)}
    if not (frames := [frame for frame in frames if frame.id not in skipped]):
        raise Artic3dError(f"no frame is usable: {next(iter(skipped.values()))}")
    if odd := next((frame for frame in frames if sizes[frame.id] != sizes[frames[0].id]), None):
        raise Artic3dError(f"{odd.name} has another size than {frames[0].name}, so they are no frames of one video")
    cuts = find_cuts(frames)
    frames = follow(frames, [times[frame.id] for frame in frames], cuts, settings, coarse)
    if not (boxes := {frame.id: frame.tracked for frame in frames if frame.tracked}):
        raise Artic3dError("no animal was found in any frame")
    skipped |= {frame.id: f"no animal was found in {frame.name}" for frame in frames if not frame.tracked}
    draft.put({layout.FOLLOWED: json.dumps({"boxes": boxes, "cuts": [frames[n].id for n in cuts], "skipped": skipped})})


def _whole_size(frame: Photo) -> tuple[int, int]:
    read_rgb(frame.path, 8)  # a file that is cut short has a whole header
    return upright_size(frame.path)


@dataclass(frozen=True)
class Tracking:
    """All that the frames' poses depend on, beside the frames themselves and the run of the key frames."""

    times: Mapping[str, float]  # of all the footage's frames, in their order
    cuts: list[str]
    corrections: Mapping[str, Correction]
    settings: Settings
    losses: tuple[Loss, ...]

    def shots(self, ids: list[str]) -> list[int]:
        """A frame or two without the animal do not end one; `Timeline` minds the time that passes."""
        numbers = dict(zip(self.times, np.cumsum([id in self.cuts for id in self.times]).tolist()))
        return [numbers[id] for id in ids]


@step("motion", Sequence)
def track_frames(draft: Draft, run: Run, frames: list[Photo], job: Tracking) -> None:
    """From the run of its key frames."""
    skipped: dict[str, str] = {}
    frames, tracker = [frame for frame in frames if frame.id not in run.skipped], _Tracker(run, job)
    animals, masks = dict[str, Animal](), dict[str, Tensor]()
    for seen, shared in _stretches(run, frames, job.settings.perception, skipped):
        for animal, mask in zip(tracker([frame for frame in frames if frame.id in seen.ids], seen, shared), seen.masks):
            animals[animal.id], masks[animal.id] = animal, torch.tensor(np.packbits(mask.numpy(), 1))
        log.info("  %d of %d frames", len(animals) + len(skipped), len(frames))

    shown = [frame for frame in frames if frame.id in animals]
    records = [PhotoRecord.of(animals[frame.id], frame.name, draft.digests[frame.path]) for frame in shown]
    draft.manifest.sequence = SequenceRecord(
        records, [job.times[id] for id in animals], job.shots([*animals]), job.cuts
    )
    draft.manifest.skipped = run.skipped | skipped
    draft.put(motion_files(list(animals.values()), list(masks.values())))


def _stretches(
    run: Run, frames: list[Photo], settings: PerceptionSettings, skipped: dict[str, str]
) -> Iterator[tuple[Observations, int]]:
    """The frames' observations in their order, and how many of them the stretch before has too."""
    last: Observations | None = None
    for part in np.array_split(np.arange(len(frames)), -(-len(frames) // STRETCH)):
        seen, photos = run.observations, [frames[n] for n in part]
        try:
            if new := [photo for photo in photos if photo.id not in run.ids]:
                more, causes = observe(new, settings, seen.learned)
                seen = seen.joined(more)
                skipped |= causes
        except NothingUsable as error:
            skipped |= error.skipped
        if ids := [photo.id for photo in photos if photo.id in seen.ids]:
            seen = last.joined(seen.only(ids)) if last else seen.only(ids)
            # All show the one animal that was followed. Whether that is the given species is the verdict's to say.
            yield replace(seen, strange=torch.zeros_like(seen.strange)), len(last or ())
            last = seen.only(seen.ids[-OVERLAP:])


class _Tracker:
    """It is called with one stretch after the other."""

    def __init__(self, run: Run, job: Tracking) -> None:
        self.job, self.learned, self.key_times = job, run.fit(), torch.tensor([job.times[id] for id in run.ids])
        self.poses: Poses | None = None

    def __call__(self, photos: list[Photo], seen: Observations, shared: int) -> list[Animal]:
        job, settings = self.job, self.job.settings
        device, options = choose_device(settings.device), TrackSettings.of(settings)
        pins = JointPins.of(job.corrections, seen, self.learned.model.skeleton)
        evidence = replace(Evidence.of(photos, seen, device, job.corrections), joints=pins, losses=job.losses)
        times, frames = [job.times[id] for id in seen.ids], torch.arange(len(seen))
        nearest = (torch.tensor(times)[:, None] - self.key_times).abs().argmin(1)
        fit: Fit = starting_from(self.learned, len(seen), own_shapes=False)
        fit = replace(fit, poses=replace(self.learned.poses[nearest], photo=frames)).to(device)
        timeline = Timeline.of(times, job.shots(seen.ids), seen.crops, flows_of(seen), markers(fit))

        held = replace(self.poses[-shared:], photo=frames[:shared].to(device)) if self.poses else None
        fit = first_poses(fit, evidence.targets, timeline, options, held)
        evidence = reviewed(evidence, fit) if settings.masks.intruders else evidence
        fit = smoothed(fit, evidence.targets, timeline, options.phase)
        fit = replace(fit, poses=blended(held, fit.poses)) if held else fit
        self.poses = fit.poses
        return assessed(bake.animals(fit, evidence.seen), signs_of(fit, evidence, options.search.trial), evidence)


@step("video", Sequence)
def film(draft: Draft, run: Sequence, frames: list[Photo], times: Mapping[str, float]) -> None:
    draft.put({layout.FOOTAGE: beside_the_footage(run, frames, [times[frame.id] for frame in frames])})
