import numpy as np
import pytest
import torch
import trimesh
from known_animals import FLIP, disturbed

from artic3d.skin.fuse import fuse
from artic3d.synthetic.creature import Breed, build


@pytest.mark.slow
@pytest.mark.parametrize("triangles", [4700, 5000])
def test_a_coarse_skin_keeps_the_length_of_thin_legs(triangles):
    rig = build(Breed(), triangles)
    assert all(rig.vertices[rig.foot(leg), 1].min() < rig.ends[leg[-1], 1] + 0.02 for leg in rig.skeleton.legs)


@pytest.mark.parametrize("breed", [Breed(), Breed(legs=0.45, neck=0.25, girth=1.4)])
def test_the_skin_is_one_even_symmetric_sphere_that_keeps_every_limb(breed):
    shape = disturbed(0.04, breed)
    surface, rest = fuse(shape, 6000), shape()
    vertices = surface.vertices(rest)[0].T
    mesh = trimesh.Trimesh(vertices, surface.faces, process=False)
    assert mesh.is_volume and mesh.body_count == 1 and mesh.euler_number == 2
    assert len(mesh.faces) == pytest.approx(6000, rel=0.15)
    assert np.degrees(np.quantile(mesh.face_angles.min(1), 0.01)) > 25
    assert torch.cdist(rest.ends[0], vertices).amin(1).sub(rest.radii[0, :, 1]).max() < 0.13

    table = surface.weight_table
    assert torch.allclose(table.sum(0), torch.ones(()), atol=1e-5)
    assert torch.allclose(table[shape.skeleton.twins][:, surface.mirror], table, atol=1e-3)
    for name in ("ear.L", "horn.R", "tail_3", "front_leg_4.L"):
        assert table[shape.skeleton.index[name]].max() > 0.5
    left_feet = table[[leg[-1] for leg in shape.skeleton.legs if shape.skeleton.bones[leg[0]].side > 0]].sum(0)
    assert (vertices[left_feet > 0.01, 0] > 0).all()
    own = surface.vertices(shape(torch.arange(2), detail=True)).mT
    assert torch.allclose(own[:, surface.mirror] * FLIP, own, atol=1e-3)
    assert surface.uvs.min() >= 0 and surface.uvs.max() <= 1
