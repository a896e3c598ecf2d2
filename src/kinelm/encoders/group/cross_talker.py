"""LLaMo-CT, the baseline: each person is encoded alone, and the language model reads them all."""

import torch
from torch import Tensor, nn

from kinelm.encoders.group.attention import CrossAttention, FeedForward
from kinelm.encoders.group.base import PeopleEncoder
from kinelm.encoders.group.crosser import Crosser
from kinelm.encoders.group.human import HumanEncoder, People
from kinelm.encoders.group.selector import InteractionSelector
from kinelm.registry import register


@register("encoders")
class CrossTalker(PeopleEncoder):
    """For each person: key frames, self-attention, attention to and from the question, and an identity token.

    Args:
        out_dim: Width of the embeddings.
        human: Encodes each person. Its width is that of all the other parts.
        frames: Key frames per person. The prompt gets one more token than that for each.
        layers: Of self-attention.
    """

    def __init__(
        self,
        out_dim: int,
        human: HumanEncoder | None = None,
        frames: int = 4,
        heads: int = 4,
        layers: int = 1,
    ) -> None:
        super().__init__(out_dim, human, frames)
        self.selector, self.crosser = InteractionSelector(self.width, frames), Crosser(self.width, heads)
        self.attention = nn.ModuleList(CrossAttention(self.width, heads) for _ in range(layers))
        self.feed_forward = nn.ModuleList(FeedForward(self.width) for _ in range(layers))

    def fuse(
        self, people: People, names: Tensor, mentions: Tensor, words: Tensor, word_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        batch, count = people.mask.shape[:2]
        identities = names + mentions
        people = people._replace(tokens=people.tokens + identities[:, :, None])
        words, word_mask = words.repeat_interleave(count, 0), word_mask.repeat_interleave(count, 0)
        alone = self.selector(People(*(part.flatten(0, 1)[:, None] for part in people)), words, word_mask)
        tokens, mask = alone.tokens[:, 0], alone.mask[:, 0]
        for attention, feed_forward in zip(self.attention, self.feed_forward, strict=True):
            tokens = feed_forward(attention(tokens, tokens, mask))
        identities = identities.flatten(0, 1)[:, None]
        tokens = torch.cat([identities, self.crosser(tokens, mask, words, word_mask)], 1)
        mask = torch.cat([mask.any(1, keepdim=True), mask], 1)
        return tokens.view(batch, -1, self.width), mask.view(batch, -1)
