"""Finding the animal in each whole photo, with no annotation."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from artic3d.data.crops import box_of
from artic3d.data.photos import Box
from artic3d.errors import Artic3dError
from artic3d.perception.dino import Dino, Embedding

SCENE_CLUSTERS = 24
TRAINING_TOKENS = 30_000


def embed_whole(dino: Dino, image: Image.Image, patches: int) -> Embedding:
    scale = (patches / (image.width * image.height)) ** 0.5
    width, height = (max(2, round(side * scale)) * dino.patch for side in image.size)
    return dino(np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)))


def unit_rows(grid: Tensor) -> Tensor:
    return F.normalize(grid.flatten(0, 1).float(), dim=1)


def training_stride(embeddings: list[Embedding]) -> int:
    """Take every such token, so that learning costs the same for any number of photos."""
    return 1 + sum(embedding.saliency.numel() for embedding in embeddings) // TRAINING_TOKENS


def learn_probe(embeddings: list[Embedding], seed: int) -> dict[str, Tensor]:
    """What tells animal patches from the rest.

    Attention alone is patchy, but whole clusters of patches are either attended to or not. A linear probe on
    those labels then carries over to the finer patches of the crops.
    """
    stride = training_stride(embeddings)
    tokens = torch.cat([unit_rows(e.tokens)[::stride] for e in embeddings]).numpy()
    saliency = torch.cat([e.saliency.flatten()[::stride] for e in embeddings]).numpy()
    _, cluster = np.unique(KMeans(SCENE_CLUSTERS, random_state=seed).fit_predict(tokens), return_inverse=True)
    attention = np.log(np.array(ndimage.median(saliency, cluster, range(cluster.max() + 1))) + 1e-9)
    animal = attention > threshold_otsu(attention)
    # A horizon can draw some attention too, but it runs out of the picture at the sides, and an animal seldom does.
    sides = torch.cat(
        [F.pad(torch.zeros_like(e.saliency[:, 2:]), (1, 1), value=1.0).flatten()[::stride] for e in embeddings]
    ).numpy()
    at_sides = np.bincount(cluster, sides) / np.bincount(cluster) / sides.mean()
    animal &= (at_sides < 1) | (attention >= np.median(attention[animal] if animal.any() else 0))
    if animal.all() or not animal.any():
        raise Artic3dError("nothing stands out from the background in these photos")
    # C makes the logits' scale the same for any number of photos.
    classifier = LogisticRegression(C=15_000 / len(tokens), max_iter=300).fit(tokens, animal[cluster])
    return {
        "probe_weight": torch.tensor(classifier.coef_[0]).float(),
        "probe_bias": torch.tensor(classifier.intercept_).float(),
    }


def probe(embedding: Embedding, learned: dict[str, Tensor]) -> Tensor:
    """(H, W) logits."""
    return (unit_rows(embedding.tokens) @ learned["probe_weight"] + learned["probe_bias"]).view_as(embedding.saliency)


def salient_box(logits: Tensor, saliency: Tensor, size: tuple[int, int]) -> Box | None:
    """The box of the connected animal patches that draw the most attention."""
    labels, count = ndimage.label(logits.numpy() > 0, np.ones((3, 3)))
    if not count:
        return None
    return box_of(labels == 1 + np.argmax(ndimage.sum(saliency.numpy(), labels, range(1, count + 1))), size)
