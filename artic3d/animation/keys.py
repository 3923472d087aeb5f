"""A user's own key poses, from a YAML or JSON file."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from artic3d.animation.clip import Clip
from artic3d.animation.motions import between
from artic3d.animation.performer import Performer
from artic3d.geometry.rotations import from_angles
from artic3d.model.rig import Animal
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.yaml_files import read_yaml

LONGEST = 120  # seconds


def read_key_poses(path: Path, actor: Performer, animals: list[Animal]) -> Clip:
    content = read_yaml(path, text=True)
    if set(content) != {"keys"} or not isinstance(content["keys"], list) or not content["keys"]:
        raise Artic3dError(f"{path} must hold one list, called `keys`")
    bases = {animal.id: animal.rotations for animal in animals} | {"rest": actor.rig.at_rest()[0], "photo": actor.pose}
    times: list[float] = []
    poses = []
    for number, key in enumerate(content["keys"], 1):
        place = f"{path}, key {number}"
        if (
            not isinstance(key, dict)
            or not set(key) <= {"time", "pose", "bones"}
            or (time := _number(key.get("time"))) is None
        ):
            raise Artic3dError(f"{place}: it needs a `time` in seconds, and may have `pose` and `bones`")
        if not 0 <= time <= LONGEST or (times and time <= times[-1]):
            raise Artic3dError(f"{place}: times must rise, from 0 to at most {LONGEST} seconds")
        if (base := str(key.get("pose", "rest"))) not in bases:
            raise Artic3dError(f"{place}: pose {base!r} is not `rest`, `photo` or a photo's id")
        times.append(time)
        poses.append(_turned(bases[base], key.get("bones") or {}, actor, place))
    if times[0] > 0:
        times, poses = [0, *times], [poses[0], *poses]
    return between(actor.rig, times, torch.stack(poses))


def _turned(base: Tensor, bones: Any, actor: Performer, place: str) -> Tensor:
    names = actor.rig.skeleton.index
    index, pose = {name.casefold(): b for name, b in names.items()}, base.clone()
    if not isinstance(bones, dict):
        raise Artic3dError(f"{place}: `bones` maps names to [x, y, z] in degrees")
    for name, degrees in bones.items():
        if (bone := index.get(str(name).casefold())) is None:
            raise Artic3dError(f"{place}: there is no bone {name}; the bones are {', '.join(names)}")
        degrees = [_number(value) for value in degrees] if isinstance(degrees, list) else []
        if len(degrees) != 3 or None in degrees:
            raise Artic3dError(f"{place}: {name} needs [x, y, z] in degrees")
        pose[bone] = from_angles(torch.tensor(degrees, dtype=torch.float32).deg2rad(), (0, 1, 2)) @ pose[bone]
    return pose


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except TypeError, ValueError:
        return None
