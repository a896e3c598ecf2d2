"""Rooms, and what Algorithm 1 says about them."""

from dataclasses import dataclass, replace

import numpy as np

SIDES = ("front", "left", "right")
DIRECTIONS = (*SIDES, "back")
LEVELS = ("low", "mid", "high")


@dataclass(frozen=True, eq=False)
class Scene:
    """Points on the surfaces of a room, in the same world as the recording.

    Attributes:
        points: (N, 3) metres.
        colors: (N, 3) uint8, for display.
        features: (N, C) image features lifted onto the points.
        seen_at: (N,) seconds on the recording's clock. A row holds nothing from later frames, and a window
            reads only the rows seen by its end. None for a scan made beforehand.
        name: What messages call this scene.
        up: (3,) the up axis of `points`, where it was stated. None means that it is the recording's.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    features: np.ndarray | None = None
    seen_at: np.ndarray | None = None
    name: str = "scene"
    up: np.ndarray | None = None

    def select(self, rows: np.ndarray) -> "Scene":
        """The scene with only these rows, given as indices or as a mask."""
        arrays = {name: getattr(self, name) for name in ("points", "colors", "features", "seen_at")}
        return replace(self, **{name: array[rows] for name, array in arrays.items() if array is not None})


@dataclass
class Spatial:
    """Free space around the wearer.

    Attributes:
        clearance: One of `LEVELS` for each of `SIDES`.
        blocked: Whether a step to each of `SIDES` would hit something.
        best: The one of `DIRECTIONS` with the most room.
    """

    clearance: tuple[str, ...]
    blocked: tuple[bool, ...]
    best: str

    def to_json(self) -> dict[str, object]:
        sides = zip(SIDES, self.clearance, self.blocked, strict=True)
        return {**{side: {"clearance": c, "blocked": b} for side, c, b in sides}, "best": self.best}
