"""Rewards for GRPO: rollouts in, one score each out."""

from typing import TYPE_CHECKING

from kinelm.records.windows import repeat
from kinelm.registry import lookup
from kinelm.rewards.base import Reward
from kinelm.rewards.rollouts import Rollouts

if TYPE_CHECKING:
    from kinelm.rewards.collision import CollisionReward
    from kinelm.rewards.foot_skating import FootSkatingReward
    from kinelm.rewards.format import FormatReward
    from kinelm.rewards.matching import MatchingReward
    from kinelm.rewards.motion import MotionReward
    from kinelm.rewards.text import TextReward

__all__ = [
    "CollisionReward",
    "FootSkatingReward",
    "FormatReward",
    "MatchingReward",
    "MotionReward",
    "Reward",
    "Rollouts",
    "TextReward",
    "repeat",
]
__getattr__ = lookup("rewards")
