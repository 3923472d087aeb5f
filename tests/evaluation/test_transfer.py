"""Points carried between animals whose truth is known. What is hidden is decided here, without the renderer."""

import numpy as np
import torch
from known_animals import walking

from artic3d.evaluation.transfer import carry
from artic3d.geometry.sampling import farthest_first


def centres(animal, faces):
    return animal.in_photo()[animal.rig.surface.faces[faces]].mean(1)


def behind(animal, points):
    """(K,) how far each point lies behind the nearest face on its line of sight, as a share of the crop."""
    corners = animal.in_photo()[animal.rig.surface.faces].double()
    a, b = ((corners.roll(steps, 1)[None, ..., :2] - points[:, None, None, :2]) for steps in (-1, 1))
    areas = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    weights = areas / areas.sum(2, keepdim=True)
    depths = (weights * corners[..., 2]).sum(2).masked_fill(~(weights > -1e-6).all(2), torch.inf)
    return (points[:, 2] - depths.amin(1)) / animal.crop.side


def shown_faces(animal):
    """An even sample of those that the photo shows squarely, so that a pixel on one is on no other part."""
    a, b, c = animal.in_photo()[animal.rig.surface.faces].unbind(1)
    square = (torch.nn.functional.normalize(torch.linalg.cross(b - a, c - a))[:, 2].abs() > 0.7).nonzero()[:, 0]
    faces = square[farthest_first(centres(animal, square).numpy(), 200)]
    return faces[behind(animal, centres(animal, faces)) < 1e-4]


def transfers(truths, animals):
    """From the first photo to each: the errors in crops, the hidden flags, and how far behind each truly lies."""
    faces = shown_faces(truths[0])
    carried = carry(centres(truths[0], faces)[:, :2].tolist(), animals[0], animals)
    found = torch.tensor(np.array([carried[animal.id] for animal in animals]))
    true = torch.stack([centres(animal, faces) for animal in truths])
    errors = (found[..., :2] - true[..., :2]).norm(dim=2) / truths[0].crop.side
    return errors, found[..., 2].bool(), torch.stack([behind(*pair) for pair in zip(truths, true)])


def test_between_true_animals_in_their_strides_it_is_exact_and_flags_just_the_hidden_points(giraffe):
    animals, _ = walking(giraffe, size=400)
    errors, flagged, depths = transfers(animals, animals)
    shown, hidden = depths < 1e-4, depths > 0.02
    assert errors.quantile(0.99, 1).max() < 1 / 400 and not flagged[0].any()
    assert shown.sum() > 200 and flagged[shown].float().mean() < 0.02
    assert hidden.sum() > 200 and flagged[hidden].float().mean() > 0.98


def test_over_a_fit_it_lands_near_the_true_point_in_every_photo(known_fit):
    errors, flagged, depths = (values[1:] for values in transfers(*known_fit))
    assert errors.median(1).values.max() < 0.015 and (errors < 0.05).float().mean() > 0.95
    assert flagged[depths < 1e-4].float().mean() < 0.07 and flagged[depths > 0.02].float().mean() > 0.92
