"""From the optimiser's parameters to finished animals."""

from dataclasses import replace

import torch
from torch import Tensor

from artic3d.fitting.fit import Fit
from artic3d.geometry.camera import Camera
from artic3d.model.pose import joint_rotations
from artic3d.model.rig import Animal, Rig, pitched
from artic3d.model.shape import RestParts
from artic3d.perception.observations import Observations
from artic3d.render.raster import Raster

STEEPEST = 0.3  # the most that the rest pose is pitched to bring all its feet down
PITCHES, PITCH_COST = 241, 1e-3  # that are tried; and what settles a tie between them


@torch.no_grad()
def species_rig(fit: Fit) -> Rig:
    rest = fit.model.shape()
    return _rigs(fit, rest, fit.model.surface.vertices(rest))[0][0]


@torch.no_grad()
def animals(fit: Fit, seen: Observations) -> list[Animal]:
    poses = fit.poses
    rotations = joint_rotations(poses.joints, fit.model.axes).cpu()
    views = (poses.camera_from_model(), poses.perspective, poses.zoom.exp(), poses.shift)
    rest, result = fit.model.shape(poses.photo), []
    own_bone = torch.eye(len(fit.model.skeleton), device=poses.zoom.device)
    starts, ends = (fit.model.shrunk(joints.mT, own_bone, rest, poses).mT for joints in (rest.starts, rest.ends))
    for n, (rig, level) in enumerate(_rigs(fit, replace(rest, starts=starts, ends=ends), fit.finished().rest)):
        # The rest pose was turned about the root joint, so the same pose is now: turn back, then as before.
        turned = level @ rotations[n] @ level.T
        turned[0] = rotations[n, 0] @ level.T
        crop = seen.crops[n]
        rotation, perspective, zoom, shift = (values[n].cpu() for values in views)
        camera = Camera(
            rotation,
            perspective,
            zoom * crop.side / 2,
            torch.tensor([crop.left, crop.top]) + (shift + 1) * crop.side / 2,
        )
        animal = Animal(seen.ids[n], rig, turned, camera, crop, 0.0)
        result.append(replace(animal, iou=round(mask_iou(animal, seen, n), 4)))
    return result


def mask_iou(animal: Animal, seen: Observations, n: int) -> float:
    """Of its silhouette with the mask of row `n`, where that is known."""
    size = seen.masks.shape[-1]
    pixels = animal.camera.into(seen.crops[n], size).pixels(animal.posed())
    ours = Raster.of(pixels[None], animal.rig.surface.faces, size).mask()[0].bool() & seen.known[n]
    return float((ours & seen.masks[n]).sum() / (ours | seen.masks[n]).sum())


def _rigs(fit: Fit, rest: RestParts, vertices: Tensor) -> list[tuple[Rig, Tensor]]:
    """Each rest shape, pitched until its fore and hind feet stand level, and that rotation."""
    skeleton, surface = fit.model.skeleton, fit.model.surface.to(torch.device("cpu"))
    rigs = []
    for points in zip(vertices.mT.cpu(), rest.starts.cpu(), rest.ends.cpu()):
        rig = Rig(skeleton, surface, *points)
        angles = torch.linspace(-STEEPEST, STEEPEST, PITCHES)
        unevenness = PITCH_COST * angles.abs()
        if len(skeleton.legs) > 2:
            soles = torch.stack(
                [(pitched(angles)[:, 1] @ rig.vertices[rig.foot(leg)].T).amin(1) for leg in skeleton.legs]
            )
            unevenness += soles.amax(0) - soles.amin(0)
        level, root = pitched(angles[unevenness.argmin()]), rig.starts[0]
        rigs.append((Rig(skeleton, surface, *((p - root) @ level.T + root for p in points)), level))
    return rigs
