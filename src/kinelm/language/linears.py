"""Matrix products for decoding, where a handful of rows meet weights too large for any cache.

A general matrix product first copies its weights into a blocked layout, on every call. With so few rows
that copy takes longer than the arithmetic.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from kinelm.dropout import Dropout
from kinelm.precision import has_native_bf16, product_dtype

#: Weights with fewer values than this stay in the processor's cache, and gain nothing.
LARGE = 2**19
_FEW_ROWS, _STRIP = 6, 16


@dataclass
class _Prepared:
    spare_memory: bool
    weights: dict[tuple[int, torch.Size], Tensor] = field(default_factory=dict)


_prepared: ContextVar[_Prepared | None] = ContextVar("prepared", default=None)


@contextmanager
def fixed_weights(spare_memory: bool) -> Iterator[None]:
    """Promise that no weight changes and no gradient is wanted, so that `linear` may prepare each weight once.

    Args:
        spare_memory: Allow a second float32 copy of the weights. Under autocast a copy is made anyway.
    """
    token = _prepared.set(_Prepared(spare_memory))
    try:
        yield
    finally:
        _prepared.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same as `torch.nn.functional.linear`, but faster inside `fixed_weights`."""
    prepared = _prepared.get()
    if prepared is None or weight.numel() < LARGE:
        return functional.linear(x, weight, bias)
    device, rows = x.device.type, x.numel() // x.shape[-1]
    dtype = product_dtype(weight)
    worth_packing = (
        prepared.spare_memory
        if dtype == torch.float32
        else dtype == torch.bfloat16 and has_native_bf16(x.device)
    )
    packs = device == "cpu" and worth_packing and torch.backends.mkldnn.is_available()
    if packs or dtype != weight.dtype:
        key = (weight.data_ptr(), weight.shape)
        if key not in prepared.weights:
            cast = weight.detach().to(dtype)
            prepared.weights[key] = (
                torch.ops.mkldnn._reorder_linear_weight(cast, _FEW_ROWS) if packs else cast
            )
        arguments = x.to(dtype), prepared.weights[key], None if bias is None else bias.to(dtype)
        return (
            torch.ops.mkldnn._linear_pointwise(*arguments, "none", [], "")
            if packs
            else functional.linear(*arguments)
        )
    if device == "cpu" and 0 < rows <= _FEW_ROWS:
        result = _by_strips(x.reshape(rows, -1), weight).view(*x.shape[:-1], -1)
        return result if bias is None else result + bias
    return functional.linear(x, weight, bias)


def _by_strips(x: Tensor, weight: Tensor) -> Tensor:
    """Narrow strips of the weights are multiplied where they lie, so each value is read from memory once."""
    whole = len(weight) // _STRIP * _STRIP
    strips = weight[:whole].unflatten(0, (-1, _STRIP))
    result = torch.bmm(x.expand(len(strips), -1, -1), strips.mT).transpose(0, 1).flatten(1)
    return result if whole == len(weight) else torch.cat([result, x @ weight[whole:].T], 1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def tune(backbone: nn.Module) -> None:
    """Swap a backbone's layers, in place, for ones that do the same faster."""
    from transformers.activations import NewGELUActivation
    from transformers.pytorch_utils import Conv1D

    old: Any
    for parent in list(backbone.modules()):
        for name, old in list(parent.named_children()):
            if isinstance(old, NewGELUActivation):
                # One fused operation, where the original keeps four intermediate tensors for the backward pass.
                setattr(parent, name, nn.GELU(approximate="tanh"))
            elif type(old) is nn.Dropout:
                setattr(parent, name, Dropout(old.p))
            elif type(old) in (nn.Linear, Conv1D):
                weight = (
                    old.weight if type(old) is nn.Linear else nn.Parameter(old.weight.detach().T.contiguous())
                )
                new = Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
                new.weight, new.bias = weight, old.bias
                setattr(parent, name, new)
