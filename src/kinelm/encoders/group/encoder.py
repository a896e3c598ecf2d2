"""LLaMMo's encoder: a group of any size as a fixed number of fusion tokens."""

import torch
from torch import Tensor, nn

from kinelm.encoders.group.base import PeopleEncoder
from kinelm.encoders.group.crosser import Crosser
from kinelm.encoders.group.human import HumanEncoder, People
from kinelm.encoders.group.pooling import PersonPooling, Tally
from kinelm.encoders.group.selector import InteractionSelector, evenly
from kinelm.encoders.group.social import SocFormer
from kinelm.encoders.group.talker import TSTalker
from kinelm.encoders.group.temporal import TempFormer
from kinelm.masking import mean_along
from kinelm.registry import register


@register("encoders")
class GroupEncoder(PeopleEncoder):
    """Human Encoder, selector, TempFormer beside SocFormer, TSTalker and Crosser. People's order changes nothing.

    Args:
        out_dim: Width of the embeddings.
        human: Encodes each person. Its width is that of all the other parts.
        frames: Key frames. The prompt gets a token for each, and one for a count.
        layers: Of TempFormer and of SocFormer.
        pair_dim: Width of SocFormer's code for a pair's geometry. Zero leaves it out.
        selector: False takes evenly spaced frames.
        temporal: False leaves TempFormer out.
        social: False leaves SocFormer out.
        talker: False averages the two streams.
        crosser: False leaves Crosser out.
    """

    def __init__(
        self,
        out_dim: int,
        human: HumanEncoder | None = None,
        frames: int = 4,
        heads: int = 4,
        layers: int = 1,
        pair_dim: int = 32,
        selector: bool = True,
        temporal: bool = True,
        social: bool = True,
        talker: bool = True,
        crosser: bool = True,
    ) -> None:
        super().__init__(out_dim, human, frames)
        width = self.width
        self.selector = InteractionSelector(width, frames) if selector else None
        self.temporal = nn.ModuleList(TempFormer(width, heads) for _ in range(layers * temporal))
        self.social = nn.ModuleList(SocFormer(width, heads, pair_dim) for _ in range(layers * social))
        self.talker = TSTalker(width, heads) if talker else None
        self.pooling, self.tally = PersonPooling(width, heads), Tally(width)
        self.crosser = Crosser(width, heads) if crosser else None

    def fuse(
        self, people: People, names: Tensor, mentions: Tensor, words: Tensor, word_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        tally = self.tally(people.tokens, people.mask, words, word_mask)
        people = people._replace(tokens=people.tokens + mentions[:, :, None])
        people = self.selector(people, words, word_mask) if self.selector else evenly(people, self.frames)
        temporal = social = people.tokens
        for layer in self.temporal:
            temporal = layer(temporal, people.mask)
        for layer in self.social:
            social = layer(social, people.mask, people.state)
        fused = self.talker(temporal, social, people.mask) if self.talker else (temporal + social) / 2
        # Names come in last. Earlier they are noise, as a name says nothing about what someone does.
        tokens = self.pooling(fused, people.mask, names, mean_along(words, word_mask, 1))
        mask = people.mask.any(1)
        if self.crosser:
            tokens = self.crosser(tokens, mask, words, word_mask)
        return torch.cat([tokens, tally], 1), torch.cat([mask, mask.any(1, keepdim=True)], 1)
