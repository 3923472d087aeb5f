"""Which bones each vertex of a skin follows."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from artic3d.geometry.mesh import averaging, mean_square_edges
from artic3d.geometry.segments import nearest_on_segment
from artic3d.model.skeleton import Skeleton


class Capsules:
    """The bones as tapered capsules, in the pose in which they are fused."""

    def __init__(self, starts: np.ndarray, ends: np.ndarray, radii: np.ndarray) -> None:
        self.starts, self.vectors, self.radii = starts, ends - starts, radii

    def measure(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(P, B) each: the distance from each bone's surface, and that bone's radius nearby."""
        share, offsets = nearest_on_segment(points[:, None], self.starts, self.vectors)
        radii = self.radii[:, 0] + share * np.diff(self.radii)[:, 0]
        return np.linalg.norm(offsets, axis=2) - radii, radii


BLEND = 0.42  # how far weights spread from a joint, in radii of the limb there
LEAST_TIME = 1.5  # in steps from a vertex to its neighbours, so that a joint blends even where the mesh is coarse


def skin_weights(
    vertices: np.ndarray, faces: np.ndarray, capsules: Capsules, parts: np.ndarray, skeleton: Skeleton
) -> np.ndarray:
    """(V, B). Each vertex goes to the nearest bone of the limb that it lies on; then that spreads like heat.

    Heat runs along the surface, so it does not jump from one leg to the next.
    """
    gaps, radii = capsules.measure(vertices)
    limbs = np.array(skeleton.limbs)
    to_parts = np.stack([cdist(vertices, part).min(1) for part in parts], 1)
    owner = limbs[(to_parts + gaps.clip(0)).argmin(1)]
    nearest = np.where(limbs == owner[:, None], gaps, np.inf).argmin(1)
    nearest = _none_left_out(nearest, gaps, limbs[:, None] == owner)
    smooth, identity = averaging(faces, len(vertices)), sparse.eye_array(len(vertices))
    reach = BLEND * radii[np.arange(len(gaps)), nearest]
    time = (4 * reach**2 / mean_square_edges(vertices, faces)).clip(LEAST_TIME) / 2  # of each of two solves
    heat = splu(sparse.csc_array(identity + sparse.diags_array(time) @ (identity - smooth)))
    weights = heat.solve(heat.solve(np.eye(len(skeleton))[nearest])).clip(0)
    for _ in range(BOOSTS):
        weights *= (LEAST_PEAK / weights.max(0).clip(1e-9)).clip(1)
        weights /= weights.sum(1, keepdims=True)
    return weights


LEAST_PEAK, BOOSTS = 0.4, 4  # a short bone's heat runs out into its neighbours', and is raised to this again
FEWEST_VERTICES, FEWEST_BURIED, MOST_TAKEN = 40, 6, 0.6  # that a bone owns; the last is of an even share of its limb's


def _none_left_out(nearest: np.ndarray, gaps: np.ndarray, on_its_limb: np.ndarray) -> np.ndarray:
    """A bone that is buried in its neighbours, as a short neck's is, takes the vertices that it most nearly had."""
    nearest, margins = nearest.copy(), gaps - np.take_along_axis(gaps, nearest[:, None], 1)
    shares = on_its_limb.sum(1) / (on_its_limb[:, None] == on_its_limb).all(2).sum(1)
    dues = (MOST_TAKEN * shares).astype(int).clip(FEWEST_BURIED, FEWEST_VERTICES)
    for bone, (allowed, due) in enumerate(zip(on_its_limb, dues)):
        for vertex in np.lexsort([margins[:, bone], ~allowed]):
            counts = np.bincount(nearest, minlength=len(dues))
            if counts[bone] >= due:
                break
            if counts[nearest[vertex]] > dues[nearest[vertex]]:
                nearest[vertex] = bone
    return nearest


def strongest(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The highest scores' indices, and weights that sum to 1.

    Each is counted from the best score left out, so a weight has faded to nothing by the time it is dropped.
    """
    scores = np.concatenate([scores, np.repeat(np.minimum(scores.min(-1, keepdims=True), 0), count, -1)], -1)
    order = np.argsort(-scores, -1, kind="stable")[..., : count + 1]
    top = np.take_along_axis(scores, order, -1)
    weights = top[..., :count] - top[..., count:]
    weights[..., 0] += 1e-12
    return np.where(weights > 0, order[..., :count], 0), weights / weights.sum(-1, keepdims=True)
