"""Lets a pass with gradients reuse the matrix products that decoding has just computed.

While no weight has changed, scoring an answer repeats each product of its rollout, and only the gradients are new.
The cheap layers between the products run again, so autograd still sees the whole model.
"""

from collections import Counter
from contextlib import AbstractContextManager
from typing import Any

import torch
from jaxtyping import Bool, Int
from torch import Tensor

from kinelm.language.linears import Linear, linear, through
from kinelm.precision import product_dtype


class Tape:
    """What each large linear layer gave for each token of a rollout. One replay uses it up."""

    def __init__(self) -> None:
        #: One block for each layer, since memory that is freed in many small pieces is of no use to the next pass.
        self.outputs: dict[Linear, Tensor] = {}
        self.seen: Counter[Linear] = Counter()
        #: Tokens so far, and the most that there will be, which the decoder sets.
        self.tokens = self.capacity = 0
        #: For each row and column, the token's number on the tape, or -1 for padding.
        self.places = torch.zeros(0, 0, dtype=torch.long)

    def recording(self, real: Bool[Tensor, "rows new"]) -> AbstractContextManager[None]:
        """Around one step of decoding, whose layers see these tokens row after row."""
        start, self.tokens = self.tokens, self.tokens + real.numel()
        added = torch.arange(start, self.tokens, device=real.device).view_as(real).where(real, -1)
        self.places = torch.cat([self.places, added], 1) if start else added

        def record(layer: Linear, x: Tensor) -> Tensor:
            # Trainable weights will need this much memory for their gradients, so a packed copy adds no peak.
            output = linear(x, layer.weight, layer.bias, may_pack=layer.weight.requires_grad)
            if layer not in self.outputs:
                self.outputs[layer] = output.new_empty(self.capacity, output.shape[-1])
            flat = output.flatten(0, 1)
            if whole := self.seen[layer] == start and len(flat) == real.numel():
                self.outputs[layer][start : self.tokens] = flat
            self.seen[layer] = self.tokens if whole else -1
            return output

        return through(record)

    def select(self, rows: Int[Tensor, " kept"]) -> None:
        if self.tokens:
            self.places = self.places[rows]

    def replaying(
        self,
        prefix_mask: Bool[Tensor, "prefixes shared"],
        mask: Bool[Tensor, "rows own"],
        source: Int[Tensor, " rows"],
    ) -> AbstractContextManager[None]:
        """Around `CausalLM.after` with these arguments, which pad the recorded rows on the right.

        Tokens after a row's last choice may never have run. They get any value, as nothing depends on them.
        """
        ran = self.places.gather(1, (self.places < 0).int().argsort(dim=1, stable=True)).clamp_min(0)
        firsts = torch.searchsorted(source, torch.arange(len(prefix_mask), device=source.device))
        own = prefix_mask.sum(1)[source, None] + torch.arange(mask.shape[1], device=source.device)
        shared = ran[firsts, : prefix_mask.shape[1]][prefix_mask]
        tokens = torch.cat([shared, ran.gather(1, own.clamp_max(ran.shape[1] - 1))[mask]])

        def replay(layer: Linear, x: Tensor) -> Tensor:
            outputs = self.outputs.pop(layer, None)
            # A layer that saw some tokens only, or saw them twice, is computed anew.
            if outputs is None or self.seen[layer] != self.tokens or x.shape[:2] != (1, len(tokens)):
                return linear(x, layer.weight, layer.bias)
            dtype = product_dtype(layer.weight)
            return _Known.apply(x.to(dtype), layer.weight.to(dtype), layer.bias, outputs, tokens)

        return through(replay)


class _Known(torch.autograd.Function):
    """A linear layer whose result is looked up."""

    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, outputs: Tensor, tokens: Tensor
    ) -> Tensor:
        context.save_for_backward(x if context.needs_input_grad[1] else None, weight)
        # Detached, since autograd forbids a backbone to go on in place with a view that a function returns.
        return outputs.index_select(0, tokens)[None].detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = context.saved_tensors, context.needs_input_grad
        return (
            gradient @ weight if wanted[0] else None,
            gradient[0].T @ x[0] if wanted[1] else None,
            gradient[0].sum(0) if wanted[2] else None,
            None,
            None,
        )
