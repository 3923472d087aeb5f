"""Train a small text-conditioned latent diffusion model on renders of varied demo animals.

    python benchmarks/train_prior.py FOLDER [MINUTES]

It is an instrument for measuring guidance, and is no use on real animals. MINUTES is the CPU time of the training.
A GPU takes larger batches, and gives a better model.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from breeds import NAMES, random_breed

from artic3d.geometry.camera import Camera
from artic3d.guidance.dass import prompt
from artic3d.guidance.views import view_name
from artic3d.render.raster import Raster
from artic3d.render.shading import over, shrink, textured
from artic3d.runtime.devices import choose_device
from artic3d.synthetic.creature import build, coat
from artic3d.synthetic.scene import random_pose
from artic3d.texture.atlas import Atlas

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from pipelines import save, small_parts

SIZE, BODIES, COATS, POSES, VIEWS = 96, 9, 12, 8, 24
DEVICE = choose_device("auto")
MORE = 1 if DEVICE.type == "cpu" else 16  # times the batch


def renders(random):
    """Premultiplied RGBA from all sides, and each one's prompt."""
    images, prompts = [], []
    for n in range(BODIES):
        name = NAMES[n % len(NAMES)]
        rig = build(random_breed(name, random), 3500)
        atlas, poses = Atlas(rig.surface, 192), [random_pose(rig, random)[1] for _ in range(POSES)]
        for _ in range(COATS):
            texture = coat(rig, atlas, random_breed(name, random, rig), random)
            for _ in range(VIEWS):
                posed = poses[random.integers(POSES)]
                camera = Camera.framing(
                    posed,
                    random.uniform(0, 2 * math.pi),
                    random.uniform(-0.26, 0.52),
                    (2 * SIZE,) * 2,
                    random.uniform(0.7, 0.92),
                )
                raster = Raster.of(camera.pixels(posed)[None], rig.surface.faces, 2 * SIZE)
                images.append(shrink(textured(raster, rig.surface.uvs, texture, relief=0.8), 2)[0].half())
                prompts.append((prompt(name), prompt(name, view_name(rig, rig.at_rest()[0], camera))))
    return torch.stack(images), prompts


def on_backgrounds(rgba):
    """(N, 3, H, W) from -1 to 1, on plain colours: muted ones, and the video's pale one."""
    pale = (torch.rand(len(rgba), 1, 1, 1) < 0.25) * 1.0
    colours = torch.lerp(
        0.25 + 0.5 * torch.rand(len(rgba), 1, 1, 3), 0.85 + 0.12 * torch.rand(len(rgba), 1, 1, 1), pale
    )
    return 2 * over(rgba.float(), colours).permute(0, 3, 1, 2) - 1


def train(parameters, loss, seconds, rate, name):
    adam, start, recent = (
        torch.optim.AdamW(parameters, rate, (0.9, 0.99), weight_decay=0, fused=True),
        time.process_time(),
        [],
    )
    while (share := (time.process_time() - start) / seconds) < 1:
        adam.param_groups[0]["lr"] = rate * min(len(recent) / 30, 1, 2 * (1 - share))
        adam.zero_grad()
        (value := loss()).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        adam.step()
        recent.append(value.item())
    print(f"{name}: {len(recent)} steps, final loss {np.mean(recent[-50:]):.4f}", flush=True)


def tune_decoder(vae, images, seconds):
    """Crops have other statistics than whole images, which shifts the colours that the decoder's norms give."""

    def reconstruction():
        batch = on_backgrounds(images[torch.randint(len(images), (2 * MORE,))])
        with torch.no_grad():
            latents = vae.encode(batch).latent_dist.mean
        return F.mse_loss(vae.decode(latents + 0.05 * torch.randn_like(latents)).sample, batch)

    train([*vae.decoder.parameters(), *vae.post_quant_conv.parameters()], reconstruction, seconds, 2e-3, "decoder")


def encode_prompts(text, tokens, texts):
    """Teach the text encoder one random code a word. Trained with the denoiser, it gives all prompts the same."""
    words = [*NAMES, "front", "side", "back"]
    codes = torch.tensor([[float(word in prompt) for word in words] for prompt in texts]) @ torch.randn(len(words), 32)
    train(list(text.parameters()), lambda: (text(tokens)[0] - codes[:, None]).square().mean(), 5, 3e-3, "text")
    return text(tokens)[0].detach()


def main(folder, minutes=20):
    torch.manual_seed(0)
    images, prompts = renders(np.random.default_rng(0))
    parts = small_parts(SIZE, vae=(16, 24, 32), unet=(32, 64, 96), latent_channels=8, prediction_type="v_prediction")
    vae, unet, text, scheduler = (parts[name] for name in ("vae", "unet", "text_encoder", "scheduler"))
    images, *_ = (value.to(DEVICE) for value in (images, vae, unet, text))
    torch.set_default_device(DEVICE)
    end = time.process_time() + 60 * float(minutes)

    def reconstruction():
        y, x = torch.randint(8, SIZE - 47, (2,)).tolist()
        batch = on_backgrounds(images[torch.randint(len(images), (4 * MORE,)), y : y + 40, x : x + 40])
        latents = vae.encode(batch).latent_dist.mean
        noisy = latents + 0.05 * torch.randn_like(latents)
        return F.mse_loss(vae.decode(noisy).sample, batch) + 1e-4 * latents.square().mean()

    train(list(vae.parameters()), reconstruction, 0.22 * (end - time.process_time()), 3e-3, "autoencoder")
    with torch.no_grad():
        latents = torch.cat([vae.encode(on_backgrounds(batch)).latent_dist.mean for batch in images.split(16)])
    vae.register_to_config(scaling_factor=float(latents.square().mean().rsqrt()))
    latents *= vae.config.scaling_factor
    texts = ["", *sorted({words for pair in prompts for words in pair})]
    tokens = parts["tokenizer"](texts, padding="max_length", return_tensors="pt").input_ids
    contexts = encode_prompts(text, tokens, texts)
    choices = torch.tensor([[0, *(texts.index(words) for words in pair * 2)] for pair in prompts])

    def denoising():
        rows, times = torch.randint(len(latents), (12 * MORE,)), torch.randint(50, 850, (12 * MORE,))
        noise, context = torch.randn_like(latents[rows]), contexts[choices[rows, torch.randint(5, rows.shape)]]
        predicted = unet(scheduler.add_noise(latents[rows], noise, times), times, context).sample
        return F.mse_loss(predicted, scheduler.get_velocity(latents[rows], noise, times))

    train(list(unet.parameters()), denoising, 0.9 * (end - time.process_time()), 2e-3, "denoiser")
    tune_decoder(vae, images, end - time.process_time() - 3)
    save(parts, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
