"""The anatomy probe: a small network that reads an animal's build from DINOv2's tokens.

Its weights were trained on generated creatures alone, by `python -m artic3d.synthetic.train_probe`.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from artic3d.model.body_plans import BONE_COUNT, JOINT_COUNT, JOINTS, LIMBS, PART_COUNT, PLANS
from artic3d.runtime.devices import constant

WEIGHTS = Path(__file__).with_name("anatomy_probe.safetensors")
BACKGROUND, ANIMAL, NEIGHBOUR, OCCLUDER = range(SCENE_CLASSES := 4)
AZIMUTHS = 24  # bins, the first of which is centred on a view from the front
TOKEN, WIDTH, BLOCKS, HEADS, CELL_WIDTH = 384, 256, 2, 4, 64
OWN_MEAN = 0.7  # the share of the animal's mean token that is removed
FREQUENCIES = 1.5, 3, 6  # of the waves that say where a patch lies, in radians over half of the longer side


class Maps(NamedTuple):
    """(N, C, 2 H, 2 W) over H by W patches. All but `scene` and `whole` speak of the animal, wherever it may be."""

    parts: Tensor  # logits
    side: Tensor  # the logit that a limb is a left one
    normals: Tensor  # in the camera's axes
    spread: Tensor  # the logarithm of the normal's expected error
    depth: Tensor  # from the animal's mean, in the picture's longer side
    whole: Tensor  # the logit that the animal is there, seen or hidden
    scene: Tensor  # logits, on cells half as wide again


class Summary(NamedTuple):
    """Of a whole picture."""

    plan: Tensor  # (N, plans + 1) logits; the last is that none fits
    limbs: Tensor  # (N, limbs) the logit that the animal has each, seen or not
    azimuth: Tensor  # (N, AZIMUTHS) logits
    view: Tensor  # (N, 3, 3) about camera from model
    turns: Tensor  # (N, BONE_COUNT, 3) rotation vectors
    builds: Tensor  # (N, plans, JOINT_COUNT, 7) under each plan: a joint's step, its log radius, its limb's flatness


MAP_CHANNELS = PART_COUNT, 1, 3, 1, 1, 1, 4 * SCENE_CLASSES
QUESTIONS = 3  # tokens that gather the kind of animal, its pose, and its build


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


POOL = 3  # patches a side, that speak as one to the rest of the picture
HEARD = 16  # channels that a patch takes from each of its four neighbours


class _Block(nn.Module):
    """Each patch hears the whole picture, coarsely, and then its neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.mlp = nn.LayerNorm(WIDTH), _mlp(WIDTH, 2 * WIDTH, WIDTH)
        self.ask, self.tell, self.hear = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, tokens: Tensor, grid: tuple[int, int]) -> Tensor:
        normed = self.norm(tokens)
        image = normed[:, QUESTIONS:].unflatten(1, grid)
        pooled = F.avg_pool2d(image.permute(0, 3, 1, 2), POOL, ceil_mode=True).flatten(2).mT
        keys, values = self.tell(torch.cat([normed[:, :QUESTIONS], pooled], 1)).unflatten(2, (2, HEADS, -1)).unbind(2)
        queries = self.ask(normed).unflatten(2, (HEADS, -1)).transpose(1, 2)
        weights = (queries @ (keys.permute(0, 2, 3, 1) / keys.shape[3] ** 0.5)).softmax(3)
        tokens = tokens + self.hear((weights @ values.transpose(1, 2)).transpose(1, 2).flatten(2))

        shifts = (1, -1, 0, 0), (-1, 1, 0, 0), (0, 0, 1, -1), (0, 0, -1, 1)
        groups = image[..., : len(shifts) * HEARD].split(HEARD, 3)
        beside = torch.cat([F.pad(group, (0, 0, *shift)) for group, shift in zip(groups, shifts)], 3).flatten(1, 2)
        return tokens + self.mlp(tokens + F.pad(beside, (WIDTH - beside.shape[2], 0, QUESTIONS, 0)))


