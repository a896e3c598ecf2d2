"""Checks that every log of device poses gets."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinelm.errors import KineLMError

MOST_ROWS = 5_000_000
MOST_HOURS = 24
#: Quaternions rounded to one decimal are within this of unit length.
_LENGTH_TOLERANCE = 0.1


class Poses(NamedTuple):
    """Devices in a log's own axes: (T,) seconds, (T, ..., 3) metres and (T, ..., 4) xyzw, or NaN if lost."""

    time: np.ndarray
    positions: np.ndarray
    quaternions: np.ndarray


def advancing(path: Path, lines: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Indices of the rows on which time advances. It may repeat now and then, but never go back."""
    if (empty := np.isnan(time)).any():
        raise KineLMError(f"{path}, line {lines[empty][0]}: has no time. Fill it in, or delete the line.")
    steps = np.diff(time)
    if (steps < 0).any():
        row = int(np.argmax(steps < 0))
        raise KineLMError(
            f"{path}, line {lines[row + 1]}: time runs backwards, from {time[row]:.15g} to "
            f"{time[row + 1]:.15g}. Sort the rows, or split the file if it holds several recordings."
        )
    if len(time) < 2:
        raise KineLMError(f"{path}, line {lines[0]}: is the only row of data, and motion needs at least two.")
    if (steps == 0).mean() > 0.7:
        raise KineLMError(
            f"{path}, line {lines[1:][steps == 0][0]}: time stands still, here and on most lines. Log it "
            "with more decimals, or give the rows per second with --rate."
        )
    return np.flatnonzero(np.r_[True, steps > 0])


def check_duration(path: Path, lines: np.ndarray, seconds: np.ndarray) -> None:
    if (hours := (seconds[-1] - seconds[0]) / 3600) > MOST_HOURS:
        line = lines[np.argmax(np.diff(seconds)) + 1]
        raise KineLMError(
            f"{path}: lasts {hours:.3g} hours, and the limit is {MOST_HOURS}. Its longest step is at line "
            f"{line}. Check that time and --time-unit, or split the file."
        )


def checked_quaternions(path: Path, lines: np.ndarray, quaternions: np.ndarray, point: str) -> np.ndarray:
    """(T, 4) quaternions at unit length. One with an empty cell, or of four zeros, becomes NaN."""
    length = np.hypot.reduce(quaternions, axis=1)
    length[length == 0] = np.nan
    if (bad := np.abs(length - 1) > _LENGTH_TOLERANCE).any():
        raise KineLMError(
            f"{path}, line {lines[bad][0]}: the {point} quaternion has length {length[bad][0]:.3g}, not 1. "
            "Check the row and the column names, or leave its cells empty."
        )
    return quaternions / length[:, None]
