"""Soft thresholds, and motion that starts and stops gently."""

from torch import Tensor


def smoothstep(values: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """0 up to `low` and 1 from `high` on, with no slope at either."""
    share = ((values - low) / (high - low)).clamp(0, 1)
    return share * share * (3 - 2 * share)
