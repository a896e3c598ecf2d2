"""The interaction-aware selector: the question weighs the people, and the group picks its key frames."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import masked_softmax
from kinelm.encoders.group.human import People
from kinelm.masking import mean_along
from kinelm.registry import register


@register("encoders")
class InteractionSelector(Encoder):
    """Keeps the `frames` most important frames, in order. Their importance scales them, so it is learned."""

    def __init__(self, out_dim: int, frames: int = 4) -> None:
        super().__init__(out_dim)
        self.frames = frames
        self.person, self.word = nn.Linear(out_dim, out_dim), nn.Linear(out_dim, 2 * out_dim)
        self.frame = nn.Linear(out_dim, 2 * out_dim)

    def forward(
        self,
        people: People,
        words: Float[Tensor, "batch words width"],
        word_mask: Bool[Tensor, "batch words"],
    ) -> People:
        tokens, mask, _ = people
        scale, word_mask = self.out_dim**-0.5, word_mask[:, None]
        keys, values = self.word(words).chunk(2, -1)
        relevance = self.person(mean_along(tokens, mask, 2)) @ keys.mT * scale
        attention = masked_softmax(relevance, word_mask, -1)
        weights = masked_softmax((attention * relevance).sum(-1), mask.any(2), 1)
        tokens = tokens * (1 + weights[..., None, None]) + (attention @ values)[:, :, None]

        # A column's mean in the frames' self-attention matrix, without building the matrix.
        real = mask.any(1)
        queries, keys = self.frame(mean_along(tokens, mask, 1)).chunk(2, -1)
        scores = (mean_along(queries, real, 1)[:, None] * keys).sum(-1) * scale
        share = masked_softmax(scores.float(), real, 1) * real.sum(1, keepdim=True)
        chosen = (
            scores.masked_fill(~real, -torch.inf).topk(min(self.frames, real.shape[1])).indices.sort().values
        )
        kept = _frames(People(tokens, mask, people.state), chosen)
        gate = (2 * share / (1 + share)).gather(1, chosen)[:, None, :, None]
        return kept._replace(tokens=kept.tokens * gate.to(tokens.dtype))


def evenly(people: People, frames: int) -> People:
    """Frames spread over those that have anyone in them: what takes the selector's place when it is off."""
    real = people.mask.any(1)
    count, steps = real.sum(1, keepdim=True), torch.arange(min(frames, real.shape[1]), device=real.device)
    ranks = torch.where(count > frames, (2 * steps + 1) * count // (2 * frames), steps)
    return _frames(people, (~real).byte().argsort(dim=1, stable=True).gather(1, ranks))


def _frames(people: People, chosen: Int[Tensor, "batch frames"]) -> People:
    index = chosen[:, None].expand(-1, people.mask.shape[1], -1)
    tokens, state = (
        x.gather(2, index[..., None].expand(-1, -1, -1, x.shape[-1])) for x in (people.tokens, people.state)
    )
    return People(tokens, people.mask.gather(2, index), state)
