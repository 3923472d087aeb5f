"""Small text-conditioned latent diffusion models in diffusers' folder format, for tests and benchmarks."""

import string

import diffusers
import torch
import torch.nn.functional as F
import transformers


def tokenizer(length):
    letters = string.ascii_lowercase + ","
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    return transformers.CLIPTokenizer(
        vocab={word: n for n, word in enumerate(words)}, merges=[], model_max_length=length
    )


def small_parts(size=32, vae=(8, 8), unet=(16, 16), latent_channels=4, prediction_type="epsilon"):
    text = transformers.CLIPTextConfig(
        vocab_size=56, hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2,
        max_position_embeddings=32, bos_token_id=0, eos_token_id=1, pad_token_id=1,
    )  # fmt: skip
    return {
        "tokenizer": tokenizer(32),
        "text_encoder": transformers.CLIPTextModel(text),
        "vae": diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * len(vae), up_block_types=["UpDecoderBlock2D"] * len(vae),
            block_out_channels=vae, latent_channels=latent_channels, norm_num_groups=1, mid_block_add_attention=False,
            scaling_factor=0.5,
        ),
        "unet": diffusers.UNet2DConditionModel(
            sample_size=size // 2 ** (len(vae) - 1), in_channels=latent_channels, out_channels=latent_channels,
            down_block_types=["DownBlock2D"] * len(unet), up_block_types=["UpBlock2D"] * len(unet),
            block_out_channels=unet, layers_per_block=1, norm_num_groups=4,
            cross_attention_dim=32, attention_head_dim=2,
        ),
        "scheduler": diffusers.DDIMScheduler(
            beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", prediction_type=prediction_type,
            clip_sample=False, steps_offset=1,
        ),
    }  # fmt: skip


def trained_parts():
    """A denoiser that has learned only that pictures are blobs on grey, which is enough for guidance to take it."""
    parts = small_parts(prediction_type="v_prediction")
    vae, unet, scheduler = (parts[name] for name in ("vae", "unet", "scheduler"))
    with torch.no_grad():
        shapes, colours = F.interpolate(torch.randn(64, 4, 5, 5), 32, mode="bilinear").split([1, 3], 1)
        latents = vae.encode(0.4 * colours * (shapes > 0.5)).latent_dist.mean
        tokens = parts["tokenizer"](["a photo"], padding="max_length", return_tensors="pt").input_ids
        context = parts["text_encoder"](tokens)[0].expand(4, -1, -1)
    vae.register_to_config(scaling_factor=(scale := float(2 / latents.std((0, 2, 3)).mean())))
    adam = torch.optim.Adam(unet.parameters(), 5e-3, fused=True)
    for _ in range(300):
        clean, times = latents[torch.randint(64, (4,))] * scale, torch.randint(300, 700, (4,))
        noise = torch.randn_like(clean)
        predicted = unet(scheduler.add_noise(clean, noise, times), times, context).sample
        adam.zero_grad()
        F.mse_loss(predicted, scheduler.get_velocity(clean, noise, times)).backward()
        adam.step()
    return parts


def save(parts, folder):
    diffusers.StableDiffusionPipeline(
        **parts, safety_checker=None, feature_extractor=None, requires_safety_checker=False
    ).save_pretrained(folder)
    return folder
