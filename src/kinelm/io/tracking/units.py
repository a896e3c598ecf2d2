"""Units of time and length, where a log's sizes settle them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import Convention

#: Units in a second and in a metre. Ticks are the 100 ns of .NET and Windows.
PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ticks": 1e7, "ns": 1e9}
PER_METRE = {"m": 1.0, "cm": 100.0, "mm": 1000.0, "in": 1 / 0.0254, "ft": 1 / 0.3048}

# The usual step between rows: from 2 or 4 rows a second up to 500 or 1,100.
_STEPS = {"s": (0, 0.51), "ms": (2, 251), "us": (900, 2.51e5), "ns": (9e5, 5.1e8)}
# The usual distance from head to hand, and the height of a head.
_REACHES = {"m": (0.05, 1.5), "cm": (10, 140), "mm": (140, 1500)}
_HEIGHTS = {"cm": (80, 220), "mm": (800, 2200)}
#: Metres per second that no head keeps up.
_FASTEST = 12.0


def check_unit(option: str, unit: str | None, units: dict[str, float]) -> None:
    if unit is not None and str(unit) not in units:
        raise KineLMError(f"--{option} is {unit!r}, and must be one of {', '.join(units)}.")


def infer_time_unit(path: Path, time: np.ndarray) -> str:
    """The one unit that gives (T,) increasing times the rate of a tracker."""
    step = float(np.median(np.diff(time)))
    if 1e17 < time[0] < 7e17 and step < 2.51e6:
        return "ticks"
    if unit := _within(step, _STEPS):
        return unit
    raise KineLMError(
        f"{path}: time advances by {step:g} a row, which does not settle its unit. Give --time-unit "
        f"({', '.join(PER_SECOND)}) or, if it counts frames, the rows per second with --rate."
    )


def infer_length_unit(path: Path, time: np.ndarray, positions: np.ndarray, convention: Convention) -> str:
    """The unit that gives (T, 3, 3) positions the reach of an arm, or else the height and speed of a head."""
    if (reach := usual_reach(positions)) is not None:
        unit, finding = _within(reach, _REACHES), f"the hands are usually {reach:.3g} from the head"
    else:
        seen = np.isfinite(positions[:, 0, 0])
        head, time = positions[seen, 0], time[seen]
        later = np.minimum(np.searchsorted(time, time + 0.5), len(time) - 1)
        speeds = np.linalg.norm(head[later] - head, axis=1) / np.maximum(time[later] - time, 0.5)
        speed, height = np.percentile(speeds, 90), float(np.median(head @ convention.axes[2]))
        unit = _within(height, _HEIGHTS)
        if unit and speed < 0.03 * PER_METRE[unit] and convention.length_unit == "m" and speed > 0:
            # As slow as this, the head may just as well be moving in metres on a hill.
            unit = unit if speed > _FASTEST / 4 else None
        elif not unit and speed < _FASTEST * PER_METRE[convention.length_unit]:
            unit = "m" if 0.8 < height < 2.2 and speed < 3 else convention.length_unit
        finding = f"the head is at a height of {height:.3g} and moves {speed:.3g} a second"
    if unit is None:
        raise KineLMError(
            f"{path}: {finding}, which does not settle the unit. Give --length-unit "
            f"({', '.join(PER_METRE)}), and check that all points are in one world."
        )
    return unit


def usual_reach(positions: np.ndarray) -> float | None:
    """The median distance from head to wrist, if they are ever tracked together."""
    reach = np.linalg.norm(positions[:, 1:] - positions[:, :1], axis=-1)
    reach = reach[np.isfinite(reach)]
    return float(np.median(reach)) if len(reach) else None


def _within(value: float, ranges: Mapping[str, tuple[float, float]]) -> str | None:
    return next((unit for unit, (low, high) in ranges.items() if low <= value < high), None)
