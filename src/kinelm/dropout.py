"""Dropout that is cheap on a CPU.

There, PyTorch draws a double for each value, on one thread, and keeps its mask in floats. This draws 16 bits for
each value and keeps a byte. On other devices it is PyTorch's own.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_LEVELS = 2**16


def dropout(values: Tensor, chance: float) -> Tensor:
    """Zero each value with this chance, rounded to 1/65,536, and scale the rest so that the mean stays."""
    if not is_cheaper(values, chance):
        return functional.dropout(values, chance)
    return _Masked.apply(values, kept(values.shape, chance), 1 / (1 - chance))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def is_cheaper(values: Tensor, chance: float) -> bool:
    """Whether `kept` is the faster way to drop these values."""
    return values.is_cpu and 0 < chance < 1 and not torch.compiler.is_compiling()


def kept(shape: torch.Size, chance: float) -> Tensor:
    """Ones and zeros as bytes. The seed comes from PyTorch, so its state decides the draw, as for its own dropout."""
    count, bits = math.prod(shape), np.random.SFC64(int(torch.randint(2**62, ())))
    draws = bits.random_raw(-(-count // 4)).view(np.uint16)[:count]
    return torch.from_numpy((draws >= round(chance * _LEVELS)).view(np.uint8)).view(shape)


class _Masked(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, mask: Tensor, scale: float) -> Tensor:
        context.save_for_backward(mask)
        context.scale = scale
        # A product of two types is several times slower than a conversion and a product of one.
        result = mask.to(values.dtype)
        return torch.addcmul(values.new_zeros(()), result, values, value=scale, out=result)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _Masked.apply(gradient, *context.saved_tensors, context.scale), None, None
