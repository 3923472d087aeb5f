"""From the optimiser's parameters to finished animals."""

from collections.abc import Collection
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

POOR_IOU, POOR_COST, CUT_OFF = 0.75, 3.5, 0.25  # the cost in deviations; the share of vertices outside the photo
DEVIATION, LEAST_DEVIATION = 1.5, 0.05  # in median deviations, and of the median cost
STRANGE = "it shows something else than the other photos do, and did not shape the shared model"
STEEPEST = 0.3  # the most that the rest pose is pitched to bring all its feet down
PITCHES, PITCH_COST = 241, 1e-3  # that are tried; and what settles a tie between them


@torch.no_grad()
def species_rig(fit: Fit) -> Rig:
    rest = fit.model.shape()
    return _rigs(fit, rest, fit.model.surface.vertices(rest))[0][0]


@torch.no_grad()
def animals(fit: Fit, seen: Observations, costs: Tensor, usual: Tensor, spared: Collection[str] = ()) -> list[Animal]:
    """`costs` are these photos' final costs, and `usual` those of the ensemble that they are judged against."""
    poses = fit.poses
    rotations = joint_rotations(poses.joints, fit.model.axes).cpu()
    views = (poses.camera_from_model(), poses.perspective, poses.zoom.exp(), poses.shift)
    costs, usual = costs.cpu(), usual.cpu()
    middle = usual.median()
    oddness = (costs - middle) / (DEVIATION * (usual - middle).abs().median() + LEAST_DEVIATION * middle)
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

        iou = mask_iou(animal, seen, n)
        xy = animal.in_photo()[:, :2]
        unseen = float(((xy < 0) | (xy > torch.tensor([crop.width, crop.height]))).any(1).float().mean())
        faults = {
            STRANGE: seen.strange[n],
            "it shows wings or horns that the skeleton lacks": animal.id in spared,
            f"its outline agrees with the mask by only {iou:.0%}": iou < POOR_IOU,
            "it matches the shared model far worse than the other photos do": oddness[n] > POOR_COST,
            f"{unseen:.0%} of it lies outside the photo": unseen > CUT_OFF,
        }
        result.append(replace(animal, iou=round(iou, 4), faults=[text for text, holds in faults.items() if holds]))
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
