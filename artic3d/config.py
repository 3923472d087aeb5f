"""Typed settings. Their values and meanings are in configs/default.yaml; other presets change some of them."""

import copy
import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from artic3d.runtime.errors import Artic3dError, first_line
from artic3d.runtime.hub import stamp
from artic3d.runtime.yaml_files import lowered, read_yaml

PARAMETERS = ("camera", "joints", "proportions", "bones", "parts", "skin", "space", "detail", "warp")
OWN_SHAPE, SHARED_SHAPE = ("proportions", "space", "detail", "warp"), ("bones", "parts", "skin")
# What is left of these weights where so many photos show one animal, and all speak of the same bones and bumps.
WELL_SEEN_PRIORS, WELL_SEEN = {"bones": 0.25, "fairness": 0.35}, 30
FEWEST_TRIANGLES = 3000  # with which parts can be fused


def within(low: float, high: float = math.inf, **options: Any) -> Any:
    return field(metadata={"range": (low, high)}, **options)


def one_of(*choices: str, **options: Any) -> Any:
    return field(metadata={"choices": choices}, **options)


@dataclass(kw_only=True)
class FeatureSettings:
    model: str
    source: str = one_of("tokens", "keys")
    search_patches: int = within(64, 16384)
    grid: int = within(8, 128)
    dimensions: int = within(2, 384)
    whitening: float = within(0, 1)
    own_mean: float = within(0, 1)
    anatomy: bool


@dataclass(kw_only=True)
class MaskSettings:
    crf: str = one_of("torch", "pydensecrf")
    size: int = within(64, 1024)
    clusters: int = within(2, 20)
    intruders: bool


@dataclass(kw_only=True)
class SkeletonSettings:
    candidates: int = within(1)
    jury: int = within(1)


@dataclass(kw_only=True)
class SurfaceSettings:
    subdivisions: int = within(1, 4)
    fuse: bool
    triangles: int = within(FEWEST_TRIANGLES, 60000)


@dataclass(kw_only=True)
class Phase:
    """One row of a schedule: which parameters, which losses, how many steps."""

    steps: int = within(0)
    free: list[str] = one_of(*PARAMETERS)
    rate: tuple[float, float] = within(1e-6, 10)
    size: int = within(16, 1024)
    locality: float = within(0, default=2.0)
    learn_features: bool = False
    weights: dict[str, float] = within(0, default_factory=dict)

    def without(self, parameters: Container[str]) -> Phase:
        return replace(self, free=[name for name in self.free if name not in parameters])


@dataclass(kw_only=True)
class Schedule:
    reference: Phase
    glance: Phase
    search: Phase
    audition: Phase
    trial: Phase
    shared: Phase
    skin: Phase
    own: Phase
    newcomer: Phase
    track: Phase


@dataclass(kw_only=True)
class FitSettings:
    teachers: int = within(3)
    azimuths: int = within(2, 36)
    rounds: int = within(1)
    weights: dict[str, float] = within(0)
    schedule: Schedule

    @property
    def phases(self) -> Schedule:
        """The schedule as the loop takes it: each phase with the weight of every loss."""
        rows = vars(self.schedule).items()
        return Schedule(**{name: replace(phase, weights=self.weights | phase.weights) for name, phase in rows})


@dataclass(kw_only=True)
class DetailSettings:
    rounds: int = within(0)
    share: float = within(0, 0.6)


@dataclass(kw_only=True)
class SequenceSettings:
    fps: float = within(0.1, 1000)
    key_frames: int = within(1, 100)
    rounds: int = within(1)


@dataclass(kw_only=True)
class TextureSettings:
    size: int = within(128, 4096)


@dataclass(kw_only=True)
class VideoSettings:
    size: int = within(64, 2048)
    azimuth: float = within(-360, 360)
    elevation: float = within(-89, 89)


@dataclass(kw_only=True)
class DassSettings:
    steps: int = within(1)
    timestep: tuple[float, float] = within(0.001, 0.999)
    weight: float = within(0)
    keep_detail: bool


@dataclass(kw_only=True)
class EnhancementSettings:
    keep_photo: bool
    dass: DassSettings


@dataclass(kw_only=True)
class NovelViewSettings:
    method: str = one_of("dass", "sds")
    views: int = within(1)
    refreshes: int = within(1)
    steps: int = within(1)
    weight: float = within(0)
    trust: float = within(0, 1)
    view_prompts: bool
    texture_rate: float = within(0)
    shape_rate: float = within(0)
    dass: DassSettings


@dataclass(kw_only=True)
class TdassSettings:
    method: str = one_of("tdass", "dass", "rigid")
    refreshes: int = within(1)
    steps: int = within(1)
    temporal: float = within(0)
    view_prompts: bool
    dass: DassSettings


@dataclass(kw_only=True)
class GuidanceSettings:
    model: str
    tiny_decoder: str | None
    batch: int = within(1)
    enhance: str = one_of("auto", "always", "never")
    refine: str = one_of("auto", "always", "never")
    enhancement: EnhancementSettings
    novel_view: NovelViewSettings
    tdass: TdassSettings


@dataclass(frozen=True)
class PerceptionSettings:
    """All that masks and features depend on."""

    seed: int
    features: FeatureSettings
    masks: MaskSettings
    checkpoint: list[Any]  # which changes with the model's files
    device: str = field(compare=False)


