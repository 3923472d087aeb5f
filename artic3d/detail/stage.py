"""The whole detail stage, from a finished fit and its photos."""

from dataclasses import dataclass
from functools import partial

import torch

from artic3d.config import PerceptionSettings, Settings
from artic3d.data.photos import Photo
from artic3d.detail.finer import on_finer_skin
from artic3d.detail.regions import regions, windows_of
from artic3d.detail.sculpt import Template, sculpted
from artic3d.detail.soles import with_level_soles
from artic3d.fitting.fit import Fit
from artic3d.fitting.targets import Evidence
from artic3d.perception.dino import Dino
from artic3d.perception.windows import Window
from artic3d.runtime.workers import shared_map


@dataclass(frozen=True)
class DetailStage:
    rounds: int
    triangles: int  # that it adds
    perception: PerceptionSettings
    own: bool = True  # whether each animal adapts the shared skin
    feet: bool = True  # whether they are looked at too

    @staticmethod
    def of(settings: Settings) -> DetailStage:
        triangles = settings.surface.triangles - settings.first_skin.triangles
        return DetailStage(settings.detail.rounds, triangles, settings.perception, not settings.individual)


@torch.no_grad()
def detailed(
    fit: Fit, evidence: Evidence, photos: list[Photo], stage: DetailStage, learned: list[Template] | None = None
) -> tuple[Fit, list[Template]]:
    """Added photos come with what was `learned` from the others. If that is nothing, they too go without."""
    if not stage.rounds or not fit.model.surface.fused or learned == []:
        return fit, []
    fit, seen, by_id = fit.to(torch.device("cpu")), evidence.seen, {photo.id: photo for photo in photos}
    dino, points = Dino(stage.perception.features.model, stage.perception.device), fit.finished().crop
    rows = [(by_id[id], Window.whole(seen, n), points[n, :2].clone()) for n, id in enumerate(seen.ids)]
    parts = [region for region in regions(fit.model) if region.is_head or stage.feet]
    windows = list(shared_map(partial(windows_of, dino, stage.perception, parts), rows, "Heads and feet"))
    fit = fit if learned or not stage.triangles else on_finer_skin(fit, stage.triangles)
    skeleton, pins = fit.model.skeleton, evidence.joints
    on_head = torch.tensor(skeleton.lineage[:, skeleton.neck].any(1))
    held = pins.weights[:, on_head].any(1).nonzero()[:, 0].tolist() if pins else []
    done, templates = sculpted(fit, windows, evidence.targets.influence.cpu(), stage.rounds, learned, held, stage.own)
    return with_level_soles(fit, done) if stage.own else done, templates
