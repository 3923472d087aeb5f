"""A file's joints. Their names, order and axes are the body plan's, so that a clip plays on any of its animals."""

from dataclasses import dataclass

import torch
from torch import Tensor

from artic3d.model.axes import across_of, bone_axes
from artic3d.model.body_plans import LIMBS
from artic3d.model.rig import Rig

DIVIDED = "neck", "tail"  # a short one is fitted with fewer bones than the plan has
# The axis that a bone's x lies nearest to, for the limbs that may point to the side. For the others it is the left.
ACROSS = dict.fromkeys(("wing", "pectoral_fin", "pelvic_fin", "fluke"), (0, 0, 1.0))
ALONG_IT = 0.97  # the cosine from which a bone lies too near that axis for it to say anything


@dataclass(frozen=True)
class Armature:
    """J joints, of which the first is the root, on the ground."""

    names: list[str]
    parents: list[int]
    bones: list[int]  # the rig's bone that each is, or -1 for the root and for a spare joint, which has no skin
    places: Tensor  # (J, 3) over the ground
    axes: Tensor  # (J, 3, 3); y runs along the bone, as Blender draws bones

    @staticmethod
    def of(rig: Rig) -> Armature:
        skeleton, vectors, ground = rig.skeleton, rig.ends - rig.starts, torch.tensor([0, rig.floor, 0])
        usual = torch.tensor([ACROSS.get(s.limb if s else "", (1.0, 0, 0)) for s in skeleton.stretches])
        unclear = torch.cosine_similarity(usual, vectors).abs()[:, None] > ALONG_IT
        axes = bone_axes(vectors, torch.where(unclear, across_of(vectors), usual))
        rows, holders = [("root", -1, -1, ground, torch.eye(3))], {-1: 0}
        for n, (bone, parent) in enumerate(zip(skeleton.bones, skeleton.parents)):
            rows.append((bone.name, holders[parent], n, rig.starts[n], axes[n]))
            limb, _, number = bone.name.partition("_")
            if limb in DIVIDED and number.isdecimal():
                for spare in (f"{limb}_{k + 1}" for k in range(int(number), LIMBS[limb].bones)):
                    if skeleton.named(spare) is not None:
                        break
                    rows.append((spare, len(rows) - 1, -1, rig.ends[n], axes[n]))
            holders[n] = len(rows) - 1
        names, parents, bones, places, frames = map(list, zip(*rows))
        return Armature(names, parents, bones, torch.stack(places) - ground, torch.stack(frames))

    @property
    def joint_of_bone(self) -> Tensor:
        return (torch.tensor(self.bones) >= 0).nonzero()[:, 0]

    @property
    def offsets(self) -> Tensor:
        """(J - 1, 3) of each joint but the root, in its parent's axes."""
        above = self.parents[1:]
        return (self.axes[above].mT @ (self.places[1:] - self.places[above])[..., None])[..., 0]

    def local(self, rotations: Tensor) -> Tensor:
        """(K, J - 1, 3, 3) each against its parent's axes, from the rig's (K, B, 3, 3)."""
        padded = torch.cat([rotations, torch.eye(3).expand(len(rotations), 1, 3, 3)], 1)[:, self.bones[1:]]
        return self.axes[self.parents[1:]].mT @ padded @ self.axes[1:]
