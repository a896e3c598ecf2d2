"""Joins overlapping windows into one motion at the input's own rate."""

from functools import cached_property

import numpy as np
import torch
from scipy.interpolate import CubicSpline

from kinelm.geometry import kinematics
from kinelm.geometry.placement import hang
from kinelm.geometry.reaching import reach
from kinelm.geometry.rotations import blend, from_quaternions, to_quaternions
from kinelm.geometry.skeleton import JOINTS
from kinelm.records import Motion, Tracking
from kinelm.records.sampling import interpolate

_CHUNK = 8192


class Stitcher:
    """Collects parent-relative quaternions on a 10 fps grid. Each window fades in over the one before."""

    def __init__(self, grid: np.ndarray) -> None:
        self.grid = grid
        self.rotations = torch.zeros(len(grid), JOINTS, 4)
        self.known = torch.zeros(len(grid), dtype=torch.bool)

    def add(self, frames: torch.Tensor, rotations: torch.Tensor) -> None:
        """Add rotations at increasing grid indices."""
        overlap = self.known[frames]
        weight = torch.where(overlap, overlap.cumsum(0) / (overlap.sum() + 1), 1)
        self.rotations[frames] = blend(self.rotations[frames], rotations, weight[:, None, None])
        self.known[frames] = True

    def at(self, time: np.ndarray) -> np.ndarray:
        """(time, 23, 4) float32 quaternions, once every window has been added."""
        known = self.grid[self.known.numpy()]
        time = time.clip(known[0], known[-1]) - self.grid[0]
        result = np.empty((len(time), JOINTS, 4), dtype=np.float32)
        for start in range(0, len(time), _CHUNK):
            result[start : start + _CHUNK] = self._spline(time[start : start + _CHUNK])
        return result

    @cached_property
    def _spline(self) -> CubicSpline:
        """Over seconds from the grid's start: cubic between frames, and linear where the head was lost."""
        known = self.grid[self.known.numpy()]
        _, knots = interpolate(known, self.grid, known, self.rotations[self.known].numpy())
        knots[1:] *= np.where((knots[1:] * knots[:-1]).sum(-1, keepdims=True) < 0, -1, 1).cumprod(0)
        return CubicSpline(self.grid - self.grid[0], knots)


def placed(
    tracking: Tracking, time: np.ndarray, rotations: np.ndarray, offsets: np.ndarray, reaching: bool
) -> Motion:
    """A motion from rotations, which are overwritten: hung from the measured head, and reaching the wrists if asked."""
    positions, orientations = tracking.sample(time)
    seen = np.isfinite(positions[:, 0, 0])
    head = np.stack([np.interp(time, time[seen], positions[seen, 0, axis]) for axis in range(3)], -1)
    body, root = torch.tensor(offsets, dtype=torch.float32)[None], head.copy()
    for start in range(0, len(time), _CHUNK):
        part = slice(start, start + _CHUNK)
        world = kinematics.to_world(from_quaternions(torch.from_numpy(rotations[part])))
        if reaching:
            relative = torch.from_numpy(positions[part] - head[part, None]).float()
            world = reach(
                world, body, relative, from_quaternions(torch.from_numpy(orientations[part]).float())
            )
        hung = hang(world[None], body, torch.zeros(1, len(world), 3))
        root[part] += hung.root[0].numpy()
        rotations[part] = to_quaternions(hung.local[0]).numpy()
    return Motion(time, root, rotations, offsets, tracking.frame)
