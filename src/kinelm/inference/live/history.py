"""The last few seconds of samples, and the model's windows over them."""

import numpy as np

from kinelm.geometry.timing import FPS, PADDED_SPAN
from kinelm.records.tracking import LONGEST_BRIDGE

#: Seconds for which a point that has just been lost stays where it was, so that a flicker is not a loss.
_GRACE = 0.05
#: Seconds within which a frame lies on a sample.
_SAME = 1e-4
#: A head that moves by more than these metres plus these metres a second has been teleported.
_LEAP, _FASTEST = 0.3, 15.0
_FRAMES = np.arange(1 - PADDED_SPAN, 1) / FPS
_POINTS = np.arange(3)


class History:
    """Unlike `Tracking.sample`, it never bridges a loss with a sample from after the window's end."""

    def __init__(self) -> None:
        self._time, self._poses = np.empty(0), np.empty((0, 3, 7))

    def add(self, time: np.ndarray, poses: np.ndarray) -> None:
        """Add (n, 3, 7) positions and quaternions, and forget what no window that ends on them needs."""
        if len(time):
            first = np.searchsorted(self._time, time[0] + _FRAMES[0] - 2 * LONGEST_BRIDGE)
            self._time = np.concatenate([self._time[first:], time])
            self._poses = np.concatenate([self._poses[first:], poses])

    def windows(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(k, 52, 3, 3) positions and (k, 52, 3, 4) quaternions up to (k,) of the times last added."""
        # Motion from before a teleport or a glitch belongs to another place, and is left out.
        moved = np.linalg.norm(np.diff(self._poses[:, 0, :3], axis=0), axis=1)
        cuts = np.r_[0, np.flatnonzero(moved > _LEAP + _FASTEST * np.diff(self._time)) + 1]
        firsts = cuts[np.searchsorted(self._time[cuts], ends, "right") - 1]
        start, end, weight = self._around(self._poses[..., :3], ends, firsts)
        positions = start + (end - start) * weight
        start, end, weight = self._around(self._poses[..., 3:], ends, firsts)
        end *= np.copysign(1, (start * end).sum(-1, keepdims=True))
        return positions, start + (end - start) * weight

    def _around(
        self, values: np.ndarray, ends: np.ndarray, firsts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values measured before and after each frame, and the later one's weight, NaN in a loss."""
        grid, count = ends[:, None] + _FRAMES, len(values)
        seen, rows = np.isfinite(values[..., 0]), np.arange(count)[:, None]
        earlier = np.maximum.accumulate(np.where(seen, rows, -1))
        later = np.minimum.accumulate(np.where(seen, rows, count)[::-1])[::-1]
        row = np.searchsorted(self._time, grid + _SAME) - 1
        before, after = earlier[row], later[np.searchsorted(self._time, grid - _SAME)]
        still_lost = after > row[:, -1:, None]
        after = np.where(still_lost, before, after)
        since, span = grid[..., None] - self._time[before], self._time[after] - self._time[before]
        good = np.where(still_lost, since <= _GRACE + _SAME, span <= LONGEST_BRIDGE + _SAME)
        good &= (before >= firsts[:, None, None]) & (row >= 0)[..., None]
        weight = np.where(good, np.minimum(since / np.maximum(span, _SAME), 1), np.nan)
        return values[before, _POINTS], values[after, _POINTS], weight[..., None]
