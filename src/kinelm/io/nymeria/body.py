"""body/xdata.npz: the 23 Xsens segments."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import JOINTS
from kinelm.io.poses import Poses

_RATE = 240
#: Every fourth frame is kept: 60 a second.
_STRIDE = 4
#: Seconds by which a step may differ from the usual one, and by which mending may move the last frame.
_JITTER, _DRIFT = 0.001, 0.05
_KEYS = ("timestamps_us", "segment_tXYZ", "segment_qWXYZ")


def read_xsens(path: Path) -> Poses:
    """(T,) timecode seconds, (T, 23, 3) origins and (T, 23, 4) segment-to-world xyzw, in the Xsens world."""
    try:
        with path.open("rb") as source, np.load(source) as file:
            stamps, origins, turns = (np.asarray(file[key], np.float64) for key in _KEYS)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise KineLMError(f"{path}: cannot be read ({error}). Download it again.") from error
    count = stamps.size
    if count < _RATE or origins.size != count * JOINTS * 3 or turns.size != count * JOINTS * 4:
        raise KineLMError(
            f"{path}: {count} times with arrays of shapes {origins.shape} and {turns.shape} are not a second "
            f"or more of the {JOINTS} Xsens segments. Other bodies, such as SMPL, are not read."
        )
    time = _mended_time(path, stamps.ravel() / 1e6)[::_STRIDE]
    origins, turns = origins.reshape(count, JOINTS, 3)[::_STRIDE], turns.reshape(count, JOINTS, 4)[::_STRIDE]
    if not (finite := np.isfinite(origins).all((1, 2)) & np.isfinite(time)).all():
        raise KineLMError(
            f"{path}, frame {finite.argmin() * _STRIDE}: is not finite. Download the file again."
        )
    return Poses(time, origins.copy(), _mended_rotations(path, np.roll(turns, -1, -1)))


def _mended_time(path: Path, time: np.ndarray) -> np.ndarray:
    """Stamps repeat and run backwards now and then, though the frames are evenly spaced."""
    steps = np.diff(time)
    steps[np.abs(steps - 1 / _RATE) > _JITTER] = 1 / _RATE
    mended = time[0] + np.r_[0, steps.cumsum()]
    if abs(shift := mended[-1] - time[-1]) > _DRIFT:
        frame = np.abs(np.diff(time) - 1 / _RATE).argmax() + 1
        raise KineLMError(
            f"{path}: its times are {abs(shift):.2f} s away from {_RATE} frames a second, most of all at "
            f"frame {frame}, so frames are missing."
        )
    return mended


def _mended_rotations(path: Path, quaternions: np.ndarray) -> np.ndarray:
    """A quaternion near zero takes its segment's last good value, or at the start its first."""
    good = np.linalg.norm(quaternions, axis=-1) > 0.5
    if (poor := good.mean(0) < 0.5).any():
        raise KineLMError(f"{path}: segment {poor.argmax()} has no rotation in most frames.")
    frames = np.maximum.accumulate(np.where(good, np.arange(len(good))[:, None], good.argmax(0)))
    quaternions = np.take_along_axis(quaternions, frames[..., None], 0)
    return quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)
