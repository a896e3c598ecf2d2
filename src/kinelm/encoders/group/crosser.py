"""Crosser: motion and question read each other before the language model reads both."""

from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import CrossAttention, FeedForward
from kinelm.registry import register


@register("encoders")
class Crosser(Encoder):
    """Layers in which the words attend to the motion, and then the motion to the words."""

    def __init__(self, out_dim: int, heads: int = 4, layers: int = 2) -> None:
        super().__init__(out_dim)
        self.to_words = nn.ModuleList(CrossAttention(out_dim, heads) for _ in range(layers))
        self.to_motion = nn.ModuleList(CrossAttention(out_dim, heads) for _ in range(layers))
        self.feed_forward = FeedForward(out_dim)

    def forward(
        self,
        tokens: Float[Tensor, "*batch time width"],
        mask: Bool[Tensor, "*batch time"],
        words: Float[Tensor, "*batch words width"],
        word_mask: Bool[Tensor, "*batch words"],
    ) -> Float[Tensor, "*batch time width"]:
        for to_words, to_motion in zip(self.to_words, self.to_motion, strict=True):
            words = to_words(words, tokens, mask)
            tokens = to_motion(tokens, words, word_mask)
        return self.feed_forward(tokens)
