"""Patch features and saliency from a DINO or DINOv2 vision transformer."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from artic3d.runtime.devices import choose_device, constant
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.hub import BUILT_IN_KERNELS, cannot_load, fetch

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


def _attend_by_head(_: Any, query: Tensor, key: Tensor, value: Tensor, *__: Any, scaling: float, **___: Any) -> Any:
    """The CPU's fused attention gains nothing from bfloat16. Plain products do, while one head fits in the cache."""
    heads = [(q @ k.T).softmax(1) @ v for q, k, v in zip(scaling * query[0], key[0], value[0])]
    return torch.stack(heads, 1)[None], None


def has_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    native = capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    return bool(native) and torch.backends.cpu.get_cpu_capability() == "AVX512"


class Dino:
    """Several threads may call it at once. Sent to another process, it is loaded again there."""

    def __init__(self, name: str, device: str) -> None:
        from transformers import AttentionInterface, AutoModel  # takes seconds, and only perception needs it
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        self.recipe, self.device = (name, device), choose_device(device)
        AttentionInterface.register("by_head", _attend_by_head)
        options: dict[str, Any] = {"dtype": torch.float32}
        if self.device.type == "cpu" and has_bfloat16():
            options = {"dtype": torch.bfloat16, "attn_implementation": "by_head"}
        try:
            model = AutoModel.from_pretrained(fetch(name, FILES), **options, **BUILT_IN_KERNELS)
        except (OSError, ValueError, SafetensorError) as error:
            raise Artic3dError(cannot_load("the feature model", name, (), "features.model", error)) from error
        self.model = model.eval().to(self.device)
        attentions = [module for module in self.model.modules() if hasattr(module, "k_proj")]
        if not attentions or not self.model.config.model_type.startswith(("vit", "dinov2")):
            raise Artic3dError(f"features.model: {name} is a {self.model.config.model_type}, not a DINO transformer")
        self.attention = attentions[-1]
        self.patch: int = self.model.config.patch_size
        self.last = last = threading.local()
        self.attention.k_proj.register_forward_pre_hook(lambda _, arguments: setattr(last, "input", arguments[0]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Dino, self.recipe

    @property
    def fingerprint(self) -> Tensor:
        """A few numbers that tell these weights from others, under whatever name or precision they came."""
        norm = self.model.layernorm
        return torch.stack([t.float().norm() for t in (self.model.embeddings.cls_token, norm.weight, norm.bias)]).cpu()

    @torch.no_grad()
    def layers(self, images: Tensor, middle: bool) -> list[Tensor]:
        """(N, H, W, C) tokens of (N, 3, h, w) images from 0 to 1: the last layer's, and then maybe the middle one's."""
        rows, columns = (side // self.patch for side in images.shape[2:])
        mean, deviation = (constant(values, images)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        options = {"interpolate_pos_encoding": True} if self.model.config.model_type == "vit" else {}
        output = self.model(((images - mean) / deviation).to(self.model.dtype), output_hidden_states=middle, **options)
        layers = [output.last_hidden_state, *([output.hidden_states[MIDDLE_LAYER]] if middle else [])]
        return [tokens[:, -rows * columns :].unflatten(1, (rows, columns)) for tokens in layers]

    @torch.no_grad()
    def __call__(self, image: np.ndarray, middle: bool = False) -> Embedding:
        """Embed an 8-bit (H, W, 3) image whose sides are multiples of the patch size."""
        pixels = torch.tensor(image, device=self.device).permute(2, 0, 1)[None] / 255
        tokens, *earlier = (layer[0].half().cpu() for layer in self.layers(pixels, middle))
        rows, columns, _ = tokens.shape
        (inputs,) = self.last.input

        # Fused attention returns no maps, so the class token's row is computed here. The patches come last,
        # after the class token and any registers.
        patches, heads = slice(-rows * columns, None), self.model.config.num_attention_heads
        keys = self.attention.k_proj(inputs[patches]).float()
        query = self.attention.q_proj(inputs[0]).float().view(heads, -1)
        logits = torch.einsum("hc,phc->hp", query, keys.view(len(keys), heads, -1)) / query.shape[1] ** 0.5
        saliency = logits.softmax(1).mean(0) * len(keys)
        keys = keys.view(rows, columns, -1).half().cpu()
        return Embedding(tokens, keys, saliency.view(rows, columns).cpu(), *earlier)
