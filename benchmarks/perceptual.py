"""A distance between two pictures' textures, which a blur cannot win. No part of artic3d uses this network."""

from functools import cache

import torch
import torch.nn.functional as F
from transformers import AutoModel

from artic3d.perception.dino import IMAGENET_MEAN, IMAGENET_STD
from artic3d.runtime.hub import BUILT_IN_KERNELS

STAGES = 2  # later ones see more of the outline than of the coat


@cache
def resnet():
    model = AutoModel.from_pretrained("microsoft/resnet-50", **BUILT_IN_KERNELS).eval()
    model.encoder.stages = model.encoder.stages[:STAGES]
    return model


@torch.no_grad()
def statistics(images, masks):
    """For each layer, every channel's mean and deviation within the masks."""
    pixels = ((images - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)).permute(0, 3, 1, 2)
    for layer in resnet()(pixels, output_hidden_states=True).hidden_states:
        weights = F.normalize(F.adaptive_avg_pool2d(masks[:, None].float(), layer.shape[2:]).flatten(2), p=1, dim=2)
        mean = (layer.flatten(2) * weights).sum(2, keepdim=True)
        yield torch.cat([mean[..., 0], ((layer.flatten(2) - mean).square() * weights).sum(2).sqrt()], 1)


def texture_distance(ours, our_masks, true, true_masks):
    """Between (N, H, W, 3) pictures, in percent of the true statistics."""
    pairs = zip(statistics(ours, our_masks), statistics(true, true_masks))
    return 100 * float(torch.stack([(a - b).norm(dim=1) / b.norm(dim=1) for a, b in pairs]).mean())
