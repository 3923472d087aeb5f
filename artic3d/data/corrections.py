"""What a user says of one photo, in an ensemble's YAML or through `correct`. It states the result that is wanted."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from artic3d.data.photos import parse_box
from artic3d.geometry.boxes import Box
from artic3d.runtime.errors import Artic3dError

CORRECTIONS = ("leave_out", "box", "facing", "swap_legs", "joints")
FACINGS = ("front", "front-right", "right", "back-right", "back", "back-left", "left", "front-left")

type Pins = tuple[tuple[str, float, float], ...]  # a bone's name, and the pixel at which it ends


@dataclass(frozen=True)
class Correction:
    leave_out: bool = False
    box: Box | None = None
    facing: str | None = None
    swap_legs: tuple[str, ...] = ()  # the starts of the legs' names. The empty one means all
    joints: Pins = ()
    # Where `swap_legs` put those legs. From then on that is what it means, whichever way round a fit has them.
    exchanged: Pins = field(default=(), compare=False)

    @property
    def azimuth(self) -> float | None:
        if self.facing is None:
            return None
        return math.remainder(FACINGS.index(self.facing) * math.tau / len(FACINGS), math.tau)

    @property
    def pins(self) -> dict[str, tuple[float, float]]:
        return {bone: (x, y) for bone, x, y in self.exchanged + self.joints}

    def changed(self, changes: Mapping[str, Any]) -> Correction:
        """By values as a user writes them. What they do not name stays, and `auto` takes a value back."""
        if not set(changes) <= set(CORRECTIONS):
            raise Artic3dError(f"the corrections are {', '.join(CORRECTIONS)}")
        values: dict[str, Any] = {}
        if "leave_out" in changes:
            values["leave_out"] = is_yes(changes["leave_out"], "leave_out")
        if "box" in changes:
            values["box"] = None if _is_auto(changes["box"]) else parse_box(_items(changes["box"]), "box")
        if "facing" in changes:
            values["facing"] = facing = None if _is_auto(changes["facing"]) else str(changes["facing"]).lower()
            if facing not in (*FACINGS, None):
                raise Artic3dError(f"facing is one of {', '.join(FACINGS)}")
        if "swap_legs" in changes:
            legs = _legs(changes["swap_legs"])
            values["swap_legs"] = legs and tuple(sorted({*self.swap_legs, *legs}))
        if "joints" in changes:
            values["joints"] = _joints(self.joints, changes["joints"])
        return replace(self, **values).remembering(self)

    def remembering(self, earlier: Correction) -> Correction:
        """With the legs where the earlier one put them, unless this is about another view of the animal."""
        holds = self.swap_legs and (self.box, self.facing) == (earlier.box, earlier.facing)
        return replace(self, exchanged=earlier.exchanged if holds else ())

    def words(self) -> list[str]:
        """As `correct` takes them."""
        box = self.box and (*self.box[:2], self.box[2] - self.box[0], self.box[3] - self.box[1])
        values = {
            "leave_out": "true" * self.leave_out,
            "box": box and ",".join(f"{side:g}" for side in box),
            "facing": self.facing,
            "swap_legs": "true" if "" in self.swap_legs else ",".join(self.swap_legs),
        }
        values |= {bone: f"{x:g},{y:g}" for bone, x, y in self.joints}
        return [f"{key}={value}" for key, value in values.items() if value]


def as_written(changes: Mapping[str, Any]) -> dict[str, Any]:
    """With the same meaning, in text alone."""
    return {k: as_written(v) if isinstance(v, Mapping) else ",".join(map(str, _items(v))) for k, v in changes.items()}


def _is_auto(value: Any) -> bool:
    return str(value).lower() == "auto"


def _items(value: Any) -> list[Any]:
    listed = isinstance(value, Iterable) and not isinstance(value, str)
    return list(value) if listed else str(value).strip("[]() ").split(",")


def is_yes(value: Any, key: str) -> bool:
    if (word := str(value).lower()) not in ("true", "yes", "false", "no"):
        raise Artic3dError(f"{key} is true or false, not {value}")
    return word in ("true", "yes")


def _legs(value: Any) -> tuple[str, ...]:
    names = tuple(str(name).strip().lower() for name in _items(value))
    if "" in names:
        raise Artic3dError("swap_legs is true, false, or the starts of legs' names, such as hind")
    return ("",) if names[0] in ("true", "yes") else () if names[0] in ("false", "no", "auto") else names


def _joints(before: Pins, changes: Any) -> Pins:
    if not isinstance(changes, Mapping):
        raise Artic3dError("joints gives each bone's name the x and y at which it ends")
    pins = {pin[0].casefold(): pin for pin in before}
    for bone, pixel in changes.items():
        pins.pop(str(bone).casefold(), None)
        if not _is_auto(pixel):
            try:
                x, y = map(float, _items(pixel))
            except (TypeError, ValueError) as error:
                raise Artic3dError(f"{bone}: a pixel is X,Y, such as 120,85, not {pixel}") from error
            if not math.isfinite(x + y):
                raise Artic3dError(f"{bone}: {pixel} is no pixel")
            pins[str(bone).casefold()] = str(bone), x, y
    return tuple(sorted(pins.values()))
