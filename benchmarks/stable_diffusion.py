"""Stable Diffusion 1.5's architecture with random weights, which costs what the real one does and knows nothing."""

import sys
from pathlib import Path

import diffusers
import transformers

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from pipelines import save, small_parts, tokenizer


def networks():
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    text = transformers.CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12)
    return {
        "unet": diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768).eval(),
        "vae": diffusers.AutoencoderKL(**blocks, block_out_channels=(128, 256, 512, 512), layers_per_block=2).eval(),
        "text_encoder": transformers.CLIPTextModel(text).eval(),
    }


def write_checkpoint(folder):
    halves = {name: network.half() for name, network in networks().items()}
    return save(small_parts() | halves | {"tokenizer": tokenizer(77)}, folder)
