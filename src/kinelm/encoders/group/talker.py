"""TSTalker, which joins the temporal and the social stream, and the pooling of people into fusion tokens."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import CrossAttention, check_heads, masked_softmax
from kinelm.registry import register

#: Sums over people that the pooling keeps.
_TALLIES = 16


@register("encoders")
class TSTalker(Encoder):
    """Cross-attention both ways. The temporal stream reads along time, and the social one across people."""

    def __init__(self, out_dim: int, heads: int = 4) -> None:
        super().__init__(out_dim)
        self.along_time, self.across_people = CrossAttention(out_dim, heads), CrossAttention(out_dim, heads)
        self.merge = nn.Linear(out_dim, out_dim)

    def forward(
        self,
        temporal: Float[Tensor, "batch people time width"],
        social: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
    ) -> Float[Tensor, "batch people time width"]:
        across = self.across_people(social.transpose(1, 2), temporal.transpose(1, 2), mask.mT)
        return across.transpose(1, 2) + self.merge(self.along_time(temporal, social, mask))


class PersonPooling(nn.Module):
    """One token per frame, however many people it has. Attention picks someone out, and gated sums count."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = check_heads(width, heads)
        self.norm = nn.LayerNorm(width)
        self.question = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.hidden, self.scores = nn.Linear(width, width), nn.Linear(width, heads + _TALLIES)
        self.tally = nn.Sequential(nn.Linear(2 * _TALLIES, width), nn.ReLU(), nn.Linear(width, width))
        # Everyone starts with the same weight, so that every name is in the token from the first step.
        nn.init.zeros_(self.scores.weight[:heads])

    def forward(
        self,
        tokens: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
        identities: Float[Tensor, "batch people width"],
        question: Float[Tensor, "batch width"],
    ) -> Float[Tensor, "batch time width"]:
        tokens, mask = self.norm(tokens), mask[..., None]
        gain, shift = self.question(question)[:, None, None].chunk(2, -1)
        hidden = (self.hidden(tokens) * (1 + gain) + shift).relu()
        scores, gates = (3 * self.scores(hidden)).split([self.heads, _TALLIES], -1)
        weights = masked_softmax(scores, mask, 1)[..., None]
        picked = (
            (weights * (tokens + identities[:, :, None]).unflatten(-1, (self.heads, -1))).sum(1).flatten(-2)
        )
        counts = (torch.sigmoid(gates - 1) * mask).sum(1)
        return picked + self.tally(torch.cat([counts / 2, 2 * counts / mask.sum(1).clamp_min(1)], -1))
