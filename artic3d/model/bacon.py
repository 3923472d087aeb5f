"""Frequency-decomposed part MLPs, after BACON (Lindell et al., 2022)."""

import math

import torch
from torch import Tensor, nn

from artic3d.model.layers import through
from artic3d.runtime.devices import constant

LAYERS, SHARED_LAYERS, WIDTH = 10, 5, 16
FREQUENCY_STEP = 0.25  # times pi, from one layer to the next
INITIAL_BIAS = 0.8  # of the hidden states
CHANGE_GAIN, CHANGE_FALLOFF = 0.5, 2  # the learned change of layer i counts gain / (falloff + i) times


class PartMLPs(nn.Module):
    """One MLP a part, all run as one batched product.

    Layer i is h = sin(w_i d . x + phase) * Linear(h) with w_i = 0.25 pi i, and adds a read-out of h to the
    offset. A product of sines holds the sums of their frequencies, so early layers can only give broad shape.
    Every photo has a change of its own to the layers from SHARED_LAYERS on.
    """

    directions: Tensor
    phases: Tensor

    def __init__(self, parts: int, photos: int, generator: torch.Generator) -> None:
        super().__init__()
        directions = nn.functional.normalize(torch.randn(LAYERS, WIDTH, 3, generator=generator), dim=-1)
        directions = directions * FREQUENCY_STEP * math.pi * torch.arange(LAYERS)[:, None, None]
        self.register_buffer("directions", directions)
        self.register_buffer("phases", 2 * math.pi * torch.rand(LAYERS, WIDTH, 1, generator=generator))
        # A layer's rows are the next hidden state, then the read-out; its last column is the bias.
        layers = torch.randn(LAYERS, 1, WIDTH + 3, WIDTH + 1, generator=generator) / WIDTH**0.5
        layers[..., WIDTH:, :] = 0
        layers[..., :WIDTH, -1] = INITIAL_BIAS
        self.register_buffer("initial", layers)
        self.shared = nn.Parameter(torch.zeros(LAYERS, parts, WIDTH + 3, WIDTH + 1))
        self.own = nn.Parameter(torch.zeros(photos, LAYERS - SHARED_LAYERS, parts, WIDTH + 3, WIDTH + 1))

    def forward(self, points: Tensor, photos: Tensor | None = None) -> Tensor:
        """Offsets (1 or photos, parts, 3, L) at (L, 3) points of the unit sphere."""
        encodings = (self.directions @ points.T + self.phases).sin()
        # Finer layers move the surface less for the same step, as natural shapes' spectra fall off.
        gains = constant([CHANGE_GAIN / (CHANGE_FALLOFF + i) for i in range(LAYERS)], points)[:, None, None, None]
        layers = (self.get_buffer("initial") + self.shared * gains)[None]
        first = points.new_ones(layers.shape[2], WIDTH, len(points))
        if photos is None:
            return through(layers, encodings, first)[1]
        hidden, offset = through(layers[:, :SHARED_LAYERS], encodings[:SHARED_LAYERS], first)
        own = layers[:, SHARED_LAYERS:].addcmul(self.own.index_select(0, photos), gains[SHARED_LAYERS:])
        return offset + through(own, encodings[SHARED_LAYERS:], hidden[0])[1]
