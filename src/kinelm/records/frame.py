"""How a file's world relates to the library's."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Frame:
    """`library = axes @ own - (0, 0, floor)`, with both in metres.

    Attributes:
        axes: (3, 3) signed permutation. Its determinant is -1 for a left-handed file.
        floor: Height of the floor in the file's world.
        floor_from: Whether the user gave the floor, it was taken to be at zero, or it was estimated from
            the data. A scene's own floor is better than one that was not given.
    """

    axes: np.ndarray = field(default_factory=lambda: np.eye(3))
    floor: float = 0.0
    floor_from: Literal["given", "assumed", "estimated"] = "assumed"

    def to_library(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points of the file's world in the library's."""
        return points @ self.axes.T - (0.0, 0.0, self.floor)

    def from_library(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points of the library's world in the file's."""
        own = points @ self.axes
        own += self.floor * self.axes[2]
        return own

    def rotations_from_library(self, quaternions: np.ndarray) -> np.ndarray:
        """(..., 4) xyzw rotations written in the file's axes."""
        matrix = np.eye(4, dtype=quaternions.dtype)
        matrix[:3, :3] = self.axes * np.linalg.det(self.axes)
        return quaternions @ matrix
