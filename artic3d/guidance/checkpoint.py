"""Loading a latent diffusion model in diffusers' format: only the files that guidance needs, and all of those."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError

from artic3d.config import GuidanceSettings
from artic3d.runtime.errors import Artic3dError
from artic3d.runtime.hub import BUILT_IN_KERNELS, Part, cannot_load, check_whole, fetch

PREDICTION_TYPES = ("epsilon", "v_prediction")
WEIGHTS = "diffusion_pytorch_model"
NETWORKS = {"text_encoder": "model", "vae": WEIGHTS, "unet": WEIGHTS}  # each folder, with its weights' stem
SMALL_PARTS: list[Part] = [
    [["scheduler/scheduler_config.json"]],
    [["tokenizer/vocab.json", "tokenizer/merges.txt"], ["tokenizer/tokenizer.json"]],
    [["tokenizer/tokenizer_config.json"], []],
    [["tokenizer/special_tokens_map.json"], []],
]


class Checkpoint(NamedTuple):
    scheduler: Any
    tokenizer: Any
    text: Any
    vae: Any
    unet: Any
    decoder: Any


def load_checkpoint(settings: GuidanceSettings, device: torch.device, dtype: torch.dtype) -> Checkpoint:
    import diffusers  # takes seconds, and only guidance needs it
    import transformers

    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity_error()
        library.utils.logging.disable_progress_bar()
    variants = ["fp16", None] if dtype == torch.float16 else [None, "fp16"]

    def network(kind: Any, folder: Path, stem: str) -> Any:
        variant = next((v for v in variants if any(folder.glob(f"{_weights(stem, v)}*"))), None)
        options = BUILT_IN_KERNELS if kind is transformers.CLIPTextModel else {}
        loaded = kind.from_pretrained(folder, variant=variant, use_safetensors=True, dtype=dtype, **options)
        return loaded.requires_grad_(False).eval().to(device)

    def parts(folder: str, stem: str) -> list[Part]:
        return [[[f"{folder}config.json"]], [[folder + _weights(stem, variant)] for variant in variants]]

    needed = SMALL_PARTS + [part for folder, stem in NETWORKS.items() for part in parts(f"{folder}/", stem)]
    with _fetched(settings.model, needed, "model") as home:
        check_whole(home, SMALL_PARTS)  # without its files, the tokenizer would know no word, and not say so
        scheduler = diffusers.DDPMScheduler.from_pretrained(home / "scheduler")
        tokenizer = transformers.CLIPTokenizer.from_pretrained(home / "tokenizer")
        kinds = transformers.CLIPTextModel, diffusers.AutoencoderKL, diffusers.UNet2DConditionModel
        text, vae, unet = (network(kind, home / folder, stem) for kind, (folder, stem) in zip(kinds, NETWORKS.items()))
        if tokenizer("a").input_ids == tokenizer("z").input_ids:
            raise ValueError("its tokenizer knows no words")
    if (prediction := scheduler.config.prediction_type) not in PREDICTION_TYPES:
        raise Artic3dError(
            f"{settings.model} predicts {prediction}; guidance.model needs {' or '.join(PREDICTION_TYPES)}"
        )
    if unet.config.addition_embed_type or unet.config.in_channels != vae.config.latent_channels:
        raise Artic3dError(
            f"{settings.model} needs more than a prompt; guidance.model takes the likes of Stable Diffusion 1.5"
        )
    if not settings.tiny_decoder:
        return Checkpoint(scheduler, tokenizer, text, vae, unet, vae)
    with _fetched(settings.tiny_decoder, parts("", WEIGHTS), "tiny_decoder") as home:
        return Checkpoint(scheduler, tokenizer, text, vae, unet, network(diffusers.AutoencoderTiny, home, WEIGHTS))


def _weights(stem: str, variant: str | None) -> str:
    return ".".join(filter(None, (stem, variant, "safetensors")))


@contextmanager
def _fetched(name: str, parts: Sequence[Part], key: str) -> Iterator[Path]:
    try:
        yield fetch(name, parts)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        advice = cannot_load("the diffusion model", name, parts, f"guidance.{key}", error)
        raise Artic3dError(f"{advice}, or fit with guidance.enhance=never guidance.refine=never") from error
