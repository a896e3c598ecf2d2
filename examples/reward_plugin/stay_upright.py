"""An example reward. The entry point in pyproject.toml makes it `kinelm.rewards.StayUpright`."""

from kinelm.geometry.skeleton import HEAD
from kinelm.rewards import Reward


class StayUpright(Reward):
    """The mean height of the head in the forecast, in metres."""

    def __call__(self, rollouts):
        # (rollouts, frames, 23, 3) -> one score each
        return rollouts.future_joints[:, :, HEAD, 2].mean(1)
