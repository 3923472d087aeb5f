"""The part MLPs' layers: the torch form, and its Numba twin for the CPU, in whose cache one part's states stay."""

from typing import Any

import numba
import numpy as np
import torch
from numpy import float32 as f32
from numpy import ndarray
from torch import Tensor

from artic3d.runtime.compiled import arrays, parallel, serial


def through(layers: Tensor, encodings: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """The last (M, parts, W, P) hidden state, and the (M, parts, 3, P) sum of the read-outs.

    From (M, L, parts, W + 3, W + 1) layers, (L, W, P) encodings and a (parts, W, P) first state.
    """
    return (_Layers.apply if layers.is_cpu else through_torch)(layers, encodings, hidden)


def through_torch(layers: Tensor, encodings: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    offset = hidden.new_zeros(())
    for layer, encoding in zip(layers.unbind(1), encodings):
        hidden, readout = (layer[..., :-1] @ (encoding * hidden) + layer[..., -1:]).split([len(encoding), 3], -2)
        offset = offset + readout
    return hidden, offset


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layers: Tensor, encodings: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        ctx.set_materialize_grads(False)
        ctx.inputs, (parts, _, points) = arrays(layers, encodings, hidden), hidden.shape
        last, offset = torch.empty(len(layers), *hidden.shape), torch.zeros(len(layers), parts, 3, points)
        _forward(*ctx.inputs, *arrays(last, offset))
        return last, offset

    @staticmethod
    def backward(ctx: Any, by_last: Tensor | None, by_offset: Tensor) -> tuple[Tensor, None, Tensor]:
        layers, _, hidden = ctx.inputs
        by_hidden = torch.zeros(len(layers), *hidden.shape) if by_last is None else by_last.contiguous().clone()
        _backward(*ctx.inputs, *arrays(by_offset, by_hidden, by_layer := torch.empty(layers.shape)))
        return by_layer, None, by_hidden.sum(0)


@serial
def _states(layers: ndarray, encodings: ndarray, hidden: ndarray, offset: ndarray) -> tuple[ndarray, ndarray]:
    """Of one part: what each layer was given, over a row of ones; and the last state."""
    count, width, points = encodings.shape
    inputs, output = np.empty((count, width + 1, points), f32), np.empty((width + 3, points), f32)
    for i in range(count):
        given = output[:width] if i else hidden
        for w in range(width):
            for p in range(points):
                inputs[i, w, p] = encodings[i, w, p] * given[w, p]
        inputs[i, width] = 1
        np.dot(np.ascontiguousarray(layers[i]), inputs[i], output)
        for k in range(3):
            for p in range(points):
                offset[k, p] += output[width + k, p]
    return inputs, output[:width]


@parallel
def _forward(layers: ndarray, encodings: ndarray, hidden: ndarray, last: ndarray, offset: ndarray) -> None:
    for n in numba.prange(len(layers) * len(hidden)):
        m, part = divmod(np.int64(n), len(hidden))
        _copy(_states(layers[m, :, part], encodings, hidden[part], offset[m, part])[1], last[m, part])


@parallel
def _backward(
    layers: ndarray, encodings: ndarray, hidden: ndarray, by_offset: ndarray, by_hidden: ndarray, by_layer: ndarray
) -> None:
    """`by_hidden` comes as the last state's gradient, and leaves as the first's."""
    for n in numba.prange(len(layers) * len(hidden)):
        m, part = divmod(np.int64(n), len(hidden))
        _back(layers[m, :, part], encodings, hidden[part], by_offset[m, part], by_hidden[m, part], by_layer[m, :, part])


@serial
def _back(
    layers: ndarray, encodings: ndarray, hidden: ndarray, by_offset: ndarray, by_hidden: ndarray, by_layer: ndarray
) -> None:
    (count, width, points), inputs = encodings.shape, _states(layers, encodings, hidden, np.zeros_like(by_offset))[0]
    by_output, by_input = np.concatenate((by_hidden, by_offset)), np.empty((width + 1, points), f32)
    for i in range(count - 1, -1, -1):
        _copy(np.dot(by_output, inputs[i].T), by_layer[i])
        np.dot(np.ascontiguousarray(layers[i]).T, by_output, by_input)
        for w in range(width):
            for p in range(points):
                by_output[w, p] = by_input[w, p] * encodings[i, w, p]
    _copy(by_output[:width], by_hidden)


@serial
def _copy(source: ndarray, target: ndarray) -> None:
    """Numba's own assignment of a slice is several times slower."""
    for row in range(len(source)):
        for column in range(source.shape[1]):
            target[row, column] = source[row, column]
