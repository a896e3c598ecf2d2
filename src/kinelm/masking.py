"""Means over the real entries of padded tensors."""

from torch import Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of the values that a mask of their shape keeps, or zero if it keeps none."""
    return (values * mask).sum() / mask.sum().clamp_min(1)


def mean_along(values: Tensor, mask: Tensor, dim: int) -> Tensor:
    """The mean of (..., width) values along an axis of their (...) mask, counted from the front."""
    return (values * mask[..., None]).sum(dim) / mask.sum(dim).clamp_min(1)[..., None]
