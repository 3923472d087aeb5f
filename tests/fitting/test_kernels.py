from dataclasses import replace

import pytest
import torch
from known_animals import close

from artic3d.config import load_settings
from artic3d.fitting import matching
from artic3d.fitting.losses.image import IMAGE_LOSSES, image_terms_numba, image_terms_torch
from artic3d.fitting.objective import Objective
from artic3d.fitting.targets import Targets
from artic3d.geometry.rotations import from_vectors
from artic3d.model.layers import through, through_torch
from artic3d.model.skinning import posed_from_rest
from artic3d.perception.lattice import NumbaLattice, TorchLattice
from artic3d.render.zbuffer import rasterize_torch


@pytest.fixture(scope="module")
def scene(run):
    """The fit pushed partly out of its crops, with its matches."""
    fit, settings = run.fit(), load_settings().fit
    poses = fit.poses[:]
    poses.shift.add_(torch.linspace(0.02, 0.5, len(poses))[:, None])
    targets = Targets.of(run.observations, torch.device("cpu"))
    objective = Objective(replace(fit, poses=poses), targets, settings.phases.shared)
    state = objective.state()
    objective.match(state, 2.0)
    return objective, state.posed


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("term", IMAGE_LOSSES)
def test_the_two_forms_of_each_image_term_agree_in_value_and_gradient(term, shared, scene):
    objective, posed = scene
    goals = replace(objective.goals(0), weights={name: 2.0 * (name == term) for name in IMAGE_LOSSES})
    inputs = [
        value.clone().requires_grad_() for value in (posed.rest[: 1 if shared else None], posed.transforms, posed.lens)
    ]
    (fast, fast_terms), (plain, plain_terms) = (
        form(replace(posed, rest=inputs[0], transforms=inputs[1], lens=inputs[2]), goals)
        for form in (image_terms_numba, image_terms_torch)
    )
    assert close(fast, plain) and close(fast_terms[term], plain_terms[term])
    assert list(fast_terms) == list(plain_terms) == [term]
    for ours, theirs in zip(*(torch.autograd.grad(result, inputs, torch.arange(8.0)) for result in (fast, plain))):
        assert close(ours, theirs, 0.03)


def test_the_two_forms_of_sighting_and_matching_agree(scene):
    objective, posed = scene
    fast, plain = (form(posed, objective.vertices, 96) for form in (matching.sightings_numba, matching.sightings_torch))
    assert close(fast[:, :3], plain[:, :3]) and (fast[:, 3] == plain[:, 3]).float().mean() > 0.999
    theirs = objective.targets.token_points[:, : objective.costs.shape[1]].mT
    arguments = objective.costs, objective.photos, theirs, plain[:, [0, 1, 3]]
    fast, plain = matching.cheapest_numba(*arguments), matching.cheapest_torch(*arguments)
    assert close(fast[0], plain[0]) and close(fast[2], plain[2])
    assert all((fast[n] == plain[n]).float().mean() > 0.97 for n in (1, 3))


def test_half_the_fixed_capacity_draws_a_whole_animal(scene):
    posed, size = scene[1], 96
    arguments = posed.pixels(size), posed.surface.faces, size, size
    whole = rasterize_torch(*arguments).face
    assert torch.equal(rasterize_torch(*arguments, matching.CANDIDATES_A_PIXEL * size**2 // 2).face, whole)
    assert not torch.equal(rasterize_torch(*arguments, 100).face, whole)


def test_the_two_forms_of_the_mlps_layers_agree_in_value_and_gradient():
    layers, encodings, hidden = torch.randn(3, 4, 2, 19, 17) / 4, torch.randn(4, 16, 42).sin(), torch.randn(2, 16, 42)
    inputs, pulls = (
        (layers.requires_grad_(), hidden.requires_grad_()),
        (torch.randn(3, 2, 16, 42), torch.randn(3, 2, 3, 42)),
    )
    ours, theirs = (form(layers, encodings, hidden) for form in (through, through_torch))
    slopes = (torch.autograd.grad(outputs, inputs, pulls) for outputs in (ours, theirs))
    for a, b in (*zip(ours, theirs), *zip(*slopes)):
        assert torch.allclose(a, b, atol=1e-4, rtol=1e-4)


def test_the_two_forms_of_the_lattice_agree():
    features, values = 4 * torch.rand(2, 900, 5), torch.randn(2, 30, 30)
    assert torch.allclose(NumbaLattice(features)(values), TorchLattice(features)(values), atol=1e-4, rtol=1e-4)


def test_finished_animals_are_posed_as_those_in_the_fit_are():
    rotations, joints, parents = from_vectors(torch.randn(3, 5, 3)), torch.randn(1, 5, 3), [-1, 0, 1, 1, 0]
    plain = posed_from_rest(rotations, joints, parents)
    assert torch.allclose(plain, posed_from_rest(rotations.requires_grad_(), joints, parents), atol=1e-5)