@dataclass(kw_only=True)
class Settings:
    seed: int = within(0, 2**32 - 1)
    device: str
    individual: bool
    features: FeatureSettings
    masks: MaskSettings
    skeleton: SkeletonSettings
    surface: SurfaceSettings
    fit: FitSettings
    detail: DetailSettings
    sequence: SequenceSettings
    texture: TextureSettings
    video: VideoSettings
    guidance: GuidanceSettings

    @property
    def perception(self) -> PerceptionSettings:
        return PerceptionSettings(self.seed, self.features, self.masks, stamp(self.features.model), self.device)

    @property
    def phases(self) -> Schedule:
        """Those of the fit. For one individual, the shared shape moves wherever a photo's own would."""
        phases = self.fit.phases
        if not self.individual:
            return phases
        phases.own.free = [*phases.own.free, "bones", *["skin"] * self.surface.fuse]
        return Schedule(**{name: phase.without(OWN_SHAPE) for name, phase in vars(phases).items()})

    def seen_in(self, photos: int) -> Settings:
        """For one individual, whose shape needs its priors the less, the more photos show it."""
        power, weights = min(photos / WELL_SEEN, 1), self.fit.weights
        eased = {name: weights[name] * share**power for name, share in WELL_SEEN_PRIORS.items()}
        return replace(self, fit=replace(self.fit, weights=weights | eased))

    @property
    def first_skin(self) -> SurfaceSettings:
        """The surface as it is fused, before the detail stage adds its share of the triangles."""
        share = self.detail.share if self.detail.rounds else 0
        return replace(self.surface, triangles=max(round((1 - share) * self.surface.triangles), FEWEST_TRIANGLES))


def presets() -> dict[str, Path]:
    """A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs" / "default.yaml").exists() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_settings(
    config: str | Path = "default", overrides: Sequence[str] = (), stored: dict[str, Any] | None = None
) -> Settings:
    """The defaults, changed by a preset or a file, by a run's stored settings, and by `key=value` words."""
    path = presets().get(str(config), Path(config))
    if not path.is_file():
        raise Artic3dError(f"{config} is neither a settings file nor a preset ({', '.join(presets())})")
    layers = [read_yaml(presets()["default"]), lowered(read_yaml(path), path, deep=True), stored or {}]
    if str(config) not in presets():
        try:
            merge_settings(*layers[:2])
        except Artic3dError as error:
            raise Artic3dError(f"{path}: {error}") from error
    for word in overrides:
        if "=" not in word:
            raise Artic3dError(f"{word!r} is not a setting: write key=value")
        try:
            layers.append(lowered(cast(dict, OmegaConf.to_container(OmegaConf.from_dotlist([word]))), word, deep=True))
        except (yaml.YAMLError, OmegaConfBaseException) as error:
            raise Artic3dError(f"setting {word!r} cannot be read: {first_line(error)}") from error
    return merge_settings(*layers)


def as_stored(settings: Settings) -> dict[str, Any]:
    """For a run, which may be sent to others. Of a model's folder only the name is kept, not where it lies."""
    stored = asdict(settings)
    for section, key in (("features", "model"), ("guidance", "model"), ("guidance", "tiny_decoder")):
        if (name := stored[section][key]) and Path(name).is_absolute():
            stored[section][key] = Path(name).name
    return stored


def merge_settings(*layers: dict[Any, Any]) -> Settings:
    """The first layer is the defaults."""
    return copy.deepcopy(_merged(_Layers(repr(layers), layers)))


@dataclass(frozen=True)
class _Layers:
    key: str
    rows: tuple[dict[Any, Any], ...] = field(compare=False)


@lru_cache(16)  # OmegaConf takes a tenth of a second, and a verb asks several times
def _merged(given: _Layers) -> Settings:
    layers = given.rows
    try:
        settings = cast(Settings, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(Settings), *layers)))
    except (ConfigKeyError, ConfigAttributeError) as error:
        known = ", ".join(getattr(error.object_type, "__dataclass_fields__", ()))
        raise Artic3dError(f"unknown setting {error.full_key}; the settings at that level are {known}") from error
    except (OmegaConfBaseException, TypeError) as error:
        raise Artic3dError(
            f"setting {getattr(error, 'full_key', None) or ', '.join(map(str, layers[-1]))}: {first_line(error)}"
        ) from error
    if problem := next(_problems(settings, "", layers[0]["fit"]["weights"]), None):
        raise Artic3dError(problem)
    return settings


def _problems(section: Any, prefix: str, losses: Container[str]) -> Iterator[str]:
    for entry in fields(section):
        key, value = prefix + entry.name, getattr(section, entry.name)
        if is_dataclass(value):
            yield from _problems(value, f"{key}.", losses)
        if isinstance(value, dict):
            yield from (f"unknown setting {key}.{name}" for name in value if name not in losses)
            value = list(value.values())
        for item in value if isinstance(value, list | tuple) else [value]:
            if (choices := entry.metadata.get("choices")) and item not in choices:
                yield f"setting {key}: {item!r} is not one of {', '.join(choices)}"
            if (limits := entry.metadata.get("range")) and not (
                isinstance(item, int | float) and limits[0] <= item <= limits[1] and item < math.inf
            ):
                bound = f"from {limits[0]} to {limits[1]}" if limits[1] < math.inf else f"at least {limits[0]}"
                yield f"setting {key} must be {bound}, not {item}"
