"""A reward for keeping out of walls and furniture."""

from kinelm.errors import KineLMError
from kinelm.metrics.functional.physics import BODY_RADIUS, collision
from kinelm.rewards.base import Reward, Scores
from kinelm.rewards.rollouts import Rollouts


class CollisionReward(Reward):
    """Minus the share of frames that touch an obstacle, for the past plus the future: -2 to 0.

    Args:
        radius: How near, in metres, a joint or the middle of a bone may come to an obstacle point.
    """

    def __init__(self, weight: float = 1.0, radius: float = BODY_RADIUS) -> None:
        super().__init__(weight)
        if not radius > 0:
            raise KineLMError(f"The radius of {self.name} is {radius}. Give a positive number of metres.")
        self.radius = radius

    def __call__(self, rollouts: Rollouts) -> Scores:
        return rollouts.total(
            [-collision(*motion, rollouts.scene, self.radius) for motion in rollouts.motions()]
        )
