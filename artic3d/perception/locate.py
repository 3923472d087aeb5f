"""Finding the animal in each whole photo, with no annotation."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.morphology import convex_hull_image
from torch import Tensor

from artic3d.data.images import read_rgb
from artic3d.data.photos import Photo
from artic3d.geometry.boxes import Box
from artic3d.geometry.crops import box_of, cropped
from artic3d.perception.dino import Dino, Embedding
from artic3d.perception.kinship import strangers
from artic3d.perception.learned import Probe
from artic3d.runtime.errors import Artic3dError

SCENE_CLUSTERS = 24
TRAINING_TOKENS = 30_000
TOKENS_A_PENALTY = 15_000  # a penalty in proportion to the tokens gives the logits one scale for any number of photos
MOST_ITERATIONS = 300
HALO = 2.0  # the first probe takes in the patches around the animal too, and they have less than this logit
SQUARE = np.ones((3, 3), bool)
SCENE_REMOVED = 0.5  # of the background's mean token, before things are compared with the photo's edge
EDGE_QUANTILE = 0.88  # a patch is as like the edge as it is like this share of the edge's patches
UNLIKE_THE_EDGE = (0.2, 0.33)  # at the looser limit a cover may run into odd parts of the background
SMALLEST_COVER = 0.08  # of the animal
ENCLOSED = 0.4  # the share of a cover that lies within the animal's convex hull
EMBRACE = 0.27  # the share of a cover's surroundings that is animal


def embed_whole(dino: Dino, patches: int, photo: Photo, size: tuple[int, int]) -> Embedding:
    """Of the photo's window alone: against a blank margin, all its scenery would stand out as an animal does."""
    left, top, right, bottom = photo.window or (0, 0, *size)
    image = read_rgb(photo.path, ((right - left) * (bottom - top) / patches) ** 0.5 / dino.patch)
    image = cropped(image, photo.window, size[0])
    scale = (patches / (image.width * image.height)) ** 0.5
    width, height = (max(2, round(side * scale)) * dino.patch for side in image.size)
    return dino(np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)))


def unit_rows(grid: Tensor) -> Tensor:
    return F.normalize(grid.flatten(0, 1).float(), dim=1)


def training_stride(embeddings: list[Embedding]) -> int:
    """Take every such token, so that learning costs the same for any number of photos."""
    return 1 + sum(embedding.saliency.numel() for embedding in embeddings) // TRAINING_TOKENS


def learn_probe(embeddings: list[Embedding], seed: int) -> Probe:
    """What tells animal patches from the rest.

    Attention alone is patchy, but whole clusters of patches are either attended to or not. A linear probe on
    those labels then carries over to the finer patches of the crops.
    """
    from sklearn.cluster import KMeans
    from sklearn.linear_model import LogisticRegression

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
    classifier = LogisticRegression(alpha=len(tokens) / TOKENS_A_PENALTY, max_iter=MOST_ITERATIONS)
    classifier.fit(tokens, animal[cluster])
    return Probe.of(classifier.coef_[0], classifier.intercept_)


def patch_logits(embedding: Embedding, probe: Probe) -> Tensor:
    """(H, W)"""
    return probe(unit_rows(embedding.tokens)).view_as(embedding.saliency)


def standing_out(embedding: Embedding, probe: Probe) -> Tensor:
    """(P, C) unit tokens."""
    return (rows := unit_rows(embedding.tokens))[probe(rows) > 0]


class Find(NamedTuple):
    box: Box | None
    cover: np.ndarray  # (H, W) the patches of the whole photo where something stands in front of the animal
    animals: np.ndarray  # (H, W) those of any animal

    @staticmethod
    def at(box: Box) -> Find:
        return Find(box, np.zeros((1, 1), bool), np.zeros((1, 1), bool))


