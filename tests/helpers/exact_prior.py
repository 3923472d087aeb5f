import diffusers
import torch


class Exact:
    """The best possible denoiser for a known set of images, which are their own latents."""

    device = torch.device("cpu")
    alphas = diffusers.DDPMScheduler(beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear").alphas_cumprod

    def __init__(self, images, labels):
        self.latents, self.labels, self.size = self.encode(images), labels, images.shape[1]

    def encode(self, images):
        return 2 * images.permute(0, 3, 1, 2) - 1

    def decode(self, latents):
        return latents.permute(0, 2, 3, 1) / 2 + 0.5

    def noise(self, noisy, timestep, prompts, weight):
        alpha = self.alphas[timestep]
        logits = -torch.cdist(noisy.flatten(1), alpha.sqrt() * self.latents.flatten(1)).square() / (2 * (1 - alpha))
        allowed = torch.tensor([[label in words for label in self.labels] for words in prompts])
        plain, prompted = (
            torch.einsum("nk,kchw->nchw", scores.softmax(1), self.latents)
            for scores in (logits, logits - 1e9 * ~allowed)
        )
        return (noisy - alpha.sqrt() * (plain + weight * (prompted - plain))) / (1 - alpha).sqrt()
