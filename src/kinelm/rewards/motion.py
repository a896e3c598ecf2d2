"""The paper's motion reward."""

from kinelm.metrics.functional.pose import jpe
from kinelm.rewards.base import Reward, Scores
from kinelm.rewards.rollouts import Rollouts


class MotionReward(Reward):
    """max(0, 1 - JPE in metres) in the world frame, for the past plus the future: 0 to 2."""

    def __call__(self, rollouts: Rollouts) -> Scores:
        errors = [
            jpe(s.joints[:, 0], s.true_joints, s.mask) for s in rollouts.segments() if s.joints is not None
        ]
        return rollouts.total([(1 - error).clamp(min=0) for error in errors])
