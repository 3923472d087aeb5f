"""How well the trained anatomy probe reads creatures that it has never seen."""

from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.model.body_plans import LIMB_OF_PART, LIMBS
from artic3d.perception.anatomy_probe import ANIMAL, AZIMUTHS, trained_probe
from artic3d.perception.dino import Dino
from artic3d.synthetic.lessons import lessons
from artic3d.synthetic.probe_losses import on_cells

HELD_OUT_SEED, BATCH = 1_000_003, 2  # the shipped weights were trained with seed 0
FACING_TOLERANCE = 30  # degrees


def degrees(ours: Tensor, theirs: Tensor) -> Tensor:
    return F.cosine_similarity(ours, theirs).clamp(-1, 1).acos().rad2deg()


@torch.no_grad()
def held_out_scores(dino: Dino, creatures: int) -> dict[str, float]:
    """Each is a mean over the creatures. Parts, limbs, sides, normals and depth are judged where the animal shows."""
    limbs = torch.tensor([list(LIMBS).index(limb) for limb in LIMB_OF_PART], device=dino.device)
    probe, scores = trained_probe(dino.device), defaultdict(list)
    for lesson in lessons(dino, creatures, BATCH, HELD_OUT_SEED):
        maps, summary = probe(probe.centred(*(layer.float() for layer in lesson.layers))[0])
        scene, _, parts, sides, normals, depth = on_cells(lesson)
        animal, ours, theirs = scene == ANIMAL, maps.scene.argmax(1) == ANIMAL, lesson.labels[:, 0] == ANIMAL
        for name, (values, where) in {
            "part right": (maps.parts.argmax(1) == parts, animal),
            "limb right": (limbs[maps.parts.argmax(1)] == limbs[parts], animal),
            "side right": (maps.side[:, 0] * sides > 0, animal & (sides != 0)),
            "normals' error, degrees": (degrees(maps.normals, normals), animal),
            "depth error, of the crop": ((maps.depth[:, 0] - depth).abs(), animal),
            "mask IoU": (ours & theirs, ours | theirs),
        }.items():
            scores[name].append((values * where).sum((1, 2)) / where.sum((1, 2)))
        turn = summary.azimuth.argmax(1) * 2 * torch.pi / AZIMUTHS - lesson.azimuth
        scores["facing right"].append(turn.cos().acos().rad2deg() < FACING_TOLERANCE)
        scores["body plan right"].append(summary.plan.argmax(1) == lesson.plan)
    return {name: float(torch.cat(rows).float().nanmean()) for name, rows in scores.items()}
