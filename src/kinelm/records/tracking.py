"""Head and wrist tracking."""

from dataclasses import dataclass, field, replace

import numpy as np

from kinelm.errors import KineLMError
from kinelm.records.frame import Frame
from kinelm.records.sampling import interpolate, neighbours

POINTS = ("head", "left", "right")
#: Seconds. A point that is lost for no longer is bridged; longer losses stay untracked.
LONGEST_BRIDGE = 0.5
#: Seconds. The usual step between samples is bridged too, if it is no longer than this.
LONGEST_SPACING = 2.0


@dataclass(frozen=True, eq=False)
class Tracking:
    """The head joint and both wrist joints over time. NaN means "not tracked".

    Attributes:
        time: (T,) seconds on the recording's clock, increasing, at any spacing.
        positions: (T, 3, 3) metres, for head, left wrist and right wrist.
        rotations: (T, 3, 4) joint-to-world quaternions, xyzw.
        frame: The way back to the axes of the file.
        name: What messages call this recording.
    """

    time: np.ndarray
    positions: np.ndarray
    rotations: np.ndarray
    frame: Frame = field(default_factory=Frame)
    name: str = "tracking"

    def __post_init__(self) -> None:
        for name in ("time", "positions", "rotations"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=np.float64))
        count = len(self.time)
        if self.positions.shape != (count, 3, 3) or self.rotations.shape != (count, 3, 4):
            raise KineLMError(
                f"{self.name}: {count} times need positions of shape ({count}, 3, 3) and rotations of shape "
                f"({count}, 3, 4), not {self.positions.shape} and {self.rotations.shape}."
            )
        if not (np.isfinite(self.time).all() and (np.diff(self.time) > 0).all()):
            raise KineLMError(f"{self.name}: time must be finite and increase from each sample to the next.")
        if np.isinf(self.positions).any() or np.isinf(self.rotations).any():
            raise KineLMError(f"{self.name}: holds infinite values. Use NaN where a point is not tracked.")
        if not np.isfinite(self.positions[:, 0]).all(-1).any():
            raise KineLMError(f"{self.name}: the head is never tracked, and a head position is required.")

    @property
    def spacing(self) -> float:
        """The usual seconds between samples."""
        return float(np.median(np.diff(self.time))) if len(self.time) > 1 else 0.0

    def sample(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions and rotations at other times: NaN outside the recording and inside long losses."""
        positions, rotations = np.full((len(time), 3, 3), np.nan), np.full((len(time), 3, 4), np.nan)
        reach = 2 * LONGEST_BRIDGE
        span = np.min(time, initial=np.inf) - reach, np.max(time, initial=-np.inf) + reach
        first, last = np.searchsorted(self.time, span)
        bridge = max(LONGEST_BRIDGE, min(1.5 * self.spacing, 1.5 * LONGEST_SPACING))
        for point in range(3):
            for source, target in ((self.positions, positions), (self.rotations, rotations)):
                seen = first + np.flatnonzero(np.isfinite(source[first:last, point]).all(-1))
                if not len(seen):
                    continue
                known, chosen = self.time[seen], (seen, slice(point, point + 1))
                values = interpolate(known, time, self.positions[chosen], self.rotations[chosen])
                before, after, _ = neighbours(known, time)
                good = known[after] - known[before] <= bridge + 1e-4
                good &= (time >= known[0] - 1e-4) & (time <= known[-1] + 1e-4)
                target[good, point] = values[source is self.rotations][good, 0]
        return positions, rotations

    def until(self, seconds: float) -> "Tracking":
        """The samples up to a time on the recording's clock."""
        end = np.searchsorted(self.time, seconds + 1e-6)
        return replace(
            self, time=self.time[:end], positions=self.positions[:end], rotations=self.rotations[:end]
        )
