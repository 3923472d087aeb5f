"""BITE's stability check: does the animal stay standing under gravity?"""

import math

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from artic3d.model.rig import Animal
from artic3d.runtime.devices import one_thread
from artic3d.runtime.errors import Artic3dError

SECONDS, RATE = 3.0, 240
FALLEN = 30.0  # degrees
DROP = 0.004  # the height from which it is set down, in the model's units
GRAVITY, FRICTION = 9.81, 1.0


@one_thread()
def tilt_after_drop(animal: Animal) -> float:
    """Degrees by which it has tipped, as a statue of even density set down on the ground that its fit implies.

    Each bone's vertices make one convex piece, so it stands on its own feet, with the gaps between them open.
    """
    try:
        import pybullet
    except ImportError as error:
        raise Artic3dError('the stability check needs `pip install ".[stability]"`') from error
    surface = animal.rig.surface
    mesh = trimesh.Trimesh(animal.posed().numpy()[:, [2, 0, 1]], surface.faces, process=False)  # Bullet's up is z
    points = mesh.vertices - mesh.center_mass
    inertia, axes = np.linalg.eigh(mesh.moment_inertia / mesh.mass)
    world = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    try:
        pybullet.setGravity(0, 0, -GRAVITY, **world)
        ground = pybullet.createMultiBody(0, pybullet.createCollisionShape(pybullet.GEOM_PLANE, **world), **world)
        groups = (points[surface.part.numpy() == bone] for bone in range(len(animal.rig.skeleton)))
        pieces = [
            pybullet.createCollisionShape(pybullet.GEOM_MESH, vertices=group.tolist(), **world)
            for group in groups
            if len(group) > 3
        ]
        count = len(pieces)
        link = {
            "linkMasses": 0,
            "linkVisualShapeIndices": -1,
            "linkParentIndices": 0,
            "linkJointTypes": pybullet.JOINT_FIXED,
            "linkJointAxis": (0, 0, 1),
            **dict.fromkeys(("linkPositions", "linkInertialFramePositions"), (0, 0, 0)),
            **dict.fromkeys(("linkOrientations", "linkInertialFrameOrientations"), (0, 0, 0, 1)),
        }
        body = pybullet.createMultiBody(
            baseMass=1.0,
            basePosition=(0, 0, DROP - points[:, 2].min()),
            baseInertialFrameOrientation=Rotation.from_matrix(axes * np.linalg.det(axes)).as_quat().tolist(),
            linkCollisionShapeIndices=pieces,
            **{name: [value] * count for name, value in link.items()},
            **world,
        )
        pybullet.changeDynamics(body, -1, localInertiaDiagonal=inertia.tolist(), **world)
        for thing, piece in [(ground, -1), *((body, piece) for piece in range(count))]:
            pybullet.changeDynamics(thing, piece, lateralFriction=FRICTION, **world)
        start = Rotation.from_quat(pybullet.getBasePositionAndOrientation(body, **world)[1])
        for _ in range(int(SECONDS * RATE)):
            pybullet.stepSimulation(**world)
        turn = Rotation.from_quat(pybullet.getBasePositionAndOrientation(body, **world)[1]) * start.inv()
    finally:
        pybullet.disconnect(**world)
    return math.degrees(math.acos(np.clip(turn.apply((0, 0, 1))[2], -1, 1)))
