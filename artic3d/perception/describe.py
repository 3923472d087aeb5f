"""From DINO's patch features to those that the fit matches."""

import torch
import torch.nn.functional as F
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from torch import Tensor

from artic3d.config import Settings


def describe(raw: Tensor, masks: Tensor, learned: dict[str, Tensor], settings: Settings) -> tuple[Tensor, Tensor]:
    """Compact unit features, and their K-means parts. What `learned` lacks for that is added to it."""
    options, stride = settings.features, 1 + len(raw) // 60
    shares = F.adaptive_avg_pool2d(masks.float(), raw.shape[1])
    inside = shares >= 0.5 * shares.amax((1, 2), keepdim=True)
    means = torch.stack([grid[cells].float().mean(0) for grid, cells in zip(raw, inside)])
    removed = torch.lerp(learned.setdefault("mean", means.mean(0)), means, options.own_mean)
    if "basis" not in learned:
        sample = torch.cat([grid[cells][::stride] - mean for grid, cells, mean in zip(raw, inside, removed)]).numpy()
        pca = PCA(min(options.dimensions, *sample.shape), svd_solver="covariance_eigh").fit(sample)
        learned["basis"] = torch.tensor(
            pca.components_ / (pca.explained_variance_[:, None] + 1e-6) ** (options.whitening / 2)
        )
    features = torch.stack(
        [F.normalize((grid - mean) @ learned["basis"].T, dim=-1) for grid, mean in zip(raw, removed)]
    )
    if "centres" not in learned:
        kmeans = KMeans(settings.masks.clusters, n_init=3, random_state=settings.seed)
        learned["centres"] = torch.tensor(kmeans.fit(features[inside][::stride].numpy()).cluster_centers_)
    return features, torch.cdist(features.flatten(0, 2), learned["centres"]).argmin(1).view_as(inside).to(torch.uint8)