def find_in_window(
    embedding: Embedding, probe: Probe, kinship: Probe | None, size: tuple[int, int], photo: Photo, covers: bool
) -> Find:
    """In the whole photo's terms, from the embedding of its window."""
    left, top, right, bottom = map(round, photo.window or (0, 0, *size))
    width, height, logits = right - left, bottom - top, patch_logits(embedding, probe).numpy()
    if kinship:
        logits[strangers(embedding.tokens, logits > 0, kinship)] = 0
    points = np.reshape([(x - left, y - top) for _, x, y in photo.keypoints], (-1, 2)).clip(0, (width, height))
    box, cover = _find_animal(embedding, logits, (width, height), _moved(photo.box, -left, -top), points, covers)
    margins = np.array([(top, size[1] - bottom), (left, size[0] - right)]) / [[height], [width]]
    padding = (margins.T * cover.shape).T.round().astype(int)
    return Find(_moved(box, left, top), np.pad(cover, padding), np.pad(logits > HALO, padding))


def _moved(box: Box | None, x: float, y: float) -> Box | None:
    return box and (box[0] + x, box[1] + y, box[2] + x, box[3] + y)


def _find_animal(
    embedding: Embedding,
    logits: np.ndarray,
    size: tuple[int, int],
    within: Box | None,
    keypoints: np.ndarray,
    covers: bool,
) -> tuple[Box | None, np.ndarray]:
    """The connected animal patches that draw the most attention, with any pieces that a cover cuts off from them.

    The user's (K, 2) keypoints are on the animal, and outweigh any attention.
    """
    animal = logits > 0
    if within:
        animal &= patches_in(within, logits.shape, size)
    labelled = np.histogramdd(keypoints[:, ::-1], logits.shape, [(0, size[1]), (0, size[0])])[0]
    if len(keypoints):
        animal |= convex_hull_image(labelled > 0)
    if not animal.any():
        return None, animal
    main = most_claimed(animal, labelled if len(keypoints) else embedding.saliency.numpy())
    cover = _cover(embedding, animal, main, logits > HALO) if covers else np.zeros_like(main)
    return box_of(ndimage.binary_propagation(main, SQUARE, animal | cover) & animal, size), cover


def patches_in(box: Box, grid: tuple[int, ...], size: tuple[int, int]) -> np.ndarray:
    """Of a grid over a picture of this width and height."""
    x, y = ((np.arange(count) + 0.5) * side / count for count, side in zip(grid[::-1], size))
    return np.outer((box[1] <= y) & (y <= box[3]), (box[0] <= x) & (x <= box[2]))


def most_claimed(patches: np.ndarray, claims: np.ndarray) -> np.ndarray:
    """Their connected piece over which the claims sum highest."""
    labels, count = ndimage.label(patches, SQUARE)
    return labels == 1 + np.argmax(ndimage.sum(claims, labels, range(1, count + 1))) if count else patches


def _cover(embedding: Embedding, animal: np.ndarray, main: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """A background runs out to the photo's edges. A broad thing that does not, and sits in the animal, hides it."""
    cover = np.zeros_like(animal)
    edge = ~ndimage.binary_erosion(np.ones_like(animal)) & ~ndimage.binary_dilation(animal)
    if not edge.any():
        return cover
    tokens = F.normalize(embedding.tokens.float(), dim=2)
    tokens = F.normalize(tokens - SCENE_REMOVED * tokens[~animal].mean(0), dim=2)
    likeness = (tokens @ tokens[edge].T).quantile(EDGE_QUANTILE, 2).numpy()
    for thing in (thing for limit in UNLIKE_THE_EDGE for thing in _broad_pieces((likeness < limit) & ~animal)):
        around = ndimage.binary_dilation(thing, SQUARE, 2) & ~thing
        if thing.sum() >= SMALLEST_COVER * main.sum() and main[around].any() and animal[around].mean() > EMBRACE:
            pieces = ndimage.binary_propagation(main, SQUARE, animal | around | thing) & sure
            if pieces.any() and convex_hull_image(pieces)[thing].mean() > ENCLOSED:
                cover |= around | thing
    return cover


def _broad_pieces(cells: np.ndarray) -> list[np.ndarray]:
    broad = ndimage.binary_opening(cells, np.ones((2, 3))) | ndimage.binary_opening(cells, np.ones((3, 2)))
    labels, count = ndimage.label(broad)
    return [labels == n + 1 for n in range(count)]
