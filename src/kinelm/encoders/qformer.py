"""The layers of BLIP-2's Q-Former, with cross-attention that never projects its input."""

import torch
from einops import einsum
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from kinelm.attention import attend
from kinelm.dropout import Dropout

NORM_EPSILON = 1e-12


class Residual(nn.Module):
    """Projection, dropout, skip connection and normalisation, in BERT's order."""

    def __init__(self, in_dim: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dense = nn.Linear(in_dim, width)
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width, eps=NORM_EPSILON)

    def forward(self, update: Tensor, skipped: Tensor) -> Tensor:
        return self.norm(self.dropout(self.dense(update)) + skipped)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.output = Residual(width, width, dropout)

    def forward(self, states: Float[Tensor, "batch queries width"]) -> Float[Tensor, "batch queries width"]:
        query, key, value = (
            linear(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        dropout = self.dropout if self.training else 0.0
        mixed = functional.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
        return self.output(mixed.transpose(1, 2).flatten(2), states)


class FoldedCrossAttention(nn.Module):
    """Attention from a few queries to a long memory.

    As q.(Wm) = (W'q).m and sum(p Wm) = W sum(p m), the key and value projections are applied to the
    queries instead of to the memory. A key bias would cancel in the softmax, so there is none.
    """

    def __init__(self, width: int, heads: int, memory_dim: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(memory_dim, width, bias=False)
        self.value = nn.Linear(memory_dim, width)
        self.output = Residual(width, width, dropout)

    def forward(
        self,
        states: Float[Tensor, "batch queries width"],
        memory: list[Float[Tensor, "batch n _"]],
        bias: Float[Tensor, "batch 1 n"],
    ) -> Float[Tensor, "batch queries width"]:
        """`memory` comes as consecutive groups of channels, so that fixed groups cost no gradient.

        Channels missing at the end count as zero. `bias` is added to the scores.
        """
        widths = [group.shape[-1] for group in memory]
        keys, values = (
            linear.weight[:, : sum(widths)].unflatten(0, (self.heads, -1))
            for linear in (self.key, self.value)
        )
        query = self.query(states).unflatten(-1, (self.heads, -1)) * keys.shape[1] ** -0.5
        folded = einsum(query, keys, "b q h d, h d c -> b h q c").flatten(1, 2)
        # After dropout the weights no longer sum to one, so the value bias meets a pooled channel of ones.
        with_ones = [functional.pad(memory[0], (1, 0), value=1), *memory[1:]]
        pooled = attend(folded.split(widths, -1), memory, with_ones, bias, self.dropout * self.training)
        values = torch.cat([self.value.bias.view(self.heads, -1, 1), values], -1)
        mixed = einsum(pooled.unflatten(1, (self.heads, -1)), values, "b h q c, h d c -> b q h d")
        return self.output(mixed.flatten(2), states)


class QFormerLayer(nn.Module):
    """Self-attention, cross-attention unless `memory_dim` is None, and a feed-forward block."""

    def __init__(self, width: int, heads: int, memory_dim: int | None, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, dropout)
        self.cross = FoldedCrossAttention(width, heads, memory_dim, dropout) if memory_dim else None
        self.expand = nn.Linear(width, 4 * width)
        self.output = Residual(4 * width, width, dropout)

    def forward(self, states: Tensor, memory: list[Tensor], bias: Tensor) -> Tensor:
        states = self.attention(states)
        if self.cross is not None:
            states = self.cross(states, memory, bias)
        return self.output(functional.gelu(self.expand(states)), states)
