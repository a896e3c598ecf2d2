"""Attention written out, for where PyTorch has no fused kernel: with dropout on a CPU, or channels in groups."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional

from kinelm import dropout
from kinelm.precision import product_dtype

#: Scores that a CPU makes at once. The allocator reuses blocks of this size, and maps larger ones anew each time,
#: which takes longer than the softmax.
PIECE = 2**22


def bias_of(visible: Bool[Tensor, "*shape"], dtype: torch.dtype) -> Float[Tensor, "*shape"]:
    """What to add to attention's scores so that only the visible keys count."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)


def attend(
    queries: Sequence[Float[Tensor, "batch *heads queries _"]],
    keys: Sequence[Float[Tensor, "batch *heads n _"]],
    values: Sequence[Float[Tensor, "batch *heads n _"]],
    bias: Float[Tensor, "batch ... n"],
    chance: float,
) -> Float[Tensor, "batch *heads queries channels"]:
    """softmax(queries keys' + bias) values, where each weight is dropped with this chance.

    Each of the three comes as the same number of consecutive groups of channels, so that a fixed group costs no
    gradient. `bias` is a constant.
    """
    scores = math.prod(queries[0].shape[1:-1]) * bias.shape[-1]
    rows = max(PIECE // max(scores, 1) if bias.is_cpu else len(bias), 1)
    split = (zip(*(group.split(rows) for group in part), strict=True) for part in (queries, keys, values))
    return torch.cat([_piece(chance, *piece) for piece in zip(*split, bias.split(rows), strict=True)])


def _piece(
    chance: float, queries: Sequence[Tensor], keys: Sequence[Tensor], values: Sequence[Tensor], bias: Tensor
) -> Tensor:
    if dropout.is_cheaper(bias, chance):
        dtype = product_dtype(queries[0])
        return _InPlace.apply(chance, bias, *(group.to(dtype) for group in (*queries, *keys, *values)))
    weights = functional.dropout(_product(queries, keys).add_(bias).softmax(-1), chance)
    return torch.cat([weights @ value for value in values], -1)


def _product(left: Sequence[Tensor], right: Sequence[Tensor]) -> Tensor:
    """left right', summed over the groups of channels."""
    total = left[0] @ right[0].mT
    for a, b in zip(left[1:], right[1:], strict=True):
        total.flatten(0, -3).baddbmm_(a.flatten(0, -3).to(total), b.flatten(0, -3).mT.to(total))
    return total


def _thirds(groups: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    count = len(groups) // 3
    return [groups[part * count : (part + 1) * count] for part in range(3)]


class _InPlace(torch.autograd.Function):
    """Keeps five bytes of each score for the backward pass, where autograd keeps twelve."""

    @staticmethod
    def forward(context: Any, chance: float, bias: Tensor, *groups: Tensor) -> Tensor:
        queries, keys, values = _thirds(groups)
        weights = _product(queries, keys).add_(bias)
        torch.softmax(weights, -1, out=weights)
        kept, context.scale = dropout.kept(weights.shape, chance), 1 / (1 - chance)
        context.save_for_backward(weights, kept, *groups)
        left = kept.to(weights.dtype).mul_(weights)
        return torch.cat([left @ value for value in values], -1).mul_(context.scale)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, kept, *groups = context.saved_tensors
        queries, keys, values = _thirds(groups)
        left = kept.to(weights.dtype).mul_(weights)
        of_pooled = (gradient * context.scale).split([value.shape[-1] for value in values], -1)
        of_scores = _product(of_pooled, values).mul_(left)
        of_scores.addcmul_(weights, of_scores.sum(-1, keepdim=True), value=-1)
        factors = [
            *((of_scores, key) for key in keys),
            *((of_scores.mT, query) for query in queries),
            *((left.mT, part) for part in of_pooled),
        ]
        wanted = context.needs_input_grad[2:]
        return None, None, *(a @ b if on else None for (a, b), on in zip(factors, wanted, strict=True))
