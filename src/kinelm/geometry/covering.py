"""Picks a few of many weighted things, so that each of the rest is near one of them (k-medoids)."""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def medoids(
    distance: Float[Tensor, "*batch all all"],
    weight: Float[Tensor, "*batch all"],
    count: int,
    penalty: Float[Tensor, "*batch all"] | float = 0.0,
    passes: int = 2,
) -> tuple[Int[Tensor, "*batch count"], Float[Tensor, "*batch count"]]:
    """The chosen ones and the weight that each stands for, largest first.

    Args:
        penalty: What it costs to choose each one, in the unit of `distance`.
        passes: They are picked greedily. In each pass, every one may then give way to a better.
    """
    chosen = weight.new_zeros(*weight.shape[:-1], 0, dtype=torch.long)
    for step in range(count * (1 + passes)):
        others, reached = chosen[..., int(step >= count) :], distance
        if others.shape[-1]:
            reached = distance.minimum(distance.take_along_dim(others[..., None], -2).amin(-2, keepdim=True))
        cost = ((reached * weight[..., None, :]).sum(-1) + penalty).scatter(-1, others, torch.inf)
        chosen = torch.cat([others, cost.argmin(-1, keepdim=True)], -1)
    owner = distance.take_along_dim(chosen[..., None], -2).argmin(-2)
    shares = weight.new_zeros(chosen.shape).scatter_add(-1, owner, weight)
    shares, order = shares.sort(descending=True, stable=True)
    return chosen.gather(-1, order), shares
