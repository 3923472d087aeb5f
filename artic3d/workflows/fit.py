"""The stages of a fit, in order."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from artic3d.config import Settings, as_stored
from artic3d.data.photos import FACINGS, Photo
from artic3d.discovery.choose import choose_skeleton
from artic3d.discovery.cues import find_cues
from artic3d.fitting import bake, stages
from artic3d.fitting.fit import Fit
from artic3d.fitting.review import reviewed
from artic3d.fitting.targets import Targets
from artic3d.guidance.enhance import enhance
from artic3d.inputs.ensemble import Ensemble
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.report import pictures
from artic3d.report.page import STAGES, put_report
from artic3d.runtime.devices import choose_device
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.files import encode, file_digest
from artic3d.runtime.progress import log
from artic3d.runtime.workers import shared_map
from artic3d.store.draft import Draft
from artic3d.store.run import Run, read_fit, read_observations
from artic3d.workflows.guided import plan_guidance, refine_into
from artic3d.workflows.painting import paint

MASKS_PICTURE, SKELETON_PICTURE, SHARED_PICTURE, SKIN_PICTURE, _ = STAGES
FIRST_FIT, SHARED_FIT, SKIN_FIT = (f"stages/{name}" for name in ("2-skeleton", "3-shared", "4-skin"))


def fit_ensemble(ensemble: Ensemble, settings: Settings, out: Path, overwrite: bool) -> Run:
    choose_device(settings.device)
    paths = [photo.path for photo in ensemble.photos]
    digests = dict(zip((photo.id for photo in ensemble.photos), shared_map(file_digest, paths, "Checking")))
    with Draft.of(out) as draft:
        job = _Job(ensemble, settings, draft, digests)
        if not overwrite:
            draft.check_replaceable(digests, ensemble.skeleton_file, refining=bool(job.plan.refiner))
        draft.manifest |= {"title": ensemble.title, "name": ensemble.name, "settings": as_stored(settings)}
        draft.manifest |= {"copies": ensemble.copies, "passed_over": ensemble.passed_over}
        draft.manifest |= {"edited_skeleton": draft.is_own_skeleton(ensemble.skeleton_file)}
        for stage in job.stages():
            draft.stage(*stage)
        if job.plan.left_out:
            log.info(job.plan.left_out)
        return draft.finish()


class _Job:
    """A method a stage. Each reads what it needs from the draft, and puts its results there."""

    def __init__(self, ensemble: Ensemble, settings: Settings, draft: Draft, digests: dict[str, str]) -> None:
        self.ensemble, self.settings, self.draft, self.digests = ensemble, settings, draft, digests
        self.plan = plan_guidance(ensemble.name, len(ensemble.photos), settings)

    def stages(self) -> Iterator[tuple[str, Any, Callable[[], None]]]:
        """Each one's title, all that it depends on besides the stages before it, and its work."""
        ensemble, photos, given = self.ensemble, self.ensemble.photos, asdict(self.settings)
        fit, guidance = given["fit"], given["guidance"]
        prior = [ensemble.name, _model(guidance["model"]), _model(guidance["tiny_decoder"])]

        def phases(*names: str) -> list[Any]:
            return [fit["schedule"][name] for name in names]

        seeing = [
            [
                (p.id, p.name, self.digests[p.id], p.box, p.mask and [file_digest(p.mask.path), p.mask.animal])
                for p in photos
            ],
            [given["seed"], given["features"], given["masks"], _model(given["features"]["model"])],
            self.plan.enhancer and [prior, guidance["enhancement"]],
        ]
        yield "masks", seeing, self.masks
        choosing = [
            [p.facing for p in photos],
            [ensemble.reference, ensemble.skeleton_file and file_digest(ensemble.skeleton_file)],
            [given["skeleton"], given["surface"]["subdivisions"], fit["azimuths"], fit["weights"]],
            phases("reference", "glance", "search", "audition", "trial"),
        ]
        yield "skeleton", choosing, self.skeleton
        yield "shared model", [[p.swap_legs for p in photos], fit["rounds"], phases("shared")], self.shared
        yield "skin", [given["surface"], phases("skin")], self.skin
        yield "animals", [[p.name for p in ensemble.left_out], phases("own")], self.animals
        yield "textures", given["texture"], partial(paint, self.draft, self.photos, self.settings)
        if self.plan.refiner:
            refine = partial(refine_into, self.draft, range(len(self.photos)), self.plan.refiner, self.settings)
            yield "refinement", [prior, guidance["novel_view"]], refine
        yield (
            "report and models",
            [ensemble.title, ensemble.copies, ensemble.passed_over, given],
            partial(put_report, self.draft),
        )

    def masks(self) -> None:
        seen, skipped = observe(self.ensemble.photos, self.settings)
        if self.plan.enhancer:
            name, scratch = str(self.ensemble.name), self.draft.folder
            scratch.mkdir(exist_ok=True)
            seen, lost = enhance(self.ensemble.photos, seen, self.plan.enhancer, name, self.settings, scratch)
            skipped |= lost
        self.draft.put_observations(seen, skipped)
        self.draft.put(MASKS_PICTURE, encode(pictures.perception_sheet(seen)))

    def skeleton(self) -> None:
        ensemble, seen, draft = self.ensemble, self.first_seen, self.draft
        if ensemble.reference and ensemble.reference not in seen.ids:
            cause = draft.manifest["skipped"][ensemble.reference]
            raise Artic3dError(f"the reference photo cannot be used: {cause}")
        reference = seen.ids.index(ensemble.reference) if ensemble.reference else None
        cues = find_cues(seen, self.settings.seed)
        fit, candidates = choose_skeleton(
            seen, cues, self.first_targets, self.facing, ensemble.skeleton, reference, self.settings
        )
        draft.put_skeleton(fit.model.skeleton, ensemble.skeleton_file)
        draft.put_fit(fit, FIRST_FIT)
        draft.manifest["candidates"] = [{"reference": seen.ids[c.photo], "cost": c.cost} for c in candidates]
        tiles = [pictures.fit_tiles(candidate.fit, seen)[0] for candidate in candidates]
        draft.put(SKELETON_PICTURE, encode(pictures.sheet(tiles + pictures.rest_tiles(bake.species_rig(fit)), 4)))
        log.info("  %s, from %s", fit.model.skeleton.summary(), self.photos[candidates[0].photo].name)

    def shared(self) -> None:
        fit = self.fit(FIRST_FIT)
        swaps = {
            n: stages.legs_named(fit.model.skeleton, p.swap_legs) for n, p in enumerate(self.photos) if p.swap_legs
        }
        fit = stages.fit_shared(fit, self.targets, self.facing, swaps, self.settings)
        self.draft.put_fit(fit, SHARED_FIT)
        self.draft.put(SHARED_PICTURE, encode(pictures.sheet(pictures.fit_tiles(fit, self.seen))))

    def skin(self) -> None:
        fit = self.fit(SHARED_FIT)
        fit = stages.fit_skin(fit, self.targets, self.settings) if self.settings.surface.fuse else fit
        self.draft.put_fit(fit, SKIN_FIT)
        self.draft.put(SKIN_PICTURE, encode(pictures.sheet(pictures.rest_tiles(bake.species_rig(fit)))))

    def animals(self) -> None:
        """From here on, the photos are in the order of their names."""
        fit, costs = stages.fit_own(self.fit(SKIN_FIT), self.targets, self.settings)
        ids, ensemble = self.seen.ids, self.ensemble
        order = [ids.index(photo.id) for photo in ensemble.photos if photo.id in ids]
        sources = {
            p.id: {"file": p.name, "sha256": self.digests[p.id], "cost": c} for p, c in zip(self.photos, costs.tolist())
        }
        animals = bake.animals(fit, self.seen, costs, costs)
        self.draft.put_fit(fit.of_photos(order))
        self.draft.put_animals(bake.species_rig(fit), [animals[n] for n in order], sources)
        self.draft.manifest["absent"] = {p.id: p.name for p in ensemble.left_out + ensemble.photos if p.id not in ids}

    def fit(self, name: str) -> Fit:
        return read_fit(self.draft.folder / name, self.draft.manifest).to(choose_device(self.settings.device))

    @cached_property
    def first_seen(self) -> Observations:
        return read_observations(self.draft.folder)

    @cached_property
    def photos(self) -> list[Photo]:
        by_id = {photo.id: photo for photo in self.ensemble.photos}
        return [by_id[id] for id in self.first_seen.ids]

    @property
    def facing(self) -> dict[int, float]:
        return {n: FACINGS[photo.facing] for n, photo in enumerate(self.photos) if photo.facing}

    @cached_property
    def first_targets(self) -> Targets:
        return Targets.of(self.first_seen, choose_device(self.settings.device))

    @cached_property
    def seen(self) -> Observations:
        """With what the first fit says is hidden."""
        if not self.settings.masks.intruders:
            return self.first_seen
        return replace(self.first_seen, known=reviewed(self.first_seen, self.first_targets, self.fit(FIRST_FIT)))

    @cached_property
    def targets(self) -> Targets:
        return self.first_targets.knowing(self.seen)


def _model(name: str | None) -> list[Any]:
    """A hub's id; or a folder's name with its files' sizes and times."""
    files = sorted(file for file in Path(name).rglob("*") if file.is_file()) if name else []
    return [name, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]
