"""From device poses in a stream's own axes and units to head and wrist joints in the library's."""

import math
import warnings
from pathlib import Path

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import HANDS, get_convention
from kinelm.inference.live.filters import Recurrence
from kinelm.inference.live.limbs import matrices_of
from kinelm.io.poses import Poses
from kinelm.io.tracking import units
from kinelm.io.tracking.fit import WARN, best_rival
from kinelm.io.tracking.floor import find_frame
from kinelm.records.frame import Frame
from kinelm.records.tracking import LONGEST_BRIDGE

NAME = "the stream"
#: Metres from the head beyond which a hand's device is not on the wearer.
LONGEST_ARM = 1.5
#: Metres from the origin and seconds from zero: beyond any map and any clock.
FARTHEST, LATEST = 1e8, 1e12
#: Samples at 10 a second on which the convention and the units are checked.
_CHECKED = 20


class BadInput(KineLMError):
    """A sample or frame that was refused. The stream is as it was, and can go on."""


class Devices:
    """Converts as `Convention.to_joints` does, but never with the help of a later sample."""

    def __init__(
        self,
        convention: str,
        hands: str | None,
        time_unit: str,
        length_unit: str | None,
        floor: float | None,
        check: bool,
    ) -> None:
        units.check_unit("time-unit", time_unit, units.PER_SECOND)
        units.check_unit("length-unit", length_unit, units.PER_METRE)
        if floor is not None and not abs(floor) < FARTHEST:
            raise KineLMError(f"--floor is {floor}, and must be a height in metres.")
        self.rules, self._floor = get_convention(convention, hands), floor
        self.per_second = units.PER_SECOND[time_unit]
        self.per_metre = units.PER_METRE[length_unit or self.rules.length_unit]
        # A mount acts linearly on quaternions, so what it does to four of them says it all.
        basis = np.repeat(np.eye(4)[:, None], 3, 1)
        self._mounts = self.rules.to_joints(np.zeros((4, 3, 3)), basis)[1].swapaxes(0, 1)
        self._devices = np.array(
            [mount.device for mount in (self.rules.head, *HANDS[self.rules.hands])], float
        )
        self._levers = Recurrence(self._devices * [[0, 0, 1], [0, 0, 0], [0, 0, 0]])
        self._watched: list[Poses] | None = [] if check else None

    def checked(self, time: np.ndarray, positions: np.ndarray, quaternions: np.ndarray) -> Poses:
        """Seconds, metres and unit quaternions, NaN throughout whatever is lost in part."""
        time, positions = time / self.per_second, positions / self.per_metre
        if not (np.abs(time) < LATEST).all():
            raise BadInput("The time is not finite, or beyond any clock. Check --time-unit.")
        if (np.abs(positions) > FARTHEST).any():
            raise BadInput("A position is far beyond the Earth. Leave out a point that is not tracked.")
        # Runtimes report a lost device at the origin, with a quaternion of zeros.
        positions[np.isnan(positions).any(-1) | ~positions.any(-1)] = np.nan
        return Poses(time, positions, unit_quaternions(quaternions))

    def to_joints(self, poses: Poses) -> np.ndarray:
        """(n, 3, 7) positions and quaternions of the joints, with heights still from the input's own zero."""
        self._watch(poses)
        rotations = np.einsum("npi,pij->npj", poses.quaternions, self._mounts)
        levers = np.einsum("npij,pj->npi", matrices_of(rotations), self._devices)
        joints = poses.positions @ self.rules.axes.T - self._levers.held(
            levers, np.isfinite(rotations[..., :1])
        )
        result = np.concatenate([joints, rotations], 2)
        result[((joints - joints[:, :1]) ** 2).sum(2) > LONGEST_ARM**2] = np.nan
        return result

    def frame(self, first: np.ndarray) -> Frame:
        """The frame whose floor fits the first (1, 3, 7) joints."""
        return find_frame(Path(NAME), first[..., :3], first[..., 3:], self.rules, self._floor)

    def _watch(self, poses: Poses) -> None:
        """Gather the first seconds, and warn once if they do not fit the options."""
        for row in range(len(poses.time)):
            if self._watched is None:
                return
            due = not self._watched or abs(poses.time[row] - self._watched[-1].time) > 0.095
            if due and math.isfinite(poses.positions[row, 0, 0]):
                self._watched.append(Poses(*(array[row].copy() for array in poses)))
            if len(self._watched) == _CHECKED:
                gathered, self._watched = Poses(*map(np.array, zip(*self._watched, strict=True))), None
                if doubt := self._doubt(gathered):
                    warnings.warn(f"{NAME}: {doubt}.", stacklevel=2)

    def _doubt(self, poses: Poses) -> str | None:
        if (step := np.median(np.diff(poses.time))) > LONGEST_BRIDGE + 1e-3:
            return f"samples are {step:.3g} s apart, too far to track. If times are not seconds, give --time-unit"
        if not 0.05 <= (reach := units.usual_reach(poses.positions) or 0.5) <= LONGEST_ARM:
            return f"the hands are usually {reach:.3g} m from the head. Check --length-unit"
        lead, advice = best_rival(poses, self.rules)
        return (
            f"the data is unusual for {self.rules.name} ({self.rules.summary}). {advice}"
            if lead > WARN
            else None
        )


def unit_quaternions(quaternions: np.ndarray) -> np.ndarray:
    """(..., 4) quaternions at unit length. One with a NaN, or of four zeros, becomes NaN."""
    length = np.hypot.reduce(quaternions, axis=-1, keepdims=True)
    length[length == 0] = np.nan
    if (bad := np.abs(length - 1) > 0.1).any():
        raise BadInput(f"A quaternion has length {length[bad][0]:.3g}, not 1. Give x, y, z, qx, qy, qz, qw.")
    return quaternions / length


def numbers(values: object, name: str) -> np.ndarray:
    """A float array of what a caller gave. None becomes NaN."""
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"`{name}` must hold only numbers, in rows of one length.") from error
