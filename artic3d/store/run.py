"""A finished run, as users and the other packages see it."""

import io
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from artic3d.data.names import folded
from artic3d.geometry.camera import Camera
from artic3d.geometry.sampling import evenly
from artic3d.model.rig import Animal, Rig, Texture
from artic3d.model.skeleton import Skeleton, parse_skeleton
from artic3d.model.surface import Surface
from artic3d.perception.learned import Learned
from artic3d.perception.observations import Observations
from artic3d.quality.verdict import Verdict, verdict_on
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import code_digest
from artic3d.runtime.progress import listed
from artic3d.store import layout
from artic3d.store.manifest import Damaged, PhotoRecord
from artic3d.store.observed import read_observations
from artic3d.store.records import read_fit
from artic3d.store.snapshot import Snapshot
from artic3d.store.tensors import Tensors, read_tensors, under

if TYPE_CHECKING:
    from artic3d.fitting.fit import Fit


SAMPLE = 40


def decoded(content: bytes) -> Tensor:
    """One of a run's own pictures."""
    return torch.tensor(np.asarray(Image.open(io.BytesIO(content), formats=("JPEG", "PNG"))))


class Run:
    """A finished fit. Its parts are read, and checked, when they are first used."""

    def __init__(self, folder: str | Path | Snapshot, refined: bool = True) -> None:
        self.snapshot, self._refined = folder if isinstance(folder, Snapshot) else Snapshot.of(Path(folder)), refined
        self.folder, self.manifest = self.snapshot.home, self.snapshot.manifest
        if not self.manifest.photos:
            raise Artic3dError(f"the fit in {self.folder} has not finished; run the same `artic3d fit` again")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.snapshot, self._refined)

    def identity(self) -> Any:
        """What differs between any two runs that differ."""
        files = {name: digest for name, digest in sorted(self.manifest.files.items()) if name != layout.SPARE}
        return self.manifest.content(), files, self._refined

    @property
    def title(self) -> str:
        return self.manifest.title

    @property
    def records(self) -> list[PhotoRecord]:
        return self.manifest.photos

    @property
    def ids(self) -> list[str]:
        return [photo.id for photo in self.records]

    @property
    def individual(self) -> bool:
        """Whether all the photos show one animal, with one shape and one coat."""
        return bool(self.manifest.settings.get("individual"))

    @property
    def skipped(self) -> dict[str, str]:
        """Why each photo that has no animal was skipped, by its id."""
        return self.manifest.skipped

    @cached_property
    def unrefined(self) -> Run:
        """The same run, with every animal as it was before diffusion guidance refined it."""
        return type(self)(self.snapshot, refined=False)

    def is_refined(self, n: int) -> bool:
        return self._refined and self.records[n].is_refined

    def is_superseded(self, n: int) -> bool:
        """Whether this is the animal from before a refinement."""
        return not self._refined and self.records[n].is_refined

    def glb_name(self, n: int) -> str:
        return layout.glb(self.ids[n], self.is_superseded(n))

    @property
    def report(self) -> Path:
        return self.folder / layout.REPORT

    def index(self, photo: str) -> int:
        """Where the photo with this id or file name stands in `animals`."""
        id = self.id_of(photo)
        if id not in self.ids:
            raise Artic3dError(f"{self.folder} has no animal for {photo!r}: {self.skipped.get(id, 'it is left out')}")
        return self.ids.index(id)

    def id_of(self, photo: str) -> str:
        """Of the photo with this id or file name, though it may have no animal."""
        files = {record.id: record.file for record in self.records} | self.manifest.absent
        for matches in (
            [id for id in files if id == photo],
            [id for id, file in files.items() if file == photo],
            [id for id, file in files.items() if folded(photo) in map(folded, (id, file))],
        ):
            if len(matches) == 1:
                return matches[0]
        raise Artic3dError(f"{self.folder} has no animal for {photo!r}: its photos are {listed(self.ids, 5)}")

    @cached_property
    def skeleton(self) -> Skeleton:
        return parse_skeleton(self.manifest.skeleton)

    @cached_property
    def species(self) -> Rig:
        """The shape that all the photos share."""
        surface = Surface(**under("surface", self._meshes), bone_count=len(self.skeleton))
        return Rig(self.skeleton, surface, **under("species", self._meshes))

    @cached_property
    def animals(self) -> list[Animal]:
        def row(prefix: str, n: int) -> dict[str, Tensor]:
            return {name: values[n] for name, values in under(prefix, self._meshes).items()}

        def change(n: int) -> dict[str, Tensor]:
            return read_tensors(self.snapshot, layout.refined_shape(self.ids[n])) if self.is_refined(n) else {}

        return [
            photo.animal(
                Rig(self.skeleton, self.species.surface, **row("rig", n) | change(n)),
                self._meshes["rotations"][n],
                Camera(**row("camera", n)),
            )
            for n, photo in enumerate(self.manifest.photos)
        ]

    @cached_property
    def verdict(self) -> Verdict:
        """What is doubtful about the run as a whole, and which animals are poor. Printed, it says what to do."""
        return verdict_on(self.sample, self.animals, self.plan, self.individual, self.manifest.species)

    @property
    def plan(self) -> str | None:
        """The body plan that the skeleton was made from, if any."""
        return self.manifest.candidates[0].plan if self.manifest.candidates else None

    @property
    def masks(self) -> np.ndarray:
        """(N, S, S) bool, over each animal's `crop`."""
        return self.observations.masks.numpy()

    @property
    def features(self) -> np.ndarray:
        """(N, G, G, D) of unit length, over each animal's `crop`."""
        return self.observations.features.numpy()

    @property
    def cameras(self) -> np.ndarray:
        """(N, 3, 4) from the model's frame to homogeneous pixels."""
        return torch.stack([animal.camera.matrix() for animal in self.animals]).numpy()

    @property
    def joints(self) -> np.ndarray:
        """(N, B, 3) where each of the skeleton's bones ends, in the model's frame."""
        return torch.stack([animal.joints() for animal in self.animals]).numpy()

    @cached_property
    def showpiece(self) -> int:
        """The animal whose coat dresses the species: a good fit, in a colour near the middle of them all."""
        seen, rows = self.sample, list(map(self.ids.index, self.sample.ids))
        colours = torch.stack([image[mask].float().mean(0).log1p() for image, mask in zip(seen.images, seen.masks)])
        oddness = torch.cdist(colours, colours).nanmean(1).nan_to_num(torch.inf)
        return rows[int((torch.tensor([_merit(self.animals[n]) for n in rows]) - ODDNESS_COST * oddness).argmax())]

    @cached_property
    def observations(self) -> Observations:
        return self.observed([photo.id for photo in self.manifest.photos])

    def observed(self, ids: list[str]) -> Observations:
        return read_observations(self.snapshot, ids)

    @cached_property
    def learned(self) -> Learned:
        """With which further photos are seen as its own were."""
        return self.observed([self.manifest.photos[0].id]).learned

    @cached_property
    def sample(self) -> Observations:
        """Of all the photos; or of so many from all over a large run as say what it is like."""
        ids = [photo.id for photo in self.manifest.photos]
        return self.observations if len(ids) <= SAMPLE else self.observed(evenly(ids, SAMPLE))

    def fit(self) -> Fit:
        """The optimiser's state, to go on from."""
        return self._fit

    def photo_jpeg(self, n: int) -> bytes:
        """The crop, as sharp as the textures need it."""
        return self.snapshot.read(layout.crop(self.ids[n]))

    def photo(self, n: int) -> Tensor:
        return decoded(self.photo_jpeg(n))

    def jpeg(self, n: int) -> bytes:
        shared = self.individual and not self.is_refined(n)
        return self.snapshot.read(layout.COAT[0] if shared else layout.colours(self.ids[n], self.is_refined(n)))

    def texture(self, n: int) -> Texture:
        confidence = self.snapshot.read(layout.COAT[1] if self.individual else layout.confidence(self.ids[n]))
        return Texture(decoded(self.jpeg(n)), decoded(confidence))

    def stored_glb(self, n: int) -> bytes | None:
        """The one that the fit wrote, if this code wrote it and nothing has changed it."""
        with suppress(Damaged):
            return self.snapshot.read(self.glb_name(n)) if self.manifest.code == code_digest() else None
        return None

    @cached_property
    def _fit(self) -> Fit:
        return read_fit(self.snapshot, layout.MODEL)

    @cached_property
    def _meshes(self) -> Tensors:
        return read_tensors(self.snapshot, layout.ANIMALS)


SIDE_ON, SHARP_SIDE = 0.92, 700  # the sine of the azimuth, and the crop's pixels, past which more is no better
IOU_MERIT, SIZE_MERIT, ODDNESS_COST = 2, 0.3, 1.5


def _merit(animal: Animal) -> float:
    """A good fit of a large, whole animal from the side, in a usual pose."""
    strain = float((animal.rotations - torch.eye(3)).square().sum((1, 2)).mean())
    sideways = float(animal.camera.rotation[0, 2].abs().clamp_max(SIDE_ON))
    size = min(animal.crop.side / SHARP_SIDE, 1)
    return IOU_MERIT * animal.iou + sideways + SIZE_MERIT * size - strain + animal.standing
