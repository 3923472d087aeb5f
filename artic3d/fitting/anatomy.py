"""What the anatomy probe's readings mean for a model: which vertex a token may match, and where a search starts."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation
from torch import Tensor

from artic3d.geometry.rotations import as_angles
from artic3d.geometry.sampling import sample_crop
from artic3d.geometry.segments import nearest_on_segment
from artic3d.model.animal import Model
from artic3d.model.body_plans import BONE_COUNT, BONES, LIMB_OF_PART, LIMBS, MARK_PARTS, MARKS, PART_COUNT, PARTS
from artic3d.model.pose import Poses
from artic3d.model.skeleton import Skeleton
from artic3d.perception.anatomy_probe import AZIMUTHS
from artic3d.perception.readings import Readings
from artic3d.runtime.devices import constant

PAIRED = [LIMBS[limb].paired for limb in LIMB_OF_PART]


@dataclass(frozen=True)
class AnatomyTargets:
    parts: Tensor  # (N, P, PART_COUNT) probabilities, at each photo's tokens
    sides: Tensor  # (N, P) from -1, surely on a right limb, to 1
    angles: Tensor  # (N, 3) of the camera
    turns: Tensor  # (N, BONE_COUNT, 3)
    limbs: Tensor  # (N, limbs) the probability that the animal has each

    def __getitem__(self, rows: list[int]) -> AnatomyTargets:
        return AnatomyTargets(*(values[rows] for values in vars(self).values()))

    @staticmethod
    def of(readings: Readings, points: Tensor, features: Tensor, device: torch.device) -> AnatomyTargets:
        """At (N, P, 2) tokens with (N, P, D) features."""

        def at_tokens(maps: Tensor) -> Tensor:
            return torch.cat([sample_crop(m.permute(2, 0, 1)[None].float(), p[None]).mT for m, p in zip(maps, points)])

        parts = F.normalize(at_tokens(readings.parts), p=1, dim=2)
        sides = at_tokens(readings.sides)[..., 0] * (parts @ torch.tensor(PAIRED).float())
        parts, credit = _by_consensus(parts, features)
        sides = sides * credit
        angles = as_angles(readings.views * torch.tensor([1, -1, -1])[:, None], "yxz")
        turns = torch.polar(readings.facings, torch.arange(AZIMUTHS) * 2 * torch.pi / AZIMUTHS)
        angles[:, 0] = (turns.sum(1) + torch.exp(1j * angles[:, 0]) / 2).angle()  # it reads the azimuth in two ways
        return AnatomyTargets(*(v.to(device) for v in (parts, sides, angles, readings.turns, readings.limbs)))


FEWEST_WITNESSES, MOST_WITNESSES = 6, 24  # photos
OWN_SAY = 0.6  # of a photo's reading, where the others bear it out as well as is usual


def _by_consensus(parts: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
    """Parts blended with those of the most like token in other photos; and each photo's (N, 1) credit, from 0 to 1.

    The probe may take one photo's tail for a head, but the features still know it for what the others call a tail.
    """
    if len(parts) < FEWEST_WITNESSES:
        return parts, torch.ones(len(parts), 1)
    witnesses, theirs = range(0, len(parts), -(-len(parts) // MOST_WITNESSES)), torch.zeros_like(parts)
    for witness in witnesses:
        likeness, token = (features @ features[witness].T).max(2)
        likeness[witness] = 0
        theirs += likeness.relu()[..., None] ** 4 * parts[witness][token]
    theirs = F.normalize(theirs + 1e-9 * parts, p=1, dim=2)
    agreement = (parts * theirs).sqrt().sum(2).mean(1, keepdim=True)
    credit = (agreement / agreement.median()).clamp_max(1) ** 4
    return torch.lerp(theirs, parts, OWN_SAY * credit[..., None]), credit


MATCH_COSTS = "parts", "sides"  # the names of their weights
NEIGHBOURLY, REACH = 0.7, 0.07  # a vertex's likeness to the part beside it, and the distance over which that fades
UNNAMED = 0.5  # its likeness to every part, if its bone is of no limb that the probe knows


def part_costs(model: Model, vertices: Tensor, targets: AnatomyTargets, tokens: int) -> tuple[Tensor, Tensor]:
    """Of matching the first tokens to (2, P) mirror pairs of vertices, each from 0 to 1.

    They are (N, tokens, 2 P), for being another part and for lying on the other side.
    """
    skeleton, rest = model.skeleton, model.shape()
    places, bones = model.surface.vertices(rest)[0].T[vertices[0]].cpu(), model.surface.part[vertices].cpu()
    starts, ends = (joints[0].cpu()[bones[0]].numpy() for joints in (rest.starts, rest.ends))
    shares, _ = nearest_on_segment(places.numpy(), starts, ends - starts)
    own = torch.zeros(PART_COUNT, len(places))
    for vertex, (bone, share) in enumerate(zip(bones[0].tolist(), shares)):
        if stretch := skeleton.stretches[bone]:
            parts = range(PART_COUNT)[PARTS[stretch.limb]]
            along = stretch.start + share * (stretch.end - stretch.start)
            own[parts[min(int(along * len(parts)), len(parts) - 1)], vertex] = 1
    near = NEIGHBOURLY * (-(torch.cdist(places, places) / REACH).square() / 2).clamp_min(-30).exp()
    likeness = torch.stack([(near * row).amax(1) for row in own]).maximum(own)
    likeness[list(MARK_PARTS.values())] = likeness[list(MARKS.values())]
    likeness[MARK_PARTS["folded_wing"]] = torch.cat([likeness[PARTS["spine"]], likeness[PARTS["wing"]]]).amax(0)
    likeness[:, own.sum(0) == 0] = UNNAMED
    sides = constant([bone.side for bone in skeleton.bones], targets.sides)[model.surface.part[vertices.flatten()]]
    wrong_side = (-targets.sides[:, :tokens, None] * sides).relu()
    return (1 - targets.parts[:, :tokens] @ likeness.repeat(1, 2).to(vertices.device)).relu(), wrong_side


def in_read_pose(poses: Poses, model: Model, targets: AnatomyTargets) -> Poses:
    """From the angles and with the joints that the probe read. A bone takes the turns of those that it stands for."""
    shares = np.zeros((len(model.skeleton), BONE_COUNT), np.float32)
    for row, bone, stretch in zip(shares, model.skeleton.bones, model.skeleton.stretches):
        if stretch and LIMBS[stretch.limb].paired == bool(bone.side):
            count = LIMBS[stretch.limb].bones
            first, places = BONES[stretch.limb].start + count * (bone.side < 0), np.arange(count) / count + 1e-6
            row[first : first + count] = (stretch.start <= places) & (places < stretch.end - 1e-6)
    turns = torch.tensor(shares, device=poses.joints.device) @ targets.turns[poses.photo]
    joints = torch.einsum("bij,mbj->mbi", model.axes.inverse(), turns).contiguous()
    return replace(poses, angles=targets.angles[poses.photo], joints=joints)


LACKING = 0.15  # the probability below which an animal lacks a limb, or has folded it
SIZES = {"horn": 0.06, "wing": 0.55}  # that it then has


def with_own_limbs(poses: Poses, model: Model, targets: AnatomyTargets) -> Poses:
    """Antlers shrink away on the animals that lack them, and wings lie along the bodies of those that do not fly."""
    skeleton, poses = model.skeleton, poses[:]
    for bone in skeleton.optional:
        if stretch := skeleton.stretches[first := skeleton.limbs[bone]]:
            lacking, role = (
                targets.limbs[poses.photo, list(LIMBS).index(stretch.limb)] < LACKING,
                skeleton.bones[bone].role,
            )
            poses.sizes[:, bone] = torch.where(lacking, SIZES[role], 1)
            if role == "wing" and bone == first:
                folded = model.axes[bone].inverse() @ _folding(skeleton, bone).to(lacking.device)
                poses.joints[:, bone] = torch.where(lacking[:, None], folded, poses.joints[:, bone])
    return poses


def _folding(skeleton: Skeleton, first: int) -> Tensor:
    """The rotation vector that points a wing at the tail, with its upper side outwards."""
    wing = [bone for bone, limb in zip(skeleton.bones, skeleton.limbs) if limb == first]
    span, backwards = (
        np.subtract(wing[-1].end, wing[0].start),
        np.subtract(skeleton.bones[0].start, skeleton.bones[0].end),
    )
    turn, _ = Rotation.align_vectors([backwards, (wing[0].side, 0, 0)], [span, (0, 1, 0)], [np.inf, 1])
    return torch.tensor(turn.as_rotvec()).float()
