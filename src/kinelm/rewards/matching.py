"""The paper's reward for agreement between motion and text."""

from typing import Self

import torch

from kinelm.errors import KineLMError
from kinelm.metrics.functional.embedding import DISTANCES, embed_segment
from kinelm.rewards.base import Reward, Scores
from kinelm.rewards.rollouts import Rollouts
from kinelm.saving import load


class MatchingReward(Reward):
    """-(d_gp + d_pg + d_pp), for the past plus the future: -12 to 0.

    A part without a reference caption keeps d_pg and d_pp, which need none.

    Args:
        evaluator: Folder or checkpoint of a trained evaluator. Report results with another one.
    """

    def __init__(self, evaluator: str, weight: float = 0.02) -> None:
        super().__init__(weight)
        # Building a network draws random numbers, which would change a seeded run.
        with torch.random.fork_rng(devices=[]):
            self.evaluator = load(evaluator).requires_grad_(False)
        if not hasattr(self.evaluator, "embed_motion"):
            raise KineLMError(
                f"{evaluator} holds a {type(self.evaluator).__name__}. "
                "Set the evaluator of MatchingReward to a trained MotionTextEvaluator."
            )

    def __call__(self, rollouts: Rollouts) -> Scores:
        parts = [embed_segment(self.evaluator, segment) for segment in rollouts.segments()]
        return rollouts.total([-found[name] for found in parts for name in DISTANCES if name in found])

    def to(self, device: torch.device | str) -> Self:
        self.evaluator.to(device)
        return self
