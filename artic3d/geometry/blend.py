"""A fixed sparse matrix that is as quick backwards as forwards."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


class Blend:
    """Row r of the result is the sum of weight * values[column] over the entries with that row.

    torch's sparse products and `embedding_bag` both sort the entries again in every backward pass. Here the
    transpose is sorted once.
    """

    def __init__(self, rows: Tensor, columns: Tensor, weights: Tensor, count: int) -> None:
        self.tables = [
            _compressed(rows, columns, weights, count),
            _compressed(columns, rows, weights, int(columns.max()) + 1),
        ]

    def __call__(self, values: Tensor) -> Tensor:
        return _Product.apply(values, *self.tables)


def _compressed(rows: Tensor, columns: Tensor, weights: Tensor, count: int) -> dict[str, Tensor]:
    rows, order = rows.sort(stable=True)
    offsets = torch.searchsorted(rows, torch.arange(count, device=rows.device))
    return {"input": columns[order], "offsets": offsets, "per_sample_weights": weights[order]}


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, table: dict[str, Any], transpose: dict[str, Any]) -> Tensor:
        ctx.transpose, ctx.count = transpose, len(values)
        return F.embedding_bag(weight=values.detach().contiguous(), mode="sum", **table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        result = F.embedding_bag(weight=gradient.contiguous(), mode="sum", **ctx.transpose)
        return F.pad(result, (0, 0, 0, ctx.count - len(result))), None, None
