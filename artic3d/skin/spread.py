"""A pose in which no limb touches another, so that fusing joins only what belongs together."""

import numpy as np
import torch
from torch import Tensor

from artic3d.geometry.rotations import from_vectors
from artic3d.geometry.symmetry import MIRROR
from artic3d.model.shape import RestParts
from artic3d.model.skeleton import Skeleton
from artic3d.model.skinning import posed_from_rest
from artic3d.runtime.adam import Adam

BEADS, FIRST_BEAD = 4, 0.25  # a bone; and the share of the way along it at which they start
BEAD_SWELLING = 1.1  # times their radii, where they repel
ROOTED_REACH, SOCKET_REACH = 1.1, 1.5  # in radii of the part that holds a limb: for the limb's beads, and the body's
TURN_WEIGHT = 2e-3  # of the squared turns, against the squared overlap
STEPS, RATE, BETAS = 60, 0.015, (0.7, 0.95)  # of Adam


def spread_limbs(skeleton: Skeleton, rest: RestParts, gap: float) -> Tensor:
    """(B, 3, 4) posed from rest. Strings of beads stand in for the parts, and repel those of other limbs."""
    share = torch.linspace(FIRST_BEAD, 1, BEADS)
    beads = torch.lerp(rest.starts[0, :, None], rest.ends[0, :, None], share[:, None])
    radii = torch.lerp(rest.radii[0, :, :1], rest.radii[0, :, 1:], share).flatten()
    limb = torch.tensor(skeleton.limbs).repeat_interleave(BEADS)
    reach = radii[:, None] + radii

    # A bead may touch the body while it is still close to where its limb grows out of it.
    sockets = rest.starts[0, limb]
    holders = rest.radii[0, np.array(skeleton.parents).clip(0)[limb]].amax(1)
    free = (limb > 0) & ((beads.flatten(0, 1) - sockets).norm(dim=1) > ROOTED_REACH * holders + radii)
    near_socket = torch.cdist(sockets, beads.flatten(0, 1)) < SOCKET_REACH * holders[:, None]
    apart = (limb[:, None] != limb) & free[:, None] & (free | (limb == 0) & ~near_socket)

    movable = torch.tensor([(bone.role != "body") * 1.0 for bone in skeleton.bones])[:, None]
    turns = torch.zeros(len(skeleton), 3)
    adam = Adam([(turns, 1)], BETAS)

    def transforms() -> Tensor:
        symmetric = (turns - turns[skeleton.twins] * torch.tensor(MIRROR)) / 2 * movable
        return posed_from_rest(from_vectors(symmetric)[None], rest.starts, skeleton.parents)[0]

    with torch.enable_grad():
        for _ in range(STEPS):
            moved = transforms()
            points = (beads @ moved[..., :3].mT + moved[:, None, :, 3]).flatten(0, 1)
            overlap = ((BEAD_SWELLING * reach + gap - torch.cdist(points, points)).relu() * apart).square().sum()
            adam.step(overlap + TURN_WEIGHT * turns.square().sum(), RATE)
    return transforms().detach()
