"""The forward pass of a frozen DINO or DINOv2, from a checkpoint in transformers' format.

That library takes longer to import than one photo takes to embed.
"""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor

KINDS = "vit", "dinov2", "dinov2_with_registers"
# What a block's layers are called: in DINOv2, in its giant, and in DINO.
NAMES = {
    "first_norm": ("norm1", "layernorm_before"),
    "second_norm": ("norm2", "layernorm_after"),
    "up": ("mlp.fc1", "mlp.weights_in", "intermediate.dense"),
    "down": ("mlp.fc2", "mlp.weights_out", "output.dense"),
}


class Passed(NamedTuple):
    """Of N images with T tokens each. The patches come last, after the class token and any registers."""

    layers: list[Tensor]  # (N, T, C) after each block
    queries: Tensor  # (N, heads, T, c) of the last, as the keys are
    keys: Tensor


class _Block:
    """The norms' gains and the layer scales are folded into the linear layers beside them."""

    def __init__(self, weights: dict[str, Tensor], prefix: str, dtype: torch.dtype) -> None:
        def linear(weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
            return partial(F.linear, weight=weight.to(dtype), bias=bias.to(dtype))

        def layer(*names: str) -> tuple[Tensor, Tensor]:
            name = next((name for name in names if f"{prefix}{name}.weight" in weights), names[0])
            weight = weights[f"{prefix}{name}.weight"]
            return weight, weights.get(f"{prefix}{name}.bias", weight.new_zeros(len(weight)))

        def normed(norm: str, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
            gain, shift = layer(*NAMES[norm])
            return weight * gain, bias + (weight * shift).sum(1)  # a product would round by the number of threads

        def scaled(number: int, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
            scale = weights.get(f"{prefix}layer_scale{number}.lambda1", torch.ones_like(bias))
            return weight * scale[:, None], bias * scale

        asking = map(torch.cat, zip(*(layer(f"attention.attention.{name}") for name in ("query", "key", "value"))))
        self.ask = linear(*normed("first_norm", *asking))
        self.hear = linear(*scaled(1, *layer("attention.output.dense")))
        self.up = linear(*normed("second_norm", *layer(*NAMES["up"])))
        self.down = linear(*scaled(2, *layer(*NAMES["down"])))


class VisionTransformer:
    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        if (kind := config.get("model_type")) not in KINDS:
            raise ValueError(f"it is a {kind}, not a DINO transformer")
        if (file := folder / "model.safetensors").exists():
            stored = safetensors.torch.load_file(file)
        else:
            stored = torch.load(folder / "pytorch_model.bin", "cpu", weights_only=True)
        # A classifier's checkpoint has the same weights under its kind's name.
        weights = {name.removeprefix(f"{kind}."): t.to(device, torch.float32) for name, t in stored.items()}
        self.patch: int = config["patch_size"]
        self.heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self.gated, self.antialias = config.get("use_swiglu_ffn"), kind == "dinov2_with_registers"
        self.dtype = dtype
        self.blocks = [_Block(weights, f"encoder.layer.{n}.", dtype) for n in range(config["num_hidden_layers"])]
        self.norm = weights["layernorm.weight"], weights["layernorm.bias"]
        self.kernel, self.bias = (weights[f"embeddings.patch_embeddings.projection.{k}"] for k in ("weight", "bias"))
        self.class_token, positions = weights["embeddings.cls_token"], weights["embeddings.position_embeddings"]
        registers = weights.get("embeddings.register_tokens", positions[:, :0])
        self.leading = torch.cat([self.class_token + positions[:, :1], registers], 1)
        self.positions = positions[:, 1:].unflatten(1, (math.isqrt(positions.shape[1]), -1)).permute(0, 3, 1, 2)

    def __call__(self, images: Tensor) -> Passed:
        """From (N, 3, H, W) standardised images."""
        patches = F.conv2d(images, self.kernel, self.bias, stride=self.patch)
        patches += F.interpolate(self.positions, patches.shape[2:], mode="bicubic", antialias=self.antialias)
        tokens = torch.cat([self.leading.expand(len(images), -1, -1), patches.flatten(2).mT], 1)
        shape, tokens, layers = tokens.shape, tokens.flatten(0, 1).to(self.dtype), []
        for block in self.blocks:
            asked = block.ask(self._standard(tokens)).view(*shape[:2], 3, self.heads, -1)
            queries, keys, values = asked.permute(2, 0, 3, 1, 4)
            tokens = tokens + block.hear(_attend(queries, keys, values).transpose(1, 2).reshape(tokens.shape))
            hidden = block.up(self._standard(tokens))
            hidden = F.silu(hidden.chunk(2, 1)[0]) * hidden.chunk(2, 1)[1] if self.gated else F.gelu(hidden)
            tokens = tokens + block.down(hidden)
            layers.append(tokens.view(shape))
        return Passed(layers, queries, keys)

    def finished(self, tokens: Tensor) -> Tensor:
        """The last layer's tokens, as the model gives them out."""
        return F.layer_norm(tokens.float(), tokens.shape[-1:], *self.norm, self.epsilon)

    def _standard(self, tokens: Tensor) -> Tensor:
        return F.layer_norm(tokens, tokens.shape[-1:], eps=self.epsilon)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """The CPU's fused attention gains nothing from bfloat16. Plain products do, while one head fits in the cache."""
    if not queries.is_cpu or queries.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(queries, keys, values)
    heads = zip(*(t.flatten(0, 1) for t in (queries * queries.shape[3] ** -0.5, keys, values)))
    return torch.stack([(q @ k.T).softmax(1) @ v for q, k, v in heads]).view(queries.shape)
