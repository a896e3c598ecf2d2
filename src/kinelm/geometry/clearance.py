"""Algorithm 1 of Ego3DLM: how much room there is in front of, beside and behind a head."""

from dataclasses import dataclass

import numpy as np

from kinelm.errors import KineLMError

#: Metres above the floor at which obstacles begin, and above the head joint at which they end.
FOOTROOM, HEADROOM = 0.15, 0.25
#: Metres of free space at which clearance becomes mid, and high.
LEVEL_LIMITS = (1.0, 3.0)
#: Metres: the simulated step, and the radius of the body that takes it.
STEP, BODY_RADIUS = 0.5, 0.3
_COS_CONE = 0.5
_PAIRS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Clearance:
    """Per frame, for front, left, right and back.

    Attributes:
        free: (T, 4) metres to the nearest obstacle within 60 degrees of each direction.
        blocked: (T, 4) whether a step that way would hit something.
    """

    free: np.ndarray
    blocked: np.ndarray

    @property
    def levels(self) -> np.ndarray:
        """(T, 4): 0 for low, 1 for mid, 2 for high."""
        return np.digitize(self.free, LEVEL_LIMITS)

    @property
    def best(self) -> np.ndarray:
        """(T,) the direction with the most room; of equals, the first."""
        return self.free.argmax(-1)


def in_the_way(z: np.ndarray, head_z: np.ndarray | float) -> np.ndarray:
    """Which heights are obstacles to a body whose head joint is at `head_z`."""
    return (z > FOOTROOM) & (z < head_z + HEADROOM)


def clearance(
    points: np.ndarray,
    heads: np.ndarray,
    forward: np.ndarray,
    *,
    band: float | None = None,
    horizontal: bool = True,
    nearest: float = 0.05,
    farthest: float = 5.0,
) -> Clearance:
    """Free space around each of T heads. The paper's settings are `band=1.0, horizontal=False`.

    Args:
        points: (N, 3) metres, Z up, floor at z = 0.
        heads: (T, 3) head joints.
        forward: (T, 2) or (T, 3) where each head faces. Only the horizontal direction counts.
        band: Take as obstacles all points within this height of the head, floor and ceiling included.
        horizontal: Measure distance in the ground plane rather than in 3D.
        nearest, farthest: Points outside this range are ignored, and an empty cone has `farthest` free.
    """
    length = np.linalg.norm(forward[:, :2], axis=1, keepdims=True)
    if not ((length > 0).all() and np.isfinite(heads).all()):
        raise KineLMError("Clearance needs a head position and a forward axis that is not vertical.")
    dtype = np.result_type(points, heads, np.float32)
    facing, columns = (forward[:, :2] / length).astype(dtype), np.ascontiguousarray(points.T)
    free, blocked = np.empty((len(heads), 4)), np.empty((len(heads), 4), bool)
    frames = max(1, _PAIRS_AT_ONCE // max(1, len(points)))
    for start in range(0, len(heads), frames):
        part = slice(start, start + frames)
        head, (cos, sin) = heads[part].T[..., None], facing[part].T[..., None]
        x, y, z = columns[:, None] - head
        counted = in_the_way(columns[2], head[2]) if band is None else np.abs(z) < band
        ahead, left, squared = cos * x + sin * y, cos * y - sin * x, x * x + y * y
        flat = np.sqrt(squared)
        distance = flat if horizontal else np.sqrt(squared + z * z)
        # Adding `farthest` rules a point out, and is several times faster than a masked minimum.
        far = dtype.type(farthest)
        distance = distance + far * ~(counted & (distance > nearest))
        for side, along in enumerate((ahead, left, -left, -ahead)):
            free[part, side] = (distance + far * (along <= _COS_CONE * flat)).min(1, initial=far)
            hit = squared - 2 * STEP * along < BODY_RADIUS**2 - STEP**2
            blocked[part, side] = (hit & counted).any(1)
    return Clearance(free, blocked)
