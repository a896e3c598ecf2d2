"""The contract of a reward."""

import math
from abc import ABC, abstractmethod
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from kinelm.errors import KineLMError
from kinelm.rewards.rollouts import Rollouts

Scores = Float[Tensor, " rollouts"]


class Reward(ABC):
    """Scores rollouts. Higher is better, and only differences within a window's group matter.

    Args:
        weight: What the trainer multiplies the scores by before it sums the rewards.
    """

    weight: float = 1.0

    def __init__(self, weight: float = 1.0) -> None:
        if not math.isfinite(weight):
            raise KineLMError(f"The weight of {self.name} is {weight}. Give a finite number.")
        self.weight = weight

    @property
    def name(self) -> str:
        """What logs and messages call this reward."""
        return type(self).__name__

    @abstractmethod
    def __call__(self, rollouts: Rollouts) -> Scores:
        """One finite, unweighted score for each rollout, on the device of `rollouts`."""

    def to(self, device: torch.device | str) -> Self:
        """Called before training. A reward that holds a network moves it here."""
        return self
