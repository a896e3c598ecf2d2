"""The height of the floor under a recording."""

import warnings
from pathlib import Path

import numpy as np

from kinelm.geometry.conventions import Convention
from kinelm.io.tracking.fit import uprightness
from kinelm.records.frame import Frame

#: Metres from the floor to the head joint of the standard body.
STANDING_HEAD = 1.55


def find_frame(
    path: Path, joints: np.ndarray, rotations: np.ndarray, convention: Convention, floor: float | None
) -> Frame:
    """The frame of (T, 3, 3) joints and (T, 3, 4) rotations that are in the library's axes."""
    if floor is not None:
        if objection := _objection(joints[..., 2] - floor, rotations):
            warnings.warn(
                f"{path}: with --floor {floor:g}, {objection}. It is in metres along the up axis.",
                stacklevel=2,
            )
        return Frame(convention.axes, floor, "given")
    objection = _objection(joints[..., 2], rotations)
    if convention.has_floor and not objection:
        return Frame(convention.axes)
    floor = float(np.nanpercentile(joints[:, 0, 2], 90)) - STANDING_HEAD
    if convention.has_floor:
        warnings.warn(
            f"{path}: {objection}, so the floor is put at {floor:.2f} m, as for a standing adult, "
            "unless a scene shows it. --floor settles it.",
            stacklevel=2,
        )
    return Frame(convention.axes, floor, "estimated")


def _objection(heights: np.ndarray, rotations: np.ndarray) -> str | None:
    """Why no body could have these (T, 3) heights above a floor. Lying, crawling and climbing all can."""
    low, usual, high = np.nanpercentile(heights[:, 0], [2, 25, 98])
    if usual < 0 or (high < 0.25 and uprightness(rotations[:, 0]) > 0.85):
        return f"the head is at a height of {usual:.2f} m"
    if low > 2.3:
        return f"the head stays above {low:.1f} m"
    wrists = heights[:, 1:][np.isfinite(heights[:, 1:])]
    if len(wrists) and np.percentile(wrists, 25) < -0.15:
        return "the wrists are often under the floor"
    return None
