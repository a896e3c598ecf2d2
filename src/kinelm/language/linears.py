"""Matrix products for decoding, where a handful of rows meet weights too large for any cache.

A general matrix product first copies its weights into a blocked layout, on every call. With so few rows
that copy takes longer than the arithmetic.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from kinelm.dropout import Dropout
from kinelm.precision import has_native_bf16, product_dtype

#: Weights with fewer values than this stay in the processor's cache, and gain nothing.
LARGE = 2**19
#: The most rows for which a general product loses, and the most for which strips beat every other way.
_FEW_ROWS, _FEWEST_ROWS = 32, 3
#: Rows of the weights in a strip, and rows of input that packed weights are laid out for.
_STRIP, _USUAL_ROWS = 16, 6

_prepared: ContextVar[dict[tuple[int, torch.Size], Tensor] | None] = ContextVar("prepared", default=None)
_stand_in: ContextVar[Callable[["Linear", Tensor], Tensor] | None] = ContextVar("stand_in", default=None)


def fixed_weights() -> AbstractContextManager[None]:
    """Promise that no weight changes and no gradient is wanted, so that `linear` may prepare each weight once."""
    return _set(_prepared, {})


def through(stand_in: Callable[["Linear", Tensor], Tensor]) -> AbstractContextManager[None]:
    """Have this function answer for each large `Linear` that is given (sequences, positions, channels)."""
    return _set(_stand_in, stand_in)


@contextmanager
def _set(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, may_pack: bool = False) -> Tensor:
    """The same as `torch.nn.functional.linear`, but faster inside `fixed_weights`.

    With `may_pack`, a second copy of float32 weights may be kept there, which saves a sixth of the time.
    """
    prepared = _prepared.get()
    if prepared is None or weight.numel() < LARGE:
        return functional.linear(x, weight, bias)
    dtype, rows = product_dtype(weight), x.numel() // x.shape[-1]
    onednn = x.is_cpu and torch.backends.mkldnn.is_available()
    packs = onednn and (
        (dtype == torch.bfloat16 and has_native_bf16(x.device))
        or (dtype == torch.float32 and may_pack and 1 < rows <= _FEW_ROWS)
    )
    if packs or dtype != weight.dtype:
        key = (weight.data_ptr(), weight.shape)
        if key not in prepared:
            cast = weight.detach().to(dtype)
            prepared[key] = torch.ops.mkldnn._reorder_linear_weight(cast, _USUAL_ROWS) if packs else cast
        product = _by_onednn if packs else functional.linear
        return product(x.to(dtype), prepared[key], None if bias is None else bias.to(dtype))
    if not x.is_cpu or not 0 < rows <= _FEW_ROWS:
        return functional.linear(x, weight, bias)
    flat = x.reshape(rows, -1)
    if onednn and dtype == torch.float32 and rows > _FEWEST_ROWS and len(weight) >= weight.shape[1]:
        # With the roles swapped, it is the few rows that are copied into blocks.
        result = _by_onednn(weight, flat.T.contiguous().T, None).T.contiguous()
    else:
        result = _by_strips(flat, weight)
    return (result if bias is None else result.add_(bias)).view(*x.shape[:-1], -1)


def _by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _by_strips(x: Tensor, weight: Tensor) -> Tensor:
    """Narrow strips of the weights are multiplied where they lie, so each value is read from memory once."""
    whole = len(weight) // _STRIP * _STRIP
    strips = weight[:whole].unflatten(0, (-1, _STRIP))
    result = torch.bmm(x.expand(len(strips), -1, -1), strips.mT).transpose(0, 1).flatten(1)
    return result if whole == len(weight) else torch.cat([result, x @ weight[whole:].T], 1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if (stand_in := _stand_in.get()) and input.ndim == 3 and self.weight.numel() >= LARGE:
            return stand_in(self, input)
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
