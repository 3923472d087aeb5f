"""BITE's stability check: does the animal stay standing under gravity?"""

import math

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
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

    Only its convex hull can touch a plane.
    """
    try:
        import pybullet
    except ImportError as error:
        raise Artic3dError('the stability check needs `pip install ".[stability]"`') from error
    mesh = trimesh.Trimesh(animal.posed()[:, [2, 0, 1]], animal.rig.surface.faces, process=False)  # Bullet's up is z
    points = mesh.vertices - mesh.center_mass
    inertia, axes = np.linalg.eigh(mesh.moment_inertia / mesh.mass)
    axes *= np.linalg.det(axes)
    world = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    try:
        pybullet.setGravity(0, 0, -GRAVITY, **world)
        plane = pybullet.createCollisionShape(pybullet.GEOM_PLANE, **world)
        corners = points[ConvexHull(points).vertices] @ axes
        hull = pybullet.createCollisionShape(pybullet.GEOM_MESH, vertices=corners.tolist(), **world)
        ground = pybullet.createMultiBody(0, plane, **world)
        body = pybullet.createMultiBody(
            1.0,
            hull,
            basePosition=(0, 0, DROP - points[:, 2].min()),
            baseOrientation=Rotation.from_matrix(axes).as_quat().tolist(),
            **world,
        )
        pybullet.changeDynamics(ground, -1, lateralFriction=FRICTION, **world)
        pybullet.changeDynamics(body, -1, lateralFriction=FRICTION, localInertiaDiagonal=inertia.tolist(), **world)
        start = Rotation.from_quat(pybullet.getBasePositionAndOrientation(body, **world)[1])
        for _ in range(int(SECONDS * RATE)):
            pybullet.stepSimulation(**world)
        turn = Rotation.from_quat(pybullet.getBasePositionAndOrientation(body, **world)[1]) * start.inv()
    finally:
        pybullet.disconnect(**world)
    return math.degrees(math.acos(np.clip(turn.apply((0, 0, 1))[2], -1, 1)))
