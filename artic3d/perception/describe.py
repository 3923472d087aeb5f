"""From DINO's patch features to those that the fit matches."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.config import FeatureSettings, PerceptionSettings
from artic3d.perception.learned import Projection

PHOTOS_IN_FULL = 60  # of more, only a like number of patches is learned from
KMEANS_STARTS = 3


def inside_cells(masks: Tensor, grid: int) -> Tensor:
    """(N, G, G): the cells that lie mostly on the animal."""
    shares = F.adaptive_avg_pool2d(masks.float(), grid)
    return shares >= 0.5 * shares.amax((1, 2), keepdim=True)


def learn_projection(raw: Sequence[Tensor], masks: Tensor, settings: PerceptionSettings) -> Projection:
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    options, stride, inside = settings.features, 1 + len(raw) // PHOTOS_IN_FULL, inside_cells(masks, len(raw[0]))
    means = _means(raw, inside)
    removed = torch.lerp(means.mean(0), means, options.own_mean)
    sample = torch.cat([grid[cells][::stride] - mean for grid, cells, mean in zip(raw, inside, removed)]).numpy()
    pca = PCA(min(options.dimensions, *sample.shape), svd_solver="covariance_eigh").fit(sample)
    basis = torch.tensor(pca.components_ / (pca.explained_variance_[:, None] + 1e-6) ** (options.whitening / 2))
    kmeans = KMeans(settings.masks.clusters, n_init=KMEANS_STARTS, random_state=settings.seed)
    kmeans.fit(_projected(raw, removed, basis)[inside][::stride].numpy())
    return Projection(means.mean(0), basis, torch.tensor(kmeans.cluster_centers_))


def describe(
    raw: Sequence[Tensor], masks: Tensor, projection: Projection, settings: FeatureSettings
) -> tuple[Tensor, Tensor]:
    """Compact unit features, and their K-means parts."""
    removed = torch.lerp(projection.mean, _means(raw, inside_cells(masks, len(raw[0]))), settings.own_mean)
    features = _projected(raw, removed, projection.basis)
    parts = torch.cdist(features.flatten(0, 2), projection.centres).argmin(1)
    return features, parts.view(features.shape[:3]).to(torch.uint8)


def _means(raw: Sequence[Tensor], inside: Tensor) -> Tensor:
    return torch.stack([grid[cells].float().mean(0) for grid, cells in zip(raw, inside)])


def _projected(raw: Sequence[Tensor], removed: Tensor, basis: Tensor) -> Tensor:
    return torch.stack([F.normalize((grid - mean) @ basis.T, dim=-1) for grid, mean in zip(raw, removed)])
