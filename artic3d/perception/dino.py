"""Patch features and saliency from a DINO or DINOv2 vision transformer."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from artic3d.errors import Artic3dError, first_line

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Embedding:
    """One image's patch grid. The features are in half precision, which halves an ensemble's memory."""

    tokens: Tensor  # (H, W, C), the last layer's output
    keys: Tensor  # (H, W, C), the last layer's keys
    saliency: Tensor  # (H, W), the class token's attention, with mean 1


class Dino:
    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel  # takes seconds, and only perception needs it
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            self.model = AutoModel.from_pretrained(name).eval().to(device)
        except (OSError, ValueError) as error:
            raise Artic3dError(
                f"the feature model {name} cannot be loaded ({first_line(error)}); download it with "
                f"`hf download {name} --local-dir FOLDER` and pass features.model=FOLDER"
            ) from error
        attentions = [module for module in self.model.modules() if hasattr(module, "k_proj")]
        if not attentions or not self.model.config.model_type.startswith(("vit", "dinov2")):
            raise Artic3dError(f"features.model: {name} is a {self.model.config.model_type}, not a DINO transformer")
        self.attention = attentions[-1]
        self.patch: int = self.model.config.patch_size
        self.device = device

    @torch.no_grad()
    def __call__(self, image: np.ndarray) -> Embedding:
        """Embed an 8-bit (H, W, 3) image whose sides are multiples of the patch size."""
        rows, columns = image.shape[0] // self.patch, image.shape[1] // self.patch
        pixels = torch.tensor(image, device=self.device) / 255
        pixels = (pixels - pixels.new_tensor(IMAGENET_MEAN)) / pixels.new_tensor(IMAGENET_STD)
        options = {"interpolate_pos_encoding": True} if self.model.config.model_type == "vit" else {}
        inputs: list[Tensor] = []
        with self.attention.k_proj.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0][0])):
            tokens = self.model(pixels.permute(2, 0, 1)[None], **options).last_hidden_state[0]

        # Fused attention returns no maps, so the class token's row is computed here. The patches come last,
        # after the class token and any registers.
        patches, heads = slice(-rows * columns, None), self.model.config.num_attention_heads
        keys = self.attention.k_proj(inputs[0][patches])
        query = self.attention.q_proj(inputs[0][0]).view(heads, -1)
        logits = torch.einsum("hc,phc->hp", query, keys.view(len(keys), heads, -1)) / query.shape[1] ** 0.5
        saliency = logits.softmax(1).mean(0) * len(keys)
        return Embedding(
            tokens[patches].view(rows, columns, -1).half().cpu(),
            keys.view(rows, columns, -1).half().cpu(),
            saliency.view(rows, columns).cpu(),
        )
