import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from conftest import ODD_NAME, judge, table
from glb_reader import Glb, photo_pose_error, through
from PIL import Image
from scipy.spatial import KDTree

import artic3d
from artic3d import Artic3dError
from artic3d.exporting.armature import Armature
from artic3d.model.rig import Rig
from artic3d.model.skeleton import Skeleton
from artic3d.render.raster import Raster

VALIDATOR = Path(__file__).parents[1] / "validator"


@pytest.fixture(scope="module")
def light(run, tmp_path_factory):
    return artic3d.export(run, tmp_path_factory.mktemp("light"), "glb", triangles=1500, photos=["00"])


def test_the_khronos_validator_finds_nothing(run, light):
    judge(shutil.which("node") and (VALIDATOR / "node_modules").is_dir(), "gltf-validator")
    paths = [*run.folder.glob("**/*.glb"), *light]
    found = json.loads(subprocess.check_output(["node", VALIDATOR / "validate.js", *paths]))
    assert len(found) == 11 and not any(found.values())


def test_a_glb_skinned_by_other_code_is_the_fitted_mesh(run, tmp_path):
    for animal, path in zip(run.animals, artic3d.export(run, tmp_path, "npz")):
        glb = Glb(run.folder / "glb" / f"{animal.id}.glb")
        assert photo_pose_error(glb, np.load(path)) < 1e-3
        assert np.allclose(glb.skinned(), glb.attribute("POSITION"), atol=1e-5)
        assert [glb.skinned(clip, 1)[:, 1].min() for clip in (None, "photo", "walk-loop")] == pytest.approx(
            [0] * 3, abs=2e-3
        )
    assert {"root", "head", "front_leg_1.L", "front_leg_1.R"} <= {node["name"] for node in glb.tree["nodes"]}


def test_what_is_exported_is_what_was_fitted(run):
    fit = run.fit()
    fitted = fit.finished().pixels(500)
    assert torch.allclose(
        torch.stack([animal.in_crop(500) for animal in run.animals])[..., :2], fitted[..., :2], atol=0.02
    )


def colours_at(mesh, texture):
    return trimesh.visual.uv_to_color(mesh.visual.uv[mesh.faces].mean(1), texture)[:, :3].astype(float)


def test_an_obj_and_its_camera_reproduce_the_photo(run, ensemble, tmp_path):
    (path,) = artic3d.export(run, tmp_path, "obj", photos=[ODD_NAME])
    mesh = trimesh.load_mesh(path, process=False)
    pixels = torch.tensor(through(json.loads(path.with_suffix(".camera.json").read_text()), mesh.vertices)).float()
    face = Raster.of(pixels[None], torch.tensor(mesh.faces), 560).fragments.face[0].numpy()
    assert KDTree(pixels[:, :2]).query(run.animals[-1].in_photo()[:, :2])[0].max() < 0.05
    centres = pixels[mesh.faces[face[face >= 0]], :2].mean(1).long()
    photo = np.array(Image.open(ensemble / "photos" / "07.jpg"))[centres[:, 1], centres[:, 0]]
    assert np.median(np.abs(colours_at(mesh, mesh.visual.material.image)[face[face >= 0]] - photo)) < 10


def test_a_triangle_budget_keeps_the_shape_and_the_coat(run, light):
    small, full = (trimesh.load_mesh(path, process=False) for path in (light[0], run.folder / "glb" / "00.glb"))
    assert 1100 < len(small.faces) <= 1500
    distance, nearest = KDTree(full.triangles_center).query(small.triangles_center)
    ours, theirs = (colours_at(mesh, mesh.visual.material.baseColorTexture) for mesh in (small, full))
    assert distance.max() < 0.04 and np.median(np.abs(ours - theirs[nearest])) < 15
    small.merge_vertices(merge_tex=True, merge_norm=True)
    assert small.is_volume
    assert (
        KDTree(Glb(run.folder / "glb" / "00.glb").skinned("photo")).query(Glb(light[0]).skinned("photo"))[0].max()
        < 0.05
    )


def test_the_fewest_triangles_keep_every_limb(run, tmp_path):
    glb = Glb(artic3d.export(run, tmp_path, triangles=600, photos=["00"])[0])
    full, mesh = Glb(run.folder / "glb" / "00.glb"), trimesh.Trimesh(glb.attribute("POSITION"), glb.faces)
    assert 590 <= len(glb.faces) <= 600 and mesh.is_volume
    assert trimesh.proximity.closest_point_naive(mesh, full.attribute("POSITION")[::20])[1].max() < 0.025
    assert {0, *glb.attribute("JOINTS_0").ravel()} == {0, *full.attribute("JOINTS_0").ravel()}


def test_a_height_gives_every_format_real_units(brief_run, tmp_path):
    animal = brief_run.animals[1]
    factor = 3.2 / float(np.ptp(animal.rig.vertices[:, 1].numpy()))
    (path, species), (obj,), (npz,), _ = (
        artic3d.export(brief_run, tmp_path, format, photos=["01"], height=3.2)
        for format in ("glb", "obj", "npz", "csv")
    )
    assert [Glb(file).skinned()[:, 1].max() for file in (path, species)] == pytest.approx([3.2] * 2)
    arrays, size = np.load(npz), factor * np.ptp(animal.posed().numpy(), axis=0)
    assert np.allclose(arrays["vertices"], animal.in_photo(), atol=0.01) and photo_pose_error(Glb(path), arrays) < 1e-3
    assert np.allclose([np.ptp(arrays["metres"], axis=0), trimesh.load_mesh(obj).extents], size, rtol=1e-4)
    assert float(table(tmp_path / "joints.csv")[0]["z"]) == pytest.approx(
        factor * float(animal.joints()[0, 2]), abs=1e-3
    )
    for wrong in (0, -1, float("nan")):
        with pytest.raises(Artic3dError, match="--height is in metres"):
            artic3d.export(brief_run, tmp_path, height=wrong)


