"""The paper's text reward."""

import torch

from kinelm.metrics.functional.text import bleu, bleu_counts
from kinelm.rewards.base import Reward, Scores
from kinelm.rewards.rollouts import Rollouts


class TextReward(Reward):
    """Smoothed sentence BLEU-4 against all references, for the past plus the future: 0 to 2."""

    def __init__(self, weight: float = 0.8) -> None:
        super().__init__(weight)

    def __call__(self, rollouts: Rollouts) -> Scores:
        described = [(s.text, s.references) for s in rollouts.segments() if s.text is not None]
        return rollouts.total([torch.tensor(list(map(_score, *part))) for part in described])


def _score(text: str, references: list[str]) -> float:
    return bleu(bleu_counts(text, references), smooth=True) if references else 0.0
