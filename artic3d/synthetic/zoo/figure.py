"""A creature at rest: its limbs' joints, and the pieces that hang on them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from artic3d.geometry.symmetry import MIRROR
from artic3d.model.body_plans import BONE_COUNT, BONES, JOINT_COUNT, JOINTS, LIMBS, MARK_PARTS, PARTS
from artic3d.synthetic.zoo.loft import Numbers, along, loft, spikes

JOINT_BLEND = 0.3  # of a bone, on each side of a joint


@dataclass(frozen=True)
class Look:
    colour: Numbers | None = None  # None lets the coat show
    start: float = -1.0  # the share of the piece from which that colour covers it
    fur: float = 1.0  # times the coat's length
    gloss: float = 0.0


COATED = Look()


class Mesh(NamedTuple):
    """Everything but the faces has a row a vertex."""

    points: np.ndarray  # (V, 3)
    flow: np.ndarray  # (V, 3) the direction in which hair lies
    paint: np.ndarray  # (V, 12) in the order of PAINT
    labels: np.ndarray  # (V, 2) the part, and the side: 1 left, -1 right, 0 on the midline
    bones: np.ndarray  # (V, 2)
    weights: np.ndarray  # (V,) of the second bone
    faces: np.ndarray

    def moved(self, turn: np.ndarray, shift: np.ndarray) -> Mesh:
        return self._replace(points=self.points @ turn.T + shift, flow=self.flow @ turn.T)

    def on(self, limb: str) -> np.ndarray:
        """(V,) bool"""
        return (PARTS[limb].start <= self.labels[:, 0]) & (self.labels[:, 0] < PARTS[limb].stop)

    @staticmethod
    def join(meshes: list[Mesh]) -> Mesh:
        firsts = np.cumsum([0] + [len(mesh.points) for mesh in meshes])
        shifted = [mesh._replace(faces=mesh.faces + first) for mesh, first in zip(meshes, firsts)]
        return Mesh(*(np.concatenate(column) for column in zip(*shifted)))


PAINT = {"place": 3, "colour": 3, "cover": 1, "underside": 1, "distance": 1, "radius": 1, "fur": 1, "gloss": 1}


def piece(curves: np.ndarray, look: Look, flat: Numbers = (0, 0, 0), fine: bool = True) -> tuple[Mesh, np.ndarray]:
    """Tubes that hang on nothing yet; and how far along its tube each vertex lies, as a (K, S, R) share."""
    tubes = loft(curves.reshape(-1, *curves.shape[-2:]), flat, *((14, 5) if fine else (5, 2)))
    shape = tubes.points.shape[:3]
    paint = np.empty((*shape, sum(PAINT.values())), np.float32)
    paint[..., :3], paint[..., 3:6] = (
        tubes.points,
        np.reshape(np.zeros(3) if look.colour is None else look.colour, (-1, 1, 1, 3)),
    )
    cover = (look.colour is not None) * ((tubes.shares - look.start) * 8 + 0.5).clip(0, 1)
    for column, values in enumerate(
        (cover, -tubes.outwards[..., 1], tubes.distances, tubes.radii, look.fur, look.gloss)
    ):
        paint[..., 6 + column] = values
    points, flow = tubes.points.reshape(-1, 3), np.broadcast_to(tubes.tangents, (*shape, 3)).reshape(-1, 3)
    zeros = np.zeros((len(points), 2), int)
    mesh = Mesh(points, flow, paint.reshape(len(points), -1), zeros, zeros, np.zeros(len(points)), tubes.faces)
    return mesh, np.broadcast_to(tubes.shares, shape)


@dataclass
class Figure:
    plan: str | None  # None for a creature that is of no body plan
    joints: dict[str, np.ndarray] = field(default_factory=dict)  # (bones + 1, 4) points and radii; left, if paired
    flats: dict[str, np.ndarray] = field(default_factory=dict)
    pieces: list[Mesh] = field(default_factory=list)

    def limb(
        self,
        name: str,
        joints: np.ndarray,
        look: Look = COATED,
        flat: Numbers = (0, 0, 0),
        outline: Numbers | None = None,
    ) -> None:
        """With an `outline` of radii, it is drawn with those, and its joints' radii only sum it up."""
        self.skeleton(name, joints, flat)
        if outline is not None:
            joints = np.column_stack([along(joints, np.linspace(0, 1, np.size(outline)))[:, :3], outline])
        self.add(name, (0, 1), joints, look, flat)

    def skeleton(self, name: str, joints: np.ndarray, flat: Numbers = (0, 0, 0)) -> None:
        """A limb with nothing drawn on it."""
        self.joints[name] = along(joints, np.linspace(0, 1, LIMBS[name].bones + 1))
        self.flats[name] = np.array(flat, float)

    def add(
        self,
        name: str,
        span: Numbers,
        curves: np.ndarray,
        look: Look = COATED,
        flat: Numbers = (0, 0, 0),
        part: str | None = None,
        fine: bool = True,
    ) -> None:
        """Hang tubes on a limb. They follow it over a span of shares, or each stays fixed at a (K, 1) or one share.

        What lies left of the midline gets a twin on the right.
        """
        limb, (mesh, shares) = LIMBS[name], piece(curves, look, flat, fine)
        ends = np.atleast_2d(span)[..., None, None]
        share = (ends[:, 0] + (ends[:, -1] - ends[:, 0]) * shares).ravel().clip(0, 1 - 1e-6)
        joint = (share * limb.bones).round().astype(int)
        bones = BONES[name].start + np.column_stack([joint - 1, joint]).clip(0, limb.bones - 1)
        weights = ((share * limb.bones - joint) / (2 * JOINT_BLEND) + 0.5).clip(0, 1)
        parts = PARTS[name].start + (share * limb.parts).astype(int)
        if part:
            parts = np.full_like(parts, MARK_PARTS[part] if part in MARK_PARTS else PARTS[part].start)
        backwards = name in ("spine", "neck", "head")
        labels = np.column_stack([parts, np.full_like(parts, limb.paired)])
        mesh = mesh._replace(flow=mesh.flow * (-1) ** backwards, labels=labels, bones=bones, weights=weights)
        self.pieces.append(mesh)
        if limb.paired or curves[..., 0].min() > 0:
            paint = mesh.paint.copy()
            paint[:, 0] *= -1
            right = mesh.points * MIRROR, mesh.flow * MIRROR, paint, labels * (1, -1), bones + limb.bones * limb.paired
            self.pieces.append(Mesh(*right, weights, mesh.faces[:, ::-1]))

    def ball(
        self, name: str, share: float, centre: np.ndarray, radius: float, look: Look = COATED, part: str | None = None
    ) -> None:
        self.add(name, share, spikes(centre[:3], np.array([0, 0, 0.1 * radius]), [radius] * 2), look, part=part)

    def table(self) -> np.ndarray:
        """(JOINT_COUNT, 7): each joint, its radius, and its limb's flatness. A missing limb's rows are not numbers."""
        table = np.full((JOINT_COUNT, 7), np.nan, np.float32)
        for name, joints in self.joints.items():
            table[JOINTS[name], :4], table[JOINTS[name], 4:] = joints, self.flats[name]
        return table

    def posed(self, turns: np.ndarray) -> Mesh:
        """By (BONE_COUNT, 3) rotation vectors in degrees, about the model's axes and relative to each parent."""
        transforms, local = np.zeros((BONE_COUNT, 3, 4)), Rotation.from_rotvec(turns, degrees=True).as_matrix()
        for name in (name for name in LIMBS if name in self.joints):
            limb = LIMBS[name]
            for side in range(1 + limb.paired):
                above = np.eye(3, 4)
                if limb.parent:
                    holder = LIMBS[limb.parent]
                    bone = min(limb.anchor, holder.bones - 1) + side * holder.paired * holder.bones
                    above = transforms[BONES[limb.parent].start + bone]
                for n, joint in enumerate(self.joints[name][:-1, :3] * (MIRROR if side else 1)):
                    bone = BONES[name].start + side * limb.bones + n
                    turn = above[:, :3] @ local[bone]
                    above = transforms[bone] = np.column_stack([turn, above @ [*joint, 1] - turn @ joint])
        mesh = Mesh.join(self.pieces)
        first, second = transforms.astype(np.float32)[mesh.bones.T]
        blend = first + (second - first) * mesh.weights[:, None, None].astype(np.float32)
        points, flow = (np.einsum("vij,vj->vi", blend[..., :3], v.astype(np.float32)) for v in mesh[:2])
        return mesh._replace(points=points + blend[..., 3], flow=flow)
