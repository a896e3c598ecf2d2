"""The attention and the small layers that the parts share. Any leading axes are a batch."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from kinelm.errors import KineLMError


def attend(
    queries: Float[Tensor, "*batch n width"],
    keys: Float[Tensor, "*batch m width"],
    values: Float[Tensor, "*batch m width"],
    mask: Bool[Tensor, "*batch m"],
    heads: int,
) -> Float[Tensor, "*batch n width"]:
    """Attention to the keys that `mask` allows. Where it allows none, the result is zero."""
    query, key, value = (
        x.flatten(0, -3).unflatten(-1, (heads, -1)).transpose(1, 2) for x in (queries, keys, values)
    )
    mask = mask.flatten(0, -2)[:, None, None]
    some = mask.any(-1, keepdim=True)
    read = scaled_dot_product_attention(query, key, value, attn_mask=mask | ~some) * some
    return read.transpose(1, 2).reshape(queries.shape)


def masked_softmax(scores: Tensor, mask: Tensor, dim: int) -> Tensor:
    """Zero where `mask` is False, even if it is False everywhere."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim) * mask


def check_heads(width: int, heads: int) -> int:
    if heads < 1 or width % heads:
        raise KineLMError(f"A width of {width} cannot be split among {heads} heads. Make it a multiple.")
    return heads


class FeedForward(nn.Module):
    """A residual MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens + self.layers(tokens)


class CrossAttention(nn.Module):
    """Tokens, plus what they read from a context."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = check_heads(width, heads)
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.key_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, tokens: Tensor, context: Tensor, mask: Tensor) -> Tensor:
        keys, values = self.key_value(context).chunk(2, -1)
        return tokens + self.out(attend(self.query(tokens), keys, values, mask, self.heads))