class AnatomyProbe(nn.Module):
    fingerprint: Tensor  # of the feature model whose tokens it reads

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("fingerprint", torch.zeros(3))
        self.gate = nn.Linear(2 * TOKEN, 1)
        self.embed, self.place = nn.Linear(2 * TOKEN, WIDTH), nn.Linear(4 * len(FREQUENCIES), WIDTH)
        self.questions = nn.Parameter(torch.randn(QUESTIONS, WIDTH) / 4)
        self.blocks = nn.ModuleList(_Block() for _ in range(BLOCKS))
        self.cells = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * CELL_WIDTH), nn.GELU())
        self.maps = nn.Linear(CELL_WIDTH, sum(MAP_CHANNELS))
        self.kind = _mlp(WIDTH, WIDTH // 2, len(PLANS) + 1 + len(LIMBS))
        self.pose = _mlp(WIDTH, WIDTH, AZIMUTHS + 9 + 3 * BONE_COUNT)
        self.plans, self.build = nn.Parameter(torch.randn(len(PLANS), WIDTH)), _mlp(WIDTH, WIDTH, 7 * JOINT_COUNT)

    def centred(self, last: Tensor, middle: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(N, H, W, C) tokens, less most of the animal's mean; that mean; and the logits that weigh it.

        The mean says what the coat is like, and that a picture is a render. What is left is alike in photos.
        """
        tokens = torch.cat([F.layer_norm(layer, (TOKEN,)) for layer in (last, middle)], 3)
        gate = self.gate(tokens)
        weights = F.normalize(gate.detach().flatten(1).sigmoid() + 1e-4, p=1, dim=1)
        mean = (weights[:, None] @ tokens.flatten(1, 2))[:, None]
        return tokens - OWN_MEAN * mean, mean, gate[..., 0]

    def forward(self, centred: Tensor) -> tuple[Maps, Summary]:
        count, rows, columns, _ = centred.shape
        axes = [(2 * torch.arange(n, device=centred.device) + 1 - n) / max(rows, columns) for n in (rows, columns)]
        phases = (torch.cartesian_prod(*axes)[..., None] * constant(FREQUENCIES, axes[0])).flatten(1)
        patches = self.embed(centred.flatten(1, 2)) + self.place(torch.cat([phases.sin(), phases.cos()], 1))
        tokens = torch.cat([self.questions.to(patches.dtype).expand(count, -1, -1), patches], 1)
        for block in self.blocks:
            tokens = block(tokens, (rows, columns))

        cells = self.cells(tokens[:, QUESTIONS:]).view(count, rows, columns, 2, 2, -1).transpose(2, 3)
        values = self.maps(cells.reshape(count, 2 * rows, 2 * columns, -1)).float().permute(0, 3, 1, 2)
        parts, side, normals, spread, depth, whole, scene = values.split(MAP_CHANNELS, 1)
        maps = Maps(parts, side, F.normalize(normals, dim=1), spread, depth / 4, whole, F.pixel_shuffle(scene, 2))

        plan, limbs = self.kind(tokens[:, 0]).float().split([len(PLANS) + 1, len(LIMBS)], 1)
        azimuth, view, turns = self.pose(tokens[:, 1]).float().split([AZIMUTHS, 9, 3 * BONE_COUNT], 1)
        builds = self.build(F.layer_norm(tokens[:, 2, None], (WIDTH,)) + self.plans).float().unflatten(2, (-1, 7))
        builds = builds * constant([0.25] * 3 + [1] + [0.25] * 3, builds) + constant([0, 0, 0, -2.5, 0, 0, 0], builds)
        return maps, Summary(plan, limbs, azimuth, view.unflatten(1, (3, 3)), turns.unflatten(1, (-1, 3)) / 2, builds)


@cache
def joint_lineage() -> Tensor:
    """(JOINT_COUNT, JOINT_COUNT): the matrix that sums the steps from joint to joint into places."""
    table = torch.eye(JOINT_COUNT)
    for name, limb in LIMBS.items():
        for joint in range(JOINTS[name].start, JOINTS[name].stop):
            if joint > JOINTS[name].start:
                table[joint] += table[joint - 1]
            elif limb.parent:
                table[joint] += table[JOINTS[limb.parent].start + limb.anchor]
    return table


@cache
def trained_probe(device: torch.device) -> AnatomyProbe:
    with torch.random.fork_rng([]):  # the caller's random numbers stay as they were
        probe = AnatomyProbe()
    weights = {name: values.float() for name, values in safetensors.torch.load_file(WEIGHTS).items()}
    probe.load_state_dict(weights, assign=True)
    return probe.requires_grad_(False).eval().to(device)
