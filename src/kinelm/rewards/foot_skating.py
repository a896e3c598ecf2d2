"""A reward for feet that do not slide."""

from kinelm.metrics.functional.physics import foot_skating
from kinelm.rewards.base import Reward, Scores
from kinelm.rewards.rollouts import Rollouts


class FootSkatingReward(Reward):
    """Minus the sliding speed of the supporting foot in m/s, for the past plus the future."""

    def __call__(self, rollouts: Rollouts) -> Scores:
        return rollouts.total([-foot_skating(*motion) for motion in rollouts.motions()])