def test_a_glb_carries_its_loops_and_the_motions_asked_for(brief_run, tmp_path):
    (keys := tmp_path / "walk.yaml").write_text("keys: [{time: 0}, {time: 1, bones: {head: [30, 0, 0]}}, {time: 2}]")
    motions = [keys, Path(__file__).parents[1] / "runs" / "sequence-5", "Run"]
    for path in artic3d.export(brief_run, tmp_path, photos=["01"], motions=motions):
        glb = Glb(path)
        names = [animation["name"] for animation in glb.tree["animations"]]
        assert {f"{name}-loop" for name in ("idle", "walk", "trot", "run", "graze", "walk_2")} < {*names}
        assert names[-1] == artic3d.open_run(motions[1]).title and len({*names}) == len(names)
        for name in (name for name in names if name.endswith("-loop")):
            assert np.allclose(glb.skinned(name, 0), glb.skinned(name, -1), atol=1e-5)
    with pytest.raises(Artic3dError, match=r"fly is no motion that this animal can make; its motions are walk, .*trot"):
        artic3d.export(brief_run, tmp_path / "none", motions="fly")
    with pytest.raises(Artic3dError, match="only a GLB holds motions"):
        artic3d.export(brief_run, tmp_path / "none", "obj", motions="walk")
    assert not (tmp_path / "none").exists()


def test_short_necks_and_tails_get_the_joints_of_their_plan(giraffe):
    def armature(*without):
        bones, kept = [], [n for n, bone in enumerate(giraffe.skeleton.bones) if bone.name not in without]
        for n in kept:
            above = [m for m in kept if m != n and giraffe.skeleton.lineage[n, m]]
            bones.append(
                replace(giraffe.skeleton.bones[n], parent=giraffe.skeleton.bones[above[-1]].name if above else None)
            )
        return Armature.of(
            Rig(Skeleton(tuple(bones)), None, giraffe.vertices, giraffe.starts[kept], giraffe.ends[kept])
        )

    whole, short = armature(), armature("neck_2", "neck_3", "tail_2", "tail_3", "tail_4")
    assert (whole.names, whole.parents) == (short.names, short.parents) and short.bones.count(-1) > whole.bones.count(
        -1
    )


def test_a_normal_map_lights_a_coarse_skin_more_like_the_full_one(run, light):
    full, glb = trimesh.load_mesh(run.folder / "glb" / "00.glb", process=False), Glb(light[0])
    small = trimesh.load_mesh(light[0], process=False)
    normals, tangents = (glb.attribute(name)[small.faces[:, 0]] for name in ("NORMAL", "TANGENT"))
    up = np.cross(normals, tangents[:, :3]) * tangents[:, 3:]
    places, uvs = (values[small.faces] for values in (small.vertices, small.visual.uv))
    # trimesh turns v upwards.
    steps = np.linalg.pinv(np.diff(uvs, axis=1)) @ np.diff(places, axis=1)
    assert ((steps[:, 0] * tangents[:, :3]).sum(1) > 0).mean() > 0.95 < ((steps[:, 1] * up).sum(1) > 0).mean()

    def between(values):
        return np.einsum("k,fkc->fc", (0.7, 0.2, 0.1), values[small.faces])

    normals, right = (trimesh.unitize(between(glb.attribute(name)[:, :3])) for name in ("NORMAL", "TANGENT"))
    x, y, z = trimesh.visual.uv_to_color(between(small.visual.uv), small.visual.material.normalTexture).T[:3, :, None]
    mapped = (x - 127.5) * right + (y - 127.5) * np.cross(normals, right) * tangents[:, 3:] + (z - 127.5) * normals
    dense = full.subdivide().subdivide()
    rings = Glb(run.folder / "glb" / "00.glb").attribute("NORMAL")
    smooth = trimesh.Trimesh(rings, full.faces, process=False).subdivide().subdivide().vertices
    true = trimesh.unitize(smooth[KDTree(dense.vertices).query(between(small.vertices))[1]])
    with_map, without = (np.linalg.norm(ours - true, axis=1) for ours in (trimesh.unitize(mapped), normals))
    assert np.median(with_map) < 0.7 * np.median(without)


@pytest.mark.parametrize(
    "name", ["01.glb", "01.obj", "01.mtl", "01.texture.jpg", "01.camera.json", "01.npz", "a.mp4", "a.gif"]
)
def test_an_export_replaces_only_an_untouched_export(name, brief_run, tmp_path):
    path, format = tmp_path / name, name[-3:] if name[-3:] in ("glb", "npz") else "obj"

    def export():
        if name.startswith("a."):
            return artic3d.animate(brief_run, "01", "photo", path, settings=["video.size=64"])
        return artic3d.export(brief_run, tmp_path, format, photos=["01"])

    assert export() == export()
    for content in (path.read_bytes() + b"\n", b"mine"):
        path.write_bytes(content)
        with pytest.raises(Artic3dError, match="not written by artic3d"):
            export()
        assert path.read_bytes() == content
