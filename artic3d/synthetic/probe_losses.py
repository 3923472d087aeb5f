"""How wrong the anatomy probe was about a lesson."""

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.model.body_plans import JOINTS, PART_COUNT, PLANS
from artic3d.perception.anatomy_probe import ANIMAL, AZIMUTHS, Maps, Summary, joint_lineage
from artic3d.synthetic.lessons import Lesson

SMALL_PARTS = 0.35  # a pixel weighs its part's area to minus this power, so that an ear counts beside a flank
OUTLINE_WEIGHT = 3  # of a cell where the scene changes
AZIMUTH_SHARPNESS = 30  # of the von Mises distribution that is taught
LOSS_WEIGHTS = {"parts": 2, "scene": 3, "side": 0.7, "normals": 0.5, "depth": 6, "whole": 1, "gate": 0.3}
LOSS_WEIGHTS |= {"plan": 0.3, "limbs": 1, "azimuth": 0.15, "view": 0.5, "turns": 1, "build": 1}


def on_cells(truth: Lesson) -> list[Tensor]:
    """The truth on the maps' cells, each of which takes one of its four at random: the animal's, if it has any."""
    scene, *rest = truth.maps()
    _, chosen = F.max_pool2d((scene == ANIMAL) + torch.rand_like(scene.float()), 2, return_indices=True)
    index = chosen.flatten(1)[:, None]
    layers = [values.reshape(len(scene), -1, scene[0].numel()) for values in (scene, *rest)]
    return [
        rows.gather(2, index.expand(-1, rows.shape[1], -1)).unflatten(2, chosen.shape[1:]).squeeze(1) for rows in layers
    ]


def losses(maps: Maps, summary: Summary, gate: Tensor, truth: Lesson) -> dict[str, Tensor]:
    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return ((values * weights).flatten(1).sum(1) / (weights.flatten(1).sum(1) + 1e-6)).mean()

    def logistic(logits: Tensor, wanted: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits.float(), wanted.float(), reduction="none")

    scene, (shown, whole, parts, sides, normals, depth) = truth.labels[:, 0].long(), on_cells(truth)
    animal = (shown == ANIMAL).float()
    areas = animal.new_ones(len(parts), PART_COUNT).scatter_add(1, parts.flatten(1), animal.flatten(1))
    weights = animal * areas.gather(1, parts.flatten(1)).view_as(animal) ** -SMALL_PARTS
    outline = F.avg_pool2d(scene.float(), 3, 1, 1, count_include_pad=False) != scene
    spread = maps.spread[:, 0].clamp(-4, 1)
    bins = torch.arange(AZIMUTHS, device=animal.device) * 2 * torch.pi / AZIMUTHS
    present = truth.joints[..., 0].isfinite()
    has_limb = torch.stack([present[:, rows.start] for rows in JOINTS.values()], 1)
    planned = (truth.plan < len(PLANS))[:, None]
    terms = {
        "parts": mean(-maps.parts.permute(0, 2, 3, 1).log_softmax(3).gather(3, parts[..., None])[..., 0], weights),
        "scene": mean(F.cross_entropy(maps.scene, scene, reduction="none"), 1 + (OUTLINE_WEIGHT - 1) * outline),
        "side": mean(logistic(maps.side[:, 0], sides > 0), weights * sides.abs()),
        "normals": mean(((maps.normals - normals).square().sum(1) + 1e-6).sqrt() * (-spread).exp() + spread, weights),
        "depth": mean((maps.depth[:, 0] - depth).abs(), weights),
        "whole": logistic(maps.whole[:, 0], whole).mean(),
        "gate": logistic(gate, F.avg_pool2d(animal, 2)).mean(),
        "plan": F.cross_entropy(summary.plan, truth.plan, label_smoothing=0.02),
        "limbs": logistic(summary.limbs, has_limb).mean(),
        "azimuth": F.cross_entropy(
            summary.azimuth, (AZIMUTH_SHARPNESS * (truth.azimuth[:, None] - bins).cos()).softmax(1)
        ),
        "view": (summary.view - truth.view).abs().mean(),
        "turns": mean((summary.turns - truth.turns).abs().sum(2), truth.turns.any(2) * planned),
        "build": mean(_build_errors(summary.builds, truth), present * planned),
    }
    return {name: LOSS_WEIGHTS[name] * term for name, term in terms.items()}


def _build_errors(builds: Tensor, truth: Lesson) -> Tensor:
    """(N, JOINT_COUNT), under the true plan: of each joint's place, the step to it, its radius and its flatness."""
    build = builds[torch.arange(len(builds), device=builds.device), truth.plan.clamp_max(len(PLANS) - 1)]
    joints, lineage = truth.joints.nan_to_num(1), joint_lineage().to(builds.device)
    steps = joint_lineage().inverse().to(builds.device) @ joints[..., :3]
    places = 0.5 * (lineage @ build[..., :3] - joints[..., :3]).abs() + 2 * (build[..., :3] - steps).abs()
    return (
        places.sum(2)
        + 0.5 * (build[..., 3] - joints[..., 3].log()).abs()
        + 0.5 * (build[..., 4:] - joints[..., 4:]).abs().sum(2)
    )
