"""SocFormer: within each frame, people attend to each other."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import FeedForward, check_heads, masked_softmax
from kinelm.encoders.group.kinematics import PAIR, pair_features
from kinelm.registry import register


@register("encoders")
class SocFormer(Encoder):
    """One layer of attention across people. Each pair's geometry adds to its score and to its value.

    Args:
        pair_dim: Width of a pair's code. Zero leaves the geometry out, as the paper does.
    """

    def __init__(self, out_dim: int, heads: int = 4, pair_dim: int = 32) -> None:
        super().__init__(out_dim)
        self.heads, self.pair_dim = check_heads(out_dim, heads), pair_dim
        self.project = nn.Sequential(nn.LayerNorm(out_dim), nn.Linear(out_dim, 3 * out_dim + 2 * pair_dim))
        if pair_dim:
            self.geometry, self.bias = nn.Linear(PAIR, pair_dim), nn.Linear(pair_dim, heads, bias=False)
        self.out, self.feed_forward = nn.Linear(out_dim + heads * pair_dim, out_dim), FeedForward(out_dim)

    def forward(
        self,
        tokens: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
        state: Float[Tensor, "batch people time 6"],
    ) -> Float[Tensor, "batch people time width"]:
        """`state` is that of `People`."""
        tokens, mask = tokens.transpose(1, 2), mask.mT
        *parts, rows, columns = self.project(tokens).split([self.out_dim] * 3 + [self.pair_dim] * 2, -1)
        queries, keys, values = (part.unflatten(-1, (self.heads, -1)).transpose(2, 3) for part in parts)
        scores = queries @ keys.mT * queries.shape[-1] ** -0.5
        if self.pair_dim:
            geometry = self.geometry(pair_features(state.transpose(1, 2)).to(self.geometry.weight.dtype))
            pairs = (2 * geometry + rows[..., None, :] + columns[..., None, :, :]).relu()
            scores = scores + self.bias(pairs).movedim(-1, 2)
        others = mask[:, :, None, None] & ~torch.eye(mask.shape[2], dtype=torch.bool, device=mask.device)
        weights = masked_softmax(scores, others, -1)
        read = [(weights @ values).transpose(2, 3).flatten(-2)]
        if self.pair_dim:
            read.append((weights.transpose(2, 3) @ pairs).flatten(-2))
        return self.feed_forward(tokens + self.out(torch.cat(read, -1))).transpose(1, 2)
