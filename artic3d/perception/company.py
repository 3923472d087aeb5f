"""Choosing one animal where the anatomy probe took several that touch for one, or preferred a stranger."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from artic3d.data.photos import Photo
from artic3d.geometry.sampling import sample_crop
from artic3d.perception.learned import Probe
from artic3d.perception.masks import CloseUp
from artic3d.perception.neighbours import find_heads

SMALLEST = 0.15  # of all the animals' pixels: a head that owns less is a mistake, or far away
NEIGHBOURS_CLAIM = 0.3  # of a pixel that the probe gives to a neighbour
AKIN = 0.9  # of the best head's kinship, below which a head is of another species
CROWDED = 0.75  # the probe's mask stands if the main animal has this share of it
SURELY_OTHERS = 0.15  # the chance below which a pixel is not the main animal's


def one_of_several(view: CloseUp, kinship: Probe | None, photo: Photo) -> tuple[Tensor, Tensor] | None:
    """(S, S) the main animal, and the others. It has the user's keypoints, or else is the largest of the species."""
    assert view.scene and view.readings
    main, other = (view.spread(logits).sigmoid() for logits in (view.scene.animal, view.scene.neighbour))
    animals = main + other > 0.5
    heads = find_heads(animals, view.readings, view.cover)
    seeds = torch.stack([view.shares(torch.tensor(heads == n))[0] > 0.5 for n in np.unique(heads)])[1:]
    if len(seeds := seeds[seeds.any((1, 2))]) < 2:
        return None
    tokens = F.normalize(view.embedding.tokens.float(), dim=2)
    chances = torch.stack([view.spread(share) for share in _divided(tokens, view.shares(animals)[0] > 0.5, seeds)])
    owned = (chances > 0.5) & animals
    claims = (owned * (main + NEIGHBOURS_CLAIM * other)).sum((1, 2))
    if (large := owned.sum((1, 2)) > SMALLEST * animals.sum()).sum() < 2:
        return None
    if kinship:
        kin = large * torch.stack([kinship(tokens[seed]).mean() for seed in seeds])
        claims *= kin > AKIN * kin.max()
    if photo.keypoints:
        places = torch.tensor([[view.crop.place(x, y) for _, x, y in photo.keypoints]])
        claims += main.numel() * sample_crop(owned[None].float(), places)[0].sum(1)
    chosen = int((claims * large).argmax())
    crowded = (main * owned[chosen]).sum() < CROWDED * main.sum()
    return (owned[chosen], animals & (chances[chosen] < SURELY_OTHERS)) if crowded else None


REACH, CONTRAST = 1.5, 0.07  # in patches; and the fall in two patches' cosine that weakens their bond e times


def _divided(tokens: Tensor, inside: Tensor, seeds: Tensor) -> Tensor:
    """(K, H, W) the chance that a walk from each patch, over like neighbours, ends in each of K seeds."""
    inside = inside | seeds.any(0)
    rows, places, ends = tokens[inside].double(), inside.nonzero().double(), seeds[:, inside].T.double()
    bonds = ((rows @ rows.T - 1) / CONTRAST).exp() * (torch.cdist(places, places) < REACH)
    chances = torch.linalg.solve(torch.diag(bonds.sum(1) + ends.sum(1) + 1e-9) - bonds, ends)
    return torch.zeros(seeds.shape).masked_scatter(inside, chances.T.float())
