"""Paths on the ground: of a robot, a wearer, or everyone in a scene."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinelm.errors import KineLMError

#: How many of a neighbour's latest positions a model is shown.
NEIGHBOUR_STEPS = 3
#: The file's two axes that lie on the ground, and the signs that make them right-handed seen from above.
GROUND = {"z": ("xy", (1, 1)), "y": ("xz", (1, -1)), "-y": ("xz", (1, 1))}


@dataclass(frozen=True, eq=False)
class Paths:
    """Samples of any number of walkers, in order of walker and then of time.

    Attributes:
        time: (N,) seconds.
        points: (N, 2) metres, right-handed seen from above.
        walker: (N,) indices into `walkers`.
        walkers: What the source calls each one.
        up: The source's upward axis, a key of `GROUND`. Results are written in the source's axes.
    """

    time: np.ndarray
    points: np.ndarray
    walker: np.ndarray
    walkers: tuple[str, ...]
    name: str = "path"
    up: str = "z"

    def __post_init__(self) -> None:
        if self.time.ndim != 1 or not len(self.time) or self.points.shape != (len(self.time), 2):
            raise KineLMError(
                f"{self.name}: needs (N,) times and (N, 2) points, not {self.time.shape} and {self.points.shape}."
            )
        if (bad := ~(np.isfinite(self.points).all(1) & np.isfinite(self.time))).any():
            raise KineLMError(
                f"{self.name}: sample {bad.argmax()} is not finite. Correct it, or leave it out."
            )
        change = np.diff(self.walker)
        if (bad := (change < 0) | ((change == 0) & (np.diff(self.time) <= 0))).any():
            raise KineLMError(f"{self.name}: time does not advance at sample {bad.argmax() + 1}. Sort them.")

    @classmethod
    def of(cls, time: np.ndarray, points: np.ndarray, name: str = "path") -> Self:
        """One walker's (N,) seconds and (N, 2) metres."""
        time, points = np.asarray(time, np.float64), np.asarray(points, np.float64)
        return cls(time, points, np.zeros(time.shape, np.int64), ("1",), name)
