import numpy as np
import pytest
import torch
import trimesh
from known_animals import FLIP, disturbed

from artic3d.geometry.rotations import from_vectors
from artic3d.model.bacon import SHARED_LAYERS, PartMLPs
from artic3d.model.chains import chains_numba, chains_torch
from artic3d.model.skinning import posed_from_rest, skin
from artic3d.model.surface import rigid_parts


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


def test_rigid_parts_are_closed_outward_and_symmetric():
    shape = disturbed(0.03)
    surface = rigid_parts(shape.skeleton, 1, 2)
    for vertices in surface.vertices(shape(torch.arange(2), detail=True)).mT:
        assert torch.allclose(vertices[surface.mirror] * FLIP, vertices, atol=1e-5)
        parts = trimesh.Trimesh(vertices, surface.faces, process=False).split()
        assert len(parts) == len(shape.skeleton) and all(part.is_volume for part in parts)


@pytest.mark.parametrize("shapes", [1, 5])
@pytest.mark.parametrize("size", [0.0, 1.5])
def test_the_two_forward_kinematics_agree(shapes, size, giraffe):
    bones = len(giraffe.skeleton)
    inputs = size * torch.randn(5, bones, 3), torch.randn(shapes, bones, 3), from_vectors(torch.randn(5, 3))
    inputs, pull = [value.requires_grad_() for value in inputs], torch.randn(5, bones, 3, 4)
    fast, plain = (form(*inputs, giraffe.skeleton.parents) for form in (chains_numba, chains_torch))
    assert torch.allclose(fast, plain, atol=1e-4)
    for ours, theirs in zip(*(torch.autograd.grad(result, inputs, pull) for result in (fast, plain))):
        assert torch.allclose(ours, theirs, atol=2e-3)
