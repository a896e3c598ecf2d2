"""Full-body motion."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinelm.geometry import skeleton
from kinelm.records.frame import Frame
from kinelm.records.sampling import interpolate
from kinelm.records.tracking import Tracking

if TYPE_CHECKING:
    from torch import Tensor

_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class Motion:
    """The 23-joint body over time.

    Attributes:
        time: (T,) seconds, increasing.
        root: (T, 3) pelvis position in metres, float64.
        rotations: (T, 23, 4) parent-relative quaternions, xyzw, float32. Identity is the T-pose facing +X.
        offsets: (23, 3) each joint's place in its parent's segment, in metres.
        frame: The way back to the axes of the file.
    """

    time: np.ndarray
    root: np.ndarray
    rotations: np.ndarray
    offsets: np.ndarray = field(default_factory=skeleton.OFFSETS.copy)
    frame: Frame = field(default_factory=Frame)

    @cached_property
    def joints(self) -> np.ndarray:
        """(T, 23, 3) joint positions in metres."""
        import torch

        from kinelm.geometry import kinematics

        joints = np.empty((len(self.time), skeleton.JOINTS, 3))
        offsets = torch.tensor(self.offsets, dtype=torch.float32)
        for start in range(0, len(joints), _CHUNK):
            part = slice(start, start + _CHUNK)
            joints[part] = kinematics.positions(self._world(part), offsets).numpy() + self.root[part, None]
        return joints

    def sample(self, time: np.ndarray) -> "Motion":
        """The motion at other times. The first and last poses hold outside it."""
        root, rotations = interpolate(self.time, time, self.root, self.rotations)
        return replace(self, time=time, root=root, rotations=rotations)

    def three_points(self, name: str = "motion") -> Tracking:
        """What perfect trackers on the head and wrist joints would measure."""
        import torch

        from kinelm.geometry.rotations import to_quaternions

        parts = (slice(start, start + _CHUNK) for start in range(0, len(self.time), _CHUNK))
        rotations = torch.cat([to_quaternions(self._world(part)[:, skeleton.TRACKED]) for part in parts])
        return Tracking(self.time, self.joints[:, skeleton.TRACKED], rotations.numpy(), self.frame, name)

    def _world(self, part: slice) -> "Tensor":
        import torch

        from kinelm.geometry import kinematics
        from kinelm.geometry.rotations import from_quaternions

        return kinematics.to_world(from_quaternions(torch.tensor(self.rotations[part], dtype=torch.float32)))
