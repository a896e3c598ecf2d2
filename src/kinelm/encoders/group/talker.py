"""TSTalker, which joins the temporal and the social stream, and the pooling of people into fusion tokens."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import CrossAttention, check_heads, masked_softmax
from kinelm.registry import register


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
        self.norm, self.question = nn.LayerNorm(width), nn.Linear(width, width)
        self.hidden, self.scores = nn.Linear(width, width), nn.Linear(width, 2 * heads)
        self.tally = nn.Sequential(nn.Linear(heads, width), nn.ReLU(), nn.Linear(width, width))

    def forward(
        self,
        tokens: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
        question: Float[Tensor, "batch width"],
    ) -> Float[Tensor, "batch time width"]:
        tokens, mask = self.norm(tokens), mask[..., None]
        hidden = (self.hidden(tokens) + self.question(question)[:, None, None]).relu()
        scores, gates = (3 * self.scores(hidden)).chunk(2, -1)
        weights = masked_softmax(scores, mask, 1)[..., None]
        picked = (weights * tokens.unflatten(-1, (self.heads, -1))).sum(1).flatten(-2)
        return picked + self.tally((torch.sigmoid(gates - 2) * mask).sum(1))
