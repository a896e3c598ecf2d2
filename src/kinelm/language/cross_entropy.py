"""An output head and its cross-entropy as one operation.

Logits are the largest tensors of a training step. Autograd makes five of their size, and this makes one.
"""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import linear


def linear_cross_entropy(
    hidden: Float[Tensor, "count width"],
    heads: Sequence[tuple[Tensor, Tensor | None]],
    ids: Int[Tensor, " count"],
) -> Float[Tensor, " count"]:
    """Each row's loss in float32, or NaN for an id of no head. `heads` are weights and biases, in order of ids."""
    return _Fused.apply(hidden, ids, *(tensor for head in heads for tensor in head))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, hidden: Tensor, ids: Tensor, *heads: Tensor) -> Tensor:
        weights, biases = heads[::2], heads[1::2]
        parts = [linear(hidden, weight, bias) for weight, bias in zip(weights, biases, strict=True)]
        dtype, parts = parts[0].dtype, [part.float() for part in parts]
        top = torch.cat([part.amax(1, keepdim=True) for part in parts], 1).amax(1, keepdim=True)
        chosen, total, places, ids = torch.full_like(top, torch.nan), torch.zeros_like(top), [], ids[:, None]
        for part in parts:
            column = ids.clamp(0, part.shape[1] - 1)
            places.append((column, column == ids))
            chosen = part.gather(1, column).where(column == ids, chosen)
            total += part.sub_(top).exp_().sum(1, keepdim=True)
            ids = ids - part.shape[1]
        # In place of the logits comes the loss's slope along them: the probabilities, less one at the id.
        slopes = [
            part.div_(total).scatter_add_(1, column, -inside.float()).to(dtype)
            for part, (column, inside) in zip(parts, places, strict=True)
        ]
        context.save_for_backward(hidden, *weights, *slopes)
        return (top - chosen + total.log())[:, 0]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        hidden, *saved = context.saved_tensors
        weights, slopes, wanted = saved[: len(saved) // 2], saved[len(saved) // 2 :], context.needs_input_grad
        scaled = (hidden * gradient[:, None]).to(slopes[0].dtype)
        of_hidden, of_heads = torch.zeros_like(hidden), []
        for weight, slope, *wants in zip(weights, slopes, wanted[2::2], wanted[3::2], strict=True):
            of_hidden += slope @ weight.to(slope.dtype)
            of_heads += [
                slope.T @ scaled if wants[0] else None,
                gradient.to(slope) @ slope if wants[1] else None,
            ]
        return of_hidden * gradient[:, None], None, *of_heads
