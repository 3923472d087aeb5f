import numpy as np
import pytest
import torch
import trimesh

from artic3d.geometry.blend import Blend
from artic3d.geometry.camera import look
from artic3d.geometry.rotations import from_vectors
from artic3d.model.bacon import SHARED_LAYERS, PartMLPs
from artic3d.model.shape import Shape
from artic3d.model.skinning import posed_from_rest, skin
from artic3d.model.surface import rigid_parts
from artic3d.skin.fuse import fuse
from artic3d.synthetic.creature import Breed, build, skeleton_of

FLIP = torch.tensor([-1.0, 1, 1])


def disturbed(amount, breed=None):
    generator = torch.Generator().manual_seed(1)
    shape = Shape(skeleton_of(breed or Breed()), 2, 2, generator).requires_grad_(False)
    for parameter in shape.parameters():
        parameter += amount * torch.randn(parameter.shape, generator=generator)
    return shape


def test_azimuth_and_elevation():
    assert (look(torch.tensor([np.pi / 2, 0, 0])) @ torch.tensor([0, 0, 1.0])).tolist() == pytest.approx(
        [1, 0, 0], abs=1e-6
    )
    up = look(torch.tensor([0, 0.5, 0])) @ torch.tensor([0, 1.0, 0])
    assert up[1] < 0 and up[2] < 0


def test_kinematics_equal_a_plain_walk_down_the_tree(giraffe):
    rotations = from_vectors(2 * torch.randn(2, len(giraffe.skeleton), 3))
    expected = []
    for bone, parent in enumerate(giraffe.skeleton.parents):
        local = torch.eye(4).repeat(2, 1, 1)
        local[:, :3, :3], local[:, :3, 3] = (
            rotations[:, bone],
            giraffe.starts[bone] - rotations[:, bone] @ giraffe.starts[bone],
        )
        expected.append(local if parent < 0 else expected[parent] @ local)
    transforms = posed_from_rest(rotations, giraffe.starts[None], giraffe.skeleton.parents)
    assert torch.allclose(transforms, torch.stack(expected, 1)[:, :, :3], atol=1e-5)
    one, weights = giraffe.vertices.T[None], giraffe.surface.weight_table
    assert torch.allclose(skin(one, weights, transforms), skin(one.repeat(2, 1, 1), weights, transforms), atol=1e-5)


def test_early_layers_hold_only_low_frequencies_and_photos_share_them():
    mlps = PartMLPs(1, 2, torch.Generator().manual_seed(0)).requires_grad_(False)
    line = torch.linspace(-40, 40, 4096)[:, None] * torch.tensor([1.0, 0, 0])
    mlps.shared[:SHARED_LAYERS].normal_()

    def share_above(limit):
        power = torch.fft.rfft(mlps(line)[0, 0] * torch.hann_window(4096)).abs().square().sum(0)
        return power[2 * np.pi * torch.fft.rfftfreq(4096, 80 / 4095) > limit].sum() / power.sum()

    limit = 0.25 * np.pi * sum(range(SHARED_LAYERS)) + 0.3
    assert share_above(limit) < 1e-7
    mlps.own[1].normal_()
    both = mlps(line, torch.arange(2))
    assert torch.allclose(both[0], mlps(line)[0], atol=1e-5) and not torch.allclose(both[0], both[1], atol=0.01)
    mlps.shared.normal_()
    assert share_above(limit) > 1e-4


def test_blend_has_the_gradient_of_its_matrix():
    blend = Blend(torch.tensor([2, 0, 0, 2]), torch.tensor([1, 3, 1, 0]), torch.tensor([1.0, 2, 3, 4]).double(), 3)
    values = torch.arange(10.0).view(5, 2).double().requires_grad_()
    assert blend(values)[:, 0].tolist() == [18, 0, 2]
    assert torch.autograd.gradcheck(blend, values)


def test_rigid_parts_are_closed_outward_and_symmetric():
    shape = disturbed(0.03)
    surface = rigid_parts(shape.skeleton, 1, 2)
    for vertices in surface.vertices(shape(torch.arange(2), detail=True)).mT:
        assert torch.allclose(vertices[surface.mirror] * FLIP, vertices, atol=1e-5)
        parts = trimesh.Trimesh(vertices, surface.faces, process=False).split()
        assert len(parts) == len(shape.skeleton) and all(part.is_volume for part in parts)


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
