"""The stages of a fit, in order."""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from artic3d.config import Settings
from artic3d.data.ensemble import Ensemble
from artic3d.data.photos import FACINGS, Photo, read_rgb
from artic3d.devices import choose_device
from artic3d.discovery.choose import choose_skeleton
from artic3d.draft import Draft, digest
from artic3d.errors import Artic3dError
from artic3d.files import encode
from artic3d.fitting import bake, stages
from artic3d.fitting.targets import Targets
from artic3d.guidance.enhance import enhance
from artic3d.guided import plan_guidance, refine_into
from artic3d.model.rig import Animal
from artic3d.perception.observations import Observations
from artic3d.perception.observe import observe
from artic3d.progress import log, track
from artic3d.render.shading import as_bytes, resized
from artic3d.report import pictures
from artic3d.report.page import STAGES, publish
from artic3d.run import Run
from artic3d.texture.paint import Painter
from artic3d.texture.views import views_of

SMALLEST_CROP = 384


def fit_ensemble(ensemble: Ensemble, settings: Settings, out: Path, overwrite: bool) -> Run:
    device = choose_device(settings.device)
    digests = {photo.id: file_digest(photo.path) for photo in ensemble.photos}
    with Draft.of(out) as draft:
        if not overwrite:
            draft.check_replaceable(digests, ensemble.skeleton_file)
        draft.manifest |= {"title": ensemble.title, "name": ensemble.name, "settings": asdict(settings)}
        plan = plan_guidance(ensemble.name, len(ensemble.photos), settings)
        masks_picture, skeleton_picture, shared_picture, skin_picture, _ = STAGES

        with draft.timed("masks"):
            fingerprint = _fingerprint(ensemble, digests, settings, bool(plan.enhancer))
            recalled = draft.recall_observations(fingerprint)
            seen, skipped = recalled or observe(ensemble.photos, settings, device)
            if plan.enhancer and not recalled:
                seen, lost = enhance(ensemble.photos, seen, plan.enhancer, str(ensemble.name), settings)
                skipped |= lost
            draft.put_observations(seen, skipped, fingerprint)
            draft.put(masks_picture, encode(pictures.perception_sheet(seen)))
        photos = [photo for photo in ensemble.photos if photo.id not in skipped]
        draft.manifest["absent"] = {
            p.id: p.name for p in [*ensemble.left_out, *ensemble.photos] if p.id not in seen.ids
        }
        if ensemble.reference in skipped:
            raise Artic3dError(f"the reference photo cannot be used: {skipped[ensemble.reference]}")

        with draft.timed("skeleton"):
            targets = Targets.of(seen, device)
            facing = {n: FACINGS[photo.facing] for n, photo in enumerate(photos) if photo.facing}
            reference = seen.ids.index(ensemble.reference) if ensemble.reference else None
            fit, candidates = choose_skeleton(seen, targets, facing, ensemble.skeleton, reference, settings)
            swaps = {n: stages.legs_named(fit.model.skeleton, p.swap_legs) for n, p in enumerate(photos) if p.swap_legs}
            draft.put_skeleton(fit.model.skeleton, ensemble.skeleton_file)
            draft.manifest["candidates"] = [{"reference": seen.ids[c.photo], "cost": c.cost} for c in candidates]
            tiles = [pictures.fit_tiles(candidate.fit, seen)[0] for candidate in candidates]
            draft.put(skeleton_picture, encode(pictures.sheet(tiles + pictures.rest_tiles(bake.species_rig(fit)), 4)))
        log.info("  %s, from %s", fit.model.skeleton.summary(), photos[candidates[0].photo].name)

        with draft.timed("shared model"):
            fit = stages.fit_shared(fit, targets, facing, swaps, settings)
            draft.put(shared_picture, encode(pictures.sheet(pictures.fit_tiles(fit, seen))))
        with draft.timed("skin"):
            fit = stages.fit_skin(fit, targets, settings) if settings.surface.fuse else fit
            species = bake.species_rig(fit)
            draft.put(skin_picture, encode(pictures.sheet(pictures.rest_tiles(species))))
        with draft.timed("animals"):
            fit, costs = stages.fit_own(fit, targets, settings)
            animals = bake.animals(fit, seen, costs, costs)
            draft.put_fit(fit)
            sources = {
                p.id: {"file": p.name, "sha256": digests[p.id], "cost": c} for p, c in zip(photos, costs.tolist())
            }
            draft.put_animals(species, animals, sources)
        with draft.timed("textures"):
            crops = [sharp_crop(photo, seen, n, settings) for n, photo in enumerate(photos)]
            paint(draft, animals, crops, seen, range(len(animals)), settings)
        if plan.left_out:
            log.info(plan.left_out)
        if plan.refiner:
            with draft.timed("refinement"):
                refine_into(draft, range(len(animals)), plan.refiner, settings)
        return publish(draft)


def sharp_crop(photo: Photo, seen: Observations, n: int, settings: Settings) -> Tensor:
    """At the photo's own resolution, up to the texture's."""
    crop = seen.crops[n]
    size = min(max(round(crop.side), SMALLEST_CROP), settings.texture.size)
    image = torch.tensor(crop.cut(read_rgb(photo.path, crop.side / size), size))
    if seen.invented is None:
        return image
    return torch.where(
        resized(seen.invented[n, ..., None], size) > 0, as_bytes(resized(seen.images[n] / 255, size)), image
    )


def paint(
    draft: Draft, animals: list[Animal], crops: list[Tensor], seen: Observations, wanted: range, settings: Settings
) -> None:
    painter = Painter(animals, [views_of(*row) for row in zip(animals, crops, seen.masks)], settings.texture.size)
    for n in track(wanted, "Textures"):
        draft.put_photo(animals[n].id, crops[n])
        draft.put_texture(animals[n].id, painter.paint(n))


def file_digest(path: Path) -> str:
    try:
        return digest(path.read_bytes())
    except OSError:
        return ""  # perception names the photo and skips it


def _fingerprint(ensemble: Ensemble, digests: dict[str, str], settings: Settings, enhancing: bool) -> str:
    """Of all that the observations depend on."""

    def model(name: str | None) -> list[object]:
        files = sorted(Path(name).rglob("*.safetensors")) if name else []
        return [name, *((file.name, file.stat().st_mtime_ns) for file in files)]

    inputs = [(p.id, p.name, digests[p.id], p.box, p.mask and file_digest(p.mask)) for p in ensemble.photos]
    used = [
        version("artic3d"),
        settings.seed,
        asdict(settings.features),
        asdict(settings.masks),
        model(settings.features.model),
    ]
    if enhancing:
        guidance = settings.guidance
        used += [ensemble.name, asdict(guidance.enhancement), model(guidance.model), model(guidance.tiny_decoder)]
    return digest(json.dumps([inputs, used]).encode())
