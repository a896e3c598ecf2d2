"""The paper's reward for agreement between motion and text."""

from typing import Self

import torch

from kinelm.metrics.evaluator import load_evaluator
from kinelm.metrics.functional.embedding import DISTANCES, embed_segment
from kinelm.rewards.base import Reward, Scores
from kinelm.rewards.rollouts import Rollouts


class MatchingReward(Reward):
    """-(d_gp + d_pg + d_pp), for the past plus the future: -12 to 0.

    A part without a reference caption keeps d_pg and d_pp, which need none.

    Args:
        evaluator: Folder or checkpoint of a trained evaluator. Report results with another one.
    """

    def __init__(self, evaluator: str, weight: float = 0.02) -> None:
        super().__init__(weight)
        self.evaluator = load_evaluator(evaluator, "MatchingReward's evaluator")

    def __call__(self, rollouts: Rollouts) -> Scores:
        parts = [embed_segment(self.evaluator, segment) for segment in rollouts.segments()]
        return rollouts.total([-found[name] for found in parts for name in DISTANCES if name in found])

    def to(self, device: torch.device | str) -> Self:
        self.evaluator.to(device)
        return self
