"""Fusion tokens: one for each frame, however many people it has."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.group.attention import check_heads, masked_softmax

#: Radians per person of the waves that spell a count.
_PITCHES = (0.15, 0.4, 0.8, 1.5)


class PersonPooling(nn.Module):
    """Attention picks someone out. A mean cannot count, so those who match the question are summed as well."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = check_heads(width, heads)
        self.norm, self.person = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.question = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.scores = nn.Linear(width, heads, bias=False)
        # Everyone starts with the same weight, so that every name is in the token from the first step.
        nn.init.zeros_(self.scores.weight)
        self.count = nn.Parameter(0.3 * torch.randn(2 * len(_PITCHES), width))

    def forward(
        self,
        tokens: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
        names: Float[Tensor, "batch people width"],
        question: Float[Tensor, "batch width"],
    ) -> Float[Tensor, "batch time width"]:
        tokens, mask = self.norm(tokens), mask[..., None]
        hidden, traits = self.person(tokens).chunk(2, -1)
        gain, shift, wanted = self.question(question)[:, None, None].chunk(3, -1)
        weights = masked_softmax(3 * self.scores((hidden * (1 + gain) + shift).relu()), mask, 1)
        named = (tokens + names[:, :, None]).unflatten(-1, (self.heads, -1))
        picked = (weights[..., None] * named).sum(1).flatten(-2)

        match = (traits * wanted).sum(-1, keepdim=True).float() * 3 * tokens.shape[-1] ** -0.5
        angles = (torch.sigmoid(match - 1) * mask).sum(1) * match.new_tensor(_PITCHES)
        return picked + torch.cat([angles.sin(), angles.cos()], -1).to(self.count.dtype) @ self.count
