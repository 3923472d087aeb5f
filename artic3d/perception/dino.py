"""Patch features and saliency from a DINO or DINOv2 vision transformer."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from artic3d.perception.vit import Passed, VisionTransformer
from artic3d.runtime.devices import choose_device, constant, turn_on
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.hub import cannot_load, fetch, stamp

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
MIDDLE_LAYER = 9  # from 1: it knows more than the last of where things are, and less of what they are
FILES = [[["config.json"]], [["model.safetensors"], ["pytorch_model.bin"]]]


@dataclass(frozen=True)
class Embedding:
    """One image's patch grid. The features are in half precision, which halves an ensemble's memory."""

    tokens: Tensor  # (H, W, C), the last layer's output
    keys: Tensor  # (H, W, C), the last layer's keys
    saliency: Tensor  # (H, W), the class token's attention, with mean 1
    middle: Tensor | None = None  # (H, W, C), the output of an earlier layer, if it was asked for

    def features(self, source: str) -> Tensor:
        return self.tokens if source == "tokens" else self.keys


def has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return bool(native) and torch.backends.cpu.get_cpu_capability() == "AVX512"


class Dino:
    """Several threads may call it at once. Sent to another process, it is loaded again there."""

    def __init__(self, name: str, device: str) -> None:
        self.recipe, self.device = (name, device), choose_device(device)
        dtype = torch.bfloat16 if self.device.type == "cpu" and has_bfloat16() else torch.float32
        try:
            self.model = _loaded(fetch(name, FILES), repr(stamp(name)), self.device, dtype)
        except (OSError, ValueError, KeyError, SafetensorError, UnpicklingError) as error:
            raise Artic3dError(cannot_load("the feature model", name, (), "features.model", error)) from error
        self.patch = self.model.patch

    def __reduce__(self) -> tuple[Any, ...]:
        return Dino, self.recipe

    @property
    def fingerprint(self) -> Tensor:
        """A few numbers that tell these weights from others, under whatever name or precision they came."""
        return torch.stack([values.norm() for values in (self.model.class_token, *self.model.norm)]).cpu()

    def layers(self, images: Tensor, middle: bool) -> list[Tensor]:
        """(N, H, W, C) tokens of (N, 3, h, w) images from 0 to 1: the last layer's, and then maybe the middle one's."""
        return self._pass(images, middle)[0]

    def __call__(self, image: np.ndarray, middle: bool = False) -> Embedding:
        """Embed an 8-bit (H, W, 3) image whose sides are multiples of the patch size."""
        with turn_on(self.device):
            return self._embedded(image, middle)

    def _embedded(self, image: np.ndarray, middle: bool) -> Embedding:
        layers, passed = self._pass(torch.tensor(image, device=self.device).permute(2, 0, 1)[None] / 255, middle)
        tokens, *earlier = (layer[0].half().cpu() for layer in layers)
        grid = tokens.shape[:2]
        query, keys = passed.queries[0, :, :1].float(), passed.keys[0, :, -grid.numel() :].float()
        saliency = (query @ keys.mT / query.shape[2] ** 0.5).softmax(2).mean(0) * grid.numel()
        return Embedding(
            tokens, keys.transpose(0, 1).reshape(*grid, -1).half().cpu(), saliency.view(grid).cpu(), *earlier
        )

    @torch.no_grad()
    def _pass(self, images: Tensor, middle: bool) -> tuple[list[Tensor], Passed]:
        rows, columns = (side // self.patch for side in images.shape[2:])
        mean, deviation = (constant(values, images)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        passed = self.model((images - mean) / deviation)
        layers = [self.model.finished(passed.layers[-1]), *([passed.layers[MIDDLE_LAYER - 1]] if middle else [])]
        return [tokens[:, -rows * columns :].unflatten(1, (rows, columns)) for tokens in layers], passed


@lru_cache(1)
def _loaded(folder: Path, stamp: str, device: torch.device, dtype: torch.dtype) -> VisionTransformer:
    """Several stages ask for it. The stamp changes when the folder's files do."""
    return VisionTransformer(folder, device, dtype)
