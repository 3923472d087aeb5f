import numpy as np
import pytest
import torch
from known_animals import close
from scipy.spatial.transform import Rotation

from artic3d.geometry.blend import Blend
from artic3d.geometry.camera import look
from artic3d.geometry.rotations import from_angles, from_vectors


def test_azimuth_and_elevation():
    assert (look(torch.tensor([np.pi / 2, 0, 0])) @ torch.tensor([0, 0, 1.0])).tolist() == pytest.approx(
        [1, 0, 0], abs=1e-6
    )
    up = look(torch.tensor([0, 0.5, 0])) @ torch.tensor([0, 1.0, 0])
    assert up[1] < 0 and up[2] < 0


def test_rotations_agree_with_scipy_and_have_a_gradient_at_no_turn():
    vectors = torch.randn(9, 3, generator=torch.Generator().manual_seed(0))
    assert close(from_vectors(vectors), torch.tensor(Rotation.from_rotvec(vectors.numpy()).as_matrix()), 1e-5)
    assert close(
        from_angles(vectors, (1, 0, 2)), torch.tensor(Rotation.from_euler("yxz", vectors.numpy()).as_matrix()), 1e-5
    )
    assert torch.autograd.functional.jacobian(from_vectors, torch.zeros(3))[1, 0].tolist() == [0, 0, 1]


def test_blend_has_the_gradient_of_its_matrix():
    blend = Blend(torch.tensor([2, 0, 0, 2]), torch.tensor([1, 3, 1, 0]), torch.tensor([1.0, 2, 3, 4]).double(), 3)
    values = torch.arange(10.0).view(5, 2).double().requires_grad_()
    assert blend(values)[:, 0].tolist() == [18, 0, 2]
    assert torch.autograd.gradcheck(blend, values)
