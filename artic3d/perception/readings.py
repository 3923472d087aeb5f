"""What the anatomy probe reads in photos."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.geometry.crops import Crop
from artic3d.perception.anatomy_probe import ANIMAL, NEIGHBOUR, OCCLUDER, joint_lineage, trained_probe
from artic3d.perception.dino import Dino, Embedding
from artic3d.runtime.devices import turn_on

CELLS = 2  # across a patch
SAME_WEIGHTS = 0.01  # the relative difference between two fingerprints of one model, in different precisions


@dataclass(frozen=True)
class Readings:
    """Of N crops. The maps speak of the animal, and mean nothing beside it."""

    parts: Tensor  # (N, C, C, PART_COUNT) uint8: each part's probability, in 255ths
    sides: Tensor  # (N, C, C, 1) on a paired limb: from -1, surely a right one, to 1, surely a left one
    normals: Tensor  # (N, C, C, 3) in the camera's axes
    confidence: Tensor  # (N, C, C, 1) from 0 to 1: one less the normal's expected error
    depth: Tensor  # (N, C, C, 1) from the animal's mean, in half-sides of the crop
    whole: Tensor  # (N, C, C, 1) the probability that the animal is there, seen or hidden
    plans: Tensor  # (N, plans + 1) probabilities; the last is that none fits
    limbs: Tensor  # (N, limbs) the probability that the animal has each
    facings: Tensor  # (N, AZIMUTHS) probabilities
    views: Tensor  # (N, 3, 3) about camera from model
    turns: Tensor  # (N, BONE_COUNT, 3) rotation vectors
    builds: Tensor  # (N, plans, JOINT_COUNT, 7) at rest, under each plan: the joint, its radius, its limb's flatness

    def __getitem__(self, rows: list[int]) -> Readings:
        return Readings(*(values[rows] for values in vars(self).values()))

    @staticmethod
    def join(rows: list[Readings]) -> Readings:
        return Readings(*(torch.cat(column) for column in zip(*(vars(row).values() for row in rows))))

    def reframed(self, old: Crop, new: Crop) -> Readings:
        """Those of one crop, for another of the same photo."""
        maps = {
            name: old.regrid(values[0], new, values.shape[1])[None].to(values.dtype)
            for name in ("parts", "sides", "normals", "confidence", "depth", "whole")
            for values in [getattr(self, name)]
        }
        return replace(self, **maps | {"depth": maps["depth"] * (old.side / new.side)})


class Scene(NamedTuple):
    """(4 H, 4 W) logits over the embedded patches of one crop."""

    animal: Tensor  # that the main one shows
    neighbour: Tensor  # that another does
    hiding: Tensor  # that something stands in front
    whole: Tensor  # that the main one is there, seen or not


def can_read(dino: Dino) -> bool:
    """Whether these are the tokens that the probe was trained on."""
    return torch.allclose(dino.fingerprint, trained_probe(dino.device).fingerprint.cpu(), rtol=SAME_WEIGHTS)


@torch.no_grad()
def read(embedding: Embedding, padding: tuple[int, int, int, int], device: torch.device) -> tuple[Readings, Scene]:
    """From the embedded patches of a crop, and the number left out on each side.

    It also returns what the mask is made from.
    """
    with turn_on(device):
        return _read(embedding, padding, device)


def _read(embedding: Embedding, padding: tuple[int, int, int, int], device: torch.device) -> tuple[Readings, Scene]:
    assert embedding.middle is not None
    probe, (rows, columns) = trained_probe(device), embedding.saliency.shape
    maps, summary = probe(
        probe.centred(*(layer[None].to(device, torch.float) for layer in (embedding.tokens, embedding.middle)))[0]
    )

    def whole_crop(values: Tensor, dtype: torch.dtype = torch.half) -> Tensor:
        return F.pad(values, [CELLS * side for side in padding], mode="replicate").permute(0, 2, 3, 1).to("cpu", dtype)

    builds, scene = summary.builds.cpu(), maps.scene[0].softmax(0)
    whole = F.interpolate(maps.whole, scale_factor=2, mode="bilinear")[0, 0].sigmoid()
    hidden = (whole - scene[ANIMAL]).relu() + scene[OCCLUDER] + scene[NEIGHBOUR] * whole
    readings = Readings(
        whole_crop((255 * maps.parts.softmax(1)).round(), torch.uint8),
        whole_crop((maps.side / 2).tanh()),
        whole_crop(maps.normals),
        whole_crop((1 - maps.spread.exp()).relu()),
        whole_crop(maps.depth * 2 * max(rows, columns) / (padding[0] + columns + padding[1])),
        whole_crop(maps.whole.sigmoid()),
        summary.plan.softmax(1).cpu(),
        summary.limbs.sigmoid().cpu(),
        summary.azimuth.softmax(1).cpu(),
        summary.view.cpu(),
        summary.turns.cpu(),
        torch.cat([joint_lineage() @ builds[..., :3], builds[..., 3:4].exp(), builds[..., 4:]], 3),
    )
    return readings, Scene(*torch.stack([scene[ANIMAL], scene[NEIGHBOUR], hidden, whole]).logit(1e-4).cpu())
