"""3D error against a scan or a true mesh."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from artic3d.evaluation.surface import PhotoMesh
from artic3d.inputs.annotation import Annotation
from artic3d.runtime.errors import Artic3dError, first_line

SUFFIXES = (".npz", ".ply", ".obj", ".glb", ".stl")
MISSING = 25.0  # percent of the animal's length, for a photo that was not reconstructed


@dataclass(frozen=True)
class Scan:
    mesh: trimesh.Trimesh
    length: float
    keypoints: dict[str, np.ndarray]
    in_photo: bool  # whether it lies in the frame of the npz export


def read_scan(folder: Path, stem: str, note: Annotation) -> Scan | None:
    """An npz with a `length` lies in the photo's frame. Any other scan needs `<stem>.keypoints.json`."""
    path = next((folder / f"{stem}{suffix}" for suffix in SUFFIXES if (folder / f"{stem}{suffix}").is_file()), None)
    if path is None:
        return None
    try:
        if path.suffix == ".npz":
            view, arrays = PhotoMesh.read(path, note.size or (1, 1)), np.load(path)
            mesh = trimesh.Trimesh(view.vertices, view.faces, process=False)
            if "length" in arrays:
                points = view.under(np.reshape(list(note.keypoints.values()), (-1, 2))).on(view.vertices).numpy()
                return Scan(mesh, float(arrays["length"]), dict(zip(note.keypoints, points)), True)
        else:
            mesh = trimesh.load_mesh(path, process=False)
        named = json.loads((folder / f"{stem}.keypoints.json").read_bytes())
        length = float(np.ptp(mesh.vertices @ np.linalg.eigh(np.cov(mesh.vertices.T))[1][:, -1]))
        return Scan(mesh, length, {name: np.array(point, float).reshape(3) for name, point in named.items()}, False)
    except (OSError, ValueError, AttributeError, IndexError) as error:
        raise Artic3dError(f"scan {path}: {first_line(error)}") from error


SAMPLES = 20_000  # of each surface
CANDIDATES = 4  # the nearest samples, whose faces are searched


class Nearest:
    """The exact nearest point of a mesh, among the faces of the nearest samples."""

    def __init__(self, mesh: trimesh.Trimesh) -> None:
        self.samples, self.faces = trimesh.sample.sample_surface(mesh, SAMPLES, seed=0)[:2]
        self.mesh, self.tree = mesh, KDTree(self.samples, balanced_tree=False)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points, and their faces' normals."""
        faces = self.faces[self.tree.query(points, CANDIDATES)[1]]
        triangles = self.mesh.triangles[faces.ravel()]
        options = trimesh.triangles.closest_point(triangles, points.repeat(CANDIDATES, 0)).reshape(-1, CANDIDATES, 3)
        distances = np.nan_to_num(np.linalg.norm(options - points[:, None], axis=2), nan=np.inf)
        best = np.arange(len(points)), distances.argmin(1)
        return options[best], self.mesh.face_normals[faces[best]]


FEWEST_MARKS = 3  # keypoints, which fix a similarity
CHAMFER_STRIDE = 4  # one sample in so many is measured


def errors_3d(view: PhotoMesh | None, scan: Scan, note: Annotation) -> dict[str, float]:
    """In percent of the animal's length."""
    names = [name for name in note.keypoints if name in scan.keypoints]
    keys = ["error3d"] * scan.in_photo + ["scan_to_mesh", "mesh_to_scan"] * (len(names) >= FEWEST_MARKS)
    if view is None or not view.mask.any():
        return dict.fromkeys(keys, MISSING)
    ours, true, distances = Nearest(trimesh.Trimesh(view.vertices, view.faces, process=False)), Nearest(scan.mesh), []
    if scan.in_photo:  # nothing is aligned but the mean depth
        shift = (true.samples.mean(0) - ours.samples.mean(0)) * (0, 0, 1)
        there = true.tree.query(ours.samples[::CHAMFER_STRIDE] + shift)[0]
        back = ours.tree.query(true.samples[::CHAMFER_STRIDE] - shift)[0]
        distances.append((there.mean() + back.mean()) / 2)
    if len(names) >= FEWEST_MARKS:
        marks = view.under(np.array([note.keypoints[name] for name in names])).on(view.vertices).numpy()
        distances += bite_distances(ours, true, marks, np.array([scan.keypoints[name] for name in names]))
    return {key: 100 * float(distance) / scan.length for key, distance in zip(keys, distances)}


ALIGNING_SAMPLES, MEASURING_SAMPLES, ALIGNING_STEPS = 500, 2500, 12
LARGEST_STEP = 0.04  # in radians and log scale: a mesh that grew without bound would pass near any scan
GAP_FLOOR = 0.1  # of the mean gap, added to each so that a point on the surface does not take all the weight


def bite_distances(ours: Nearest, true: Nearest, our_marks: np.ndarray, true_marks: np.ndarray) -> list[float]:
    """Scan to mesh and mesh to scan, after a similarity that is found from keypoints and refined on the first."""
    ours_from_true = np.linalg.inv(trimesh.registration.procrustes(our_marks, true_marks, reflection=False)[0])
    for _ in range(ALIGNING_STEPS):
        # Gauss-Newton on the distances to the tangent planes, reweighted so that their absolute sum falls.
        points = trimesh.transform_points(true.samples[:ALIGNING_SAMPLES], ours_from_true)
        nearest, normals = ours(points)
        centre, gaps = points.mean(0), ((nearest - points) * normals).sum(1)
        # Scale is taken about the mesh's points, as it is the mesh that grows: shrinking the scan would gain nothing.
        rows = np.column_stack([np.cross(points - centre, normals), normals, ((nearest - centre) * normals).sum(1)])
        weights = (np.abs(gaps) + GAP_FLOOR * np.abs(gaps).mean() + 1e-12) ** -0.5
        step = np.linalg.lstsq(rows * weights[:, None], gaps * weights, rcond=1e-8)[0]
        step *= min(1, LARGEST_STEP / np.linalg.norm(step[[0, 1, 2, 6]]).clip(1e-12))
        change = np.eye(4)
        change[:3, :3] = np.exp(step[6]) * Rotation.from_rotvec(step[:3]).as_matrix()
        change[:3, 3] = centre + step[3:6] - change[:3, :3] @ centre
        ours_from_true = change @ ours_from_true
    scan = trimesh.transform_points(true.samples[-MEASURING_SAMPLES:], ours_from_true)
    mesh = trimesh.transform_points(ours.samples[-MEASURING_SAMPLES:], np.linalg.inv(ours_from_true))
    scale = np.linalg.det(ours_from_true[:3, :3]) ** (1 / 3)
    return [
        np.linalg.norm(ours(scan)[0] - scan, axis=1).mean() / scale,
        np.linalg.norm(true(mesh)[0] - mesh, axis=1).mean(),
    ]
