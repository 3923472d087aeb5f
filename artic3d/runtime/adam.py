"""Adam through torch's functional form. Its optimiser classes import the whole compiler, which takes a second."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

OPTIONS: dict[str, Any] = {"eps": 1e-8, "weight_decay": 0, "fused": True, "amsgrad": False, "maximize": False}


class Adam:
    def __init__(self, groups: list[tuple[Tensor, float]], betas: tuple[float, float]) -> None:
        """Each tensor with its rate, as a multiple of a step's."""
        self.betas = betas
        self.tensors, self.scales = [tensor.requires_grad_() for tensor, _ in groups], [scale for _, scale in groups]
        self.states = [(torch.zeros_like(t), torch.zeros_like(t), t.new_zeros(())) for t in self.tensors]

    def step(self, loss: Tensor, rate: float) -> None:
        slopes = torch.autograd.grad(loss, self.tensors, allow_unused=True)
        with torch.no_grad():
            for tensor, slope, scale, (mean, square, count) in zip(self.tensors, slopes, self.scales, self.states):
                if slope is not None:
                    laid_alike = torch.empty_like(tensor).copy_(slope)  # the fused kernel reads memory in order
                    state: Any = [tensor], [laid_alike], [mean], [square], [], [count]
                    adam(*state, lr=scale * rate, beta1=self.betas[0], beta2=self.betas[1], **OPTIONS)
