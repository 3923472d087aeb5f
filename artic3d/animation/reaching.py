"""A leg's inverse kinematics, frame by frame."""

from typing import Any

import numpy as np
from numpy import ndarray

from artic3d.model.chains import rodrigues
from artic3d.runtime.compiled import serial


@serial
def solve_frames(
    bodies: ndarray,
    goals: ndarray,
    rolls: ndarray,
    airborne: ndarray,
    hip: ndarray,
    plane: ndarray,
    bones: ndarray,
    tables: ndarray,
    across: float,
    reach: float,
    sprawls: bool,
    curl: float,
    steepest: float,
    rotations: ndarray,
) -> None:
    """Fills in the rotations that `Leg.solve` returns."""
    wanted, tip, changes, left = np.empty(3), np.empty(3), np.empty(tables.shape[2]), (1.0, 0.0, 0.0)
    axis, a, b = ((0.0, 1.0, 0.0), 2, 0) if sprawls else (left, 1, 2)
    hinge = np.float64(plane[0, 0]), np.float64(plane[0, 1]), np.float64(plane[0, 2])
    swing, aim, shin = np.empty((3, 3), np.float32), np.empty((3, 3), np.float32), np.empty((3, 3), np.float32)
    for k, body in enumerate(bodies):
        for i in range(3):
            wanted[i] = -hip[i]
            for j in range(3):
                wanted[i] += (goals[k, j] - body[j, 3]) * body[j, i]
        distance = np.sqrt(wanted[0] ** 2 + wanted[1] ** 2 + wanted[2] ** 2)
        end = _fold(tables, airborne[k], bones, across, min(distance, reach), changes)
        for i in range(3):
            tip[i] = across * plane[0, i] + end.real * plane[1, i] + end.imag * plane[2, i]

        # First it swings in the plane of its step, which no nearness of foot and hip can upset.
        _turn(axis, np.arctan2(wanted[b], wanted[a]) - np.arctan2(tip[b], tip[a]), swing)
        x, y, z = [swing[i, 0] * tip[0] + swing[i, 1] * tip[1] + swing[i, 2] * tip[2] for i in range(3)]
        normal = y * wanted[2] - z * wanted[1], z * wanted[0] - x * wanted[2], x * wanted[1] - y * wanted[0]
        sine = max(np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2), 1e-20)
        _turn(normal, np.arctan2(sine, x * wanted[0] + y * wanted[1] + z * wanted[2]) / sine, aim)
        _multiply(aim, swing, rotations[k, 0])
        for joint, change in enumerate(changes):
            _turn(hinge, change, rotations[k, joint + 1])
        if rotations.shape[1] > len(bones):
            _multiply(rotations[k, 0], _turn(hinge, changes.sum(), swing), aim)
            _multiply(body, aim, shin)
            hanging = min(np.arctan2(shin[2, 1], shin[1, 1]) + curl, steepest)
            _multiply(shin.T, _turn(left, rolls[k] + airborne[k] * (hanging - rolls[k]), swing), rotations[k, -1])


@serial
def _fold(
    tables: ndarray, airborne: float, bones: ndarray, across: float, distance: float, changes: ndarray
) -> complex:
    """Fills in the joints' turns that make the leg so long, and returns where it then ends in its plane."""
    before, shortest = np.empty_like(changes), np.inf
    for row in range(tables.shape[1]):
        for j in range(len(changes)):
            before[j], changes[j] = changes[j], tables[0, row, j] + airborne * (tables[1, row, j] - tables[0, row, j])
        length = np.hypot(across, abs(_end(bones, changes)))
        if length <= distance:
            for j in range(len(changes) if row else 0):
                changes[j] += (distance - length) / max(shortest - length, 1e-9) * (before[j] - changes[j])
            break
        shortest = min(shortest, length)
    return _end(bones, changes)


@serial
def _end(bones: ndarray, changes: ndarray) -> complex:
    end, angle = complex(bones[0]), 0.0
    for j, change in enumerate(changes):
        angle += change
        end += bones[j + 1] * complex(np.cos(angle), np.sin(angle))
    return end


@serial
def _turn(axis: tuple[Any, Any, Any], angle: float, rotation: ndarray) -> ndarray:
    rodrigues(np.array((axis[0] * angle, axis[1] * angle, axis[2] * angle), np.float32), rotation)
    return rotation


@serial
def _multiply(first: ndarray, second: ndarray, product: ndarray) -> None:
    for i in range(3):
        for j in range(3):
            product[i, j] = first[i, 0] * second[0, j] + first[i, 1] * second[1, j] + first[i, 2] * second[2, j]
