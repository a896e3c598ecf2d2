"""What LLaMMo's encoder and the baseline's share, so that both are given exactly the same."""

from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from kinelm.data.groups.batches import QUESTION
from kinelm.data.groups.naming import MENTIONS, ROSTER
from kinelm.encoders.base import Encoder
from kinelm.encoders.group.human import HumanEncoder, People
from kinelm.encoders.points import sinusoids
from kinelm.errors import KineLMError


class PeopleEncoder(Encoder):
    """Encodes each person with their name, and the question. A subclass fuses them into prompt tokens."""

    reads_text = (QUESTION,)

    def __init__(self, out_dim: int, human: HumanEncoder | None, frames: int) -> None:
        super().__init__(out_dim)
        if frames < 1:
            raise KineLMError(f"{type(self).__name__} needs at least one key frame.")
        self.human, self.frames = human or HumanEncoder(), frames
        self.width = width = self.human.out_dim
        self.labels, self.mentions = nn.Embedding(len(ROSTER) + 1, width), nn.Embedding(MENTIONS + 1, width)
        self.words = nn.Sequential(nn.LayerNorm(out_dim), nn.Linear(out_dim, width))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, out_dim))

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"human": self.human}

    def fuse(
        self, people: People, names: Tensor, mentions: Tensor, words: Tensor, word_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """(batch, tokens, width) and their mask. `names` and `mentions` are (batch, people, width)."""
        raise NotImplementedError

    def forward(
        self,
        keypoints: Float[Tensor, "batch people time keypoints dimensions"],
        mask: Bool[Tensor, "batch people time"] | None = None,
        labels: Int[Tensor, "batch people"] | None = None,
        mentions: Int[Tensor, "batch people"] | None = None,
        video: Float[Tensor, "batch frames feature"] | None = None,
        video_time: Float[Tensor, "batch frames"] | None = None,
        question: Float[Tensor, "batch words out_dim"] | None = None,
        question_mask: Bool[Tensor, "batch words"] | None = None,
    ) -> tuple[Float[Tensor, "batch tokens out_dim"], Bool[Tensor, "batch tokens"]]:
        """`HumanEncoder` explains keypoints and video, and `Cast` labels and mentions."""
        people = self.human(keypoints, mask, video, video_time)
        nobody = torch.zeros_like(people.mask[..., 0], dtype=torch.long)
        names = self.labels(nobody if labels is None else labels)
        named = self.mentions(nobody if mentions is None else mentions)
        if question is None:
            question = people.tokens.new_zeros(len(keypoints), 1, self.out_dim)
        if question_mask is None:
            question_mask = torch.ones_like(question[..., 0], dtype=torch.bool)
        order = sinusoids(torch.arange(question.shape[1], device=question.device), self.width)
        words = self.words(question)
        tokens, mask = self.fuse(people, names, named, words + 0.2 * order.to(words.dtype), question_mask)
        return self.output(tokens), mask
