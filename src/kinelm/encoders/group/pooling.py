"""From any number of people to a fixed number of tokens."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import normalize

from kinelm.encoders.group.attention import check_heads, masked_softmax
from kinelm.masking import mean_along

#: A count is spelled by how far it is above each of these.
_MARKS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16)


class PersonPooling(nn.Module):
    """One fusion token for each frame: attention over its people, steered by the question."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = check_heads(width, heads)
        self.norm, self.person = nn.LayerNorm(width), nn.Linear(width, width)
        self.question = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.scores = nn.Linear(width, heads, bias=False)
        # Everyone starts with the same weight, so that every name is in the token from the first step.
        nn.init.zeros_(self.scores.weight)

    def forward(
        self,
        tokens: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
        names: Float[Tensor, "batch people width"],
        question: Float[Tensor, "batch width"],
    ) -> Float[Tensor, "batch time width"]:
        tokens = self.norm(tokens)
        gain, shift = self.question(question)[:, None, None].chunk(2, -1)
        scores = 3 * self.scores((self.person(tokens) * (1 + gain) + shift).relu())
        named = (tokens + names[:, :, None]).unflatten(-1, (self.heads, -1))
        return (masked_softmax(scores, mask[..., None], 1)[..., None] * named).sum(1).flatten(-2)


class Tally(nn.Module):
    """One token that says how many people match a word of the question. Attention takes means, which cannot count.

    A match is a cosine, with the usual person taken out. Otherwise training soon lets everyone match, or
    nobody, and no gradient is left to undo that.
    """

    usual: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.person, self.spelling = nn.Linear(width, width, bias=False), nn.Linear(len(_MARKS), width)
        self.word = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.emphasis = nn.Linear(width, 1, bias=False)
        self.register_buffer("usual", torch.zeros(width))
        nn.init.normal_(self.spelling.weight, std=0.4)
        nn.init.zeros_(self.emphasis.weight)

    def forward(
        self,
        tokens: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
        words: Float[Tensor, "batch words width"],
        word_mask: Bool[Tensor, "batch words"],
    ) -> Float[Tensor, "batch 1 width"]:
        people, present = mean_along(tokens, mask, 2), mask.any(2)
        if self.training:
            self.usual.lerp_(
                mean_along(people.detach().flatten(0, 1), present.flatten(), 0).to(self.usual), 0.1
            )
        cosines = normalize(self.person(people - self.usual), dim=-1) @ normalize(self.word(words), dim=-1).mT
        counts = (torch.sigmoid(6 * cosines.float() - 1) * present[..., None]).sum(1)
        spelled = (counts[..., None] - counts.new_tensor(_MARKS)).tanh().to(words.dtype)
        return self.spelling(masked_softmax(3 * self.emphasis(words), word_mask[..., None], 1).mT @ spelled)
