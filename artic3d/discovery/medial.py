"""A mask's medial axis, as a tree."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.graph import MCP_Geometric
from skimage.morphology import skeletonize


@dataclass(frozen=True)
class MedialTree:
    """Node 0 is the root, at the thickest point. Lengths are in half-sides of the crop, with y down."""

    points: np.ndarray  # (P, 2)
    radii: np.ndarray  # (P,)
    parents: np.ndarray  # (P,), -1 at the root
    tips: list[int]

    def to_root(self, node: int) -> list[int]:
        nodes = [node]
        while nodes[-1]:
            nodes.append(int(self.parents[nodes[-1]]))
        return nodes

    def path(self, start: int, end: int) -> list[int]:
        up, down = self.to_root(start), self.to_root(end)
        shared = len(set(up) & set(down))
        return up[: len(up) - shared + 1] + down[::-1][shared:]

    def protrusion(self, nodes: list[int], body: list[int]) -> np.ndarray:
        """How far each node's centre lies outside the discs of the body's nodes."""
        return (cdist(self.points[nodes], self.points[body]) - self.radii[body]).min(1)


SIDE_OVER_BLUR = 250  # the mask's side, in standard deviations of the blur that smooths its outline
SMOOTHED_LEVEL = 0.45  # under a half, so that the blur wears less off thin limbs
LARGEST_FILLED_HOLE = 0.004  # of the mask's area


def _cleaned(mask: np.ndarray) -> np.ndarray:
    """Without a ragged outline or pinholes, which thinning would turn into branches and loops."""
    smooth = ndimage.gaussian_filter(mask.astype(np.float32), len(mask) / SIDE_OVER_BLUR) > SMOOTHED_LEVEL
    mask = smooth if smooth.any() else mask
    holes, _ = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)
    return mask | (holes > 0) & (np.bincount(holes.ravel())[holes] < LARGEST_FILLED_HOLE * mask.sum())


SHORTEST_BRANCH = 0.25  # how far it sticks out, in radii of the thickest point
MOST_BRANCHES = 14
MASK_COST, BACKGROUND_COST = 6.0, 20.0  # of a step there, where one along the thinned line costs 1


def medial_tree(mask: np.ndarray) -> MedialTree:
    """Thin the mask, and keep the branches that stick out from the discs of those kept before."""
    size, mask = len(mask), _cleaned(mask)
    radius = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    thin = skeletonize(mask)
    axis = np.argwhere(thin)
    root = tuple(axis[radius[thin].argmax()])

    # Cheapest routes follow the thinned line, cut its loops, and bridge to pieces that have come apart.
    routes = MCP_Geometric(np.where(thin, 1.0, np.where(mask, MASK_COST, BACKGROUND_COST)))
    distance = routes.find_costs([root], axis)[0][thin]
    nodes, parents = {root: 0}, [-1]
    clearance = np.linalg.norm(axis - root, axis=1) - radius[root]
    for _ in range(MOST_BRANCHES):
        outside = clearance + radius[thin] > SHORTEST_BRANCH * radius[root] + 1
        if not outside.any():
            break
        route = routes.traceback(axis[np.where(outside, distance, -1).argmax()])
        for previous, pixel in pairwise(route):
            if pixel not in nodes:
                nodes[pixel] = len(nodes)
                parents.append(nodes[previous])
        clearance = np.minimum(clearance, (cdist(axis, route) - radius[tuple(np.transpose(route))]).min(1))
    pixels = np.array(list(nodes))
    radii = radius[tuple(pixels.T)].clip(1) * 2 / size
    tips = sorted(set(range(len(nodes))) - set(parents))
    return MedialTree((pixels[:, ::-1] + 0.5) * 2 / size - 1, radii, np.array(parents), tips)
