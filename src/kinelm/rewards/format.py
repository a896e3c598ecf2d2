"""The paper's format reward."""

from kinelm.rewards.base import Reward, Scores
from kinelm.rewards.rollouts import Rollouts


class FormatReward(Reward):
    """-1 for each field that broke the template, down to -3. Constrained decoding always scores 0."""

    def __call__(self, rollouts: Rollouts) -> Scores:
        return rollouts.total([-rollouts.malformed.clamp(max=3)])
