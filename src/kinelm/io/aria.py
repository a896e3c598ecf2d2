"""The output of Project Aria's Machine Perception Services (MPS): trajectory, hands and points."""

import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.io.numbers import number_blocks, read_numbers
from kinelm.io.poses import MOST_ROWS, Poses, advancing, check_duration, checked_quaternions
from kinelm.io.table import Layout, find_layout
from kinelm.records import Frame, Scene, Tracking
from kinelm.records.sampling import interpolate

TRAJECTORY = "closed_loop_trajectory.csv"
POINT_FILES = ("semidense_points.csv.gz", "semidense_points.csv", "global_points.csv.gz")
#: Upper limits of a point's `inv_dist_std` (1/m) and `dist_std` (m), as Aria's own tools set them.
POINT_LIMITS = (0.001, 0.05)

_CLOCK, _WORLD = "tracking_timestamp_us", "graph_uid"
_POSE = [*(f"t{axis}_world_device" for axis in "xyz"), *(f"q{axis}_world_device" for axis in "xyzw")]
_POINT = ["px_world", "py_world", "pz_world", "inv_dist_std", "dist_std"]
#: Seconds between the rows that tracking keeps of a trajectory, which has one every millisecond.
_STEP = 0.005


def find_trajectory(path: Path) -> Path | None:
    """The closed-loop trajectory that a file is, or that an MPS or recording folder holds."""
    if path.is_dir():
        places = (path / folder / TRAJECTORY for folder in (".", "slam", "mps/slam", "trajectory"))
        return next((place for place in places if place.is_file()), None)
    names = find_layout(path, lambda names: _CLOCK in names).names
    if _CLOCK in names and _POSE[0] not in names and any(name.endswith("_device") for name in names):
        raise KineLMError(
            f"{path}: is Aria output without the pose of the glasses in the world. Give the MPS folder, with "
            f"slam/{TRAJECTORY} and, for the wrists, hand_tracking/."
        )
    return path if _POSE[0] in names else None


def read_trajectory(path: Path) -> tuple[Poses, int]:
    """Device-to-world poses on the device's clock, and a number that stands for their world."""
    layout = _layout(path, [_CLOCK, *_POSE, _WORLD])
    places = [layout.index(name) for name in (_CLOCK, *_POSE, _WORLD)]
    lines, values = read_numbers(layout, places, MOST_ROWS, {places[-1]: _world_numbers})
    if (other := values[:, -1] != values[0, -1]).any():
        raise KineLMError(
            f"{path}, line {lines[other][0]}: {_WORLD} changes, so the poses from here on are in another "
            "world. Split the file at this line."
        )
    kept = advancing(path, lines, values[:, 0])
    lines, values = lines[kept], values[kept]
    check_duration(path, lines, values[:, 0] / 1e6)
    quaternions = checked_quaternions(path, lines, values[:, 4:8], "device")
    if (empty := np.isnan(values[:, 1:4]).any(1) | np.isnan(quaternions[:, 0])).any():
        raise KineLMError(f"{path}, line {lines[empty][0]}: lacks part of its pose. Delete the line.")
    return Poses(values[:, 0] / 1e6, values[:, 1:4].copy(), quaternions), int(values[0, -1])


def read_devices(trajectory: Path) -> Poses:
    """The glasses and, if there is hand tracking for the same time, both wrists: (T, 3, ...) in the world."""
    glasses, _ = read_trajectory(trajectory)
    kept = np.unique(((glasses.time - glasses.time[0]) / _STEP).astype(int), return_index=True)[1]
    kept = np.union1d(kept, len(glasses.time) - 1)
    time = glasses.time[kept]
    positions, quaternions = np.full((len(time), 3, 3), np.nan), np.full((len(time), 3, 4), np.nan)
    folders = (trajectory.parent.parent / "hand_tracking", trajectory.parent)
    patterns = ("hand_tracking_results*.csv", "wrist_and_palm_poses*.csv")
    files = [file for pattern in patterns for folder in folders for file in sorted(folder.glob(pattern))]
    if hands := next(filter(None, (_read_hands(file, glasses) for file in files)), None):
        positions, quaternions = hands.sample(time)
    elif files:
        warnings.warn(
            f"{files[0]}: covers none of the trajectory's time, so the wrists are not tracked.", stacklevel=2
        )
    positions[:, 0], quaternions[:, 0] = glasses.positions[kept], glasses.quaternions[kept]
    return Poses(time, positions, quaternions)


def read_points(
    path: str | Path, frame: Frame | None = None, limits: tuple[float, float] = POINT_LIMITS
) -> Scene | None:
    """The certain ones of the semi-dense points, or None if there are none or `path` is not Aria's.

    Args:
        path: An MPS folder, its trajectory, or the points file.
        frame: The frame of the tracking. Without it, the points keep the heights of the file.
        limits: Upper limits of `inv_dist_std` and `dist_std`.
    """
    path = Path(path)
    if path.name in POINT_FILES:
        file, trajectory = path, find_trajectory(path.parent)
    else:
        trajectory = find_trajectory(path) if path.is_dir() or path.suffix.lower() == ".csv" else None
        files = [trajectory.with_name(name) for name in POINT_FILES] if trajectory else []
        if not (files := [file for file in files if file.is_file()]):
            return None
        file = files[0]
    world = _first_world(trajectory) if trajectory else None
    layout = _layout(file, [*_POINT, _WORLD])
    places = [layout.index(name) for name in (*_POINT, _WORLD)]
    parts, shared = [np.empty((0, 3))], False
    for _, block in number_blocks(layout, places, {places[-1]: _world_numbers}):
        block = block if world is None else block[block[:, -1] == world]
        shared |= len(block) > 0
        parts.append(block[(block[:, 3:5] < limits).all(1) & np.isfinite(block[:, :3]).all(1), :3])
    if len(parts) > 1 and not shared:
        raise KineLMError(
            f"{file}: its {_WORLD} is not that of {trajectory}, so they are in different worlds. "
            "Use the files of one MPS run."
        )
    points = np.concatenate(parts)
    return Scene((frame or Frame()).to_library(points), name=str(file)) if len(points) else None


def _read_hands(path: Path, glasses: Poses) -> Tracking | None:
    """Wrists in the world at the times of the hand tracking, which gives them relative to the glasses."""
    layout = _layout(path, [_CLOCK])
    has_rotations = "qw_left_device_wrist" in layout.names
    pose = [
        f"{kind}{axis}_{{}}_device_wrist" for kind, axes in (("t", "xyz"), ("q", "xyzw")) for axis in axes
    ]
    pose = pose if has_rotations else [f"t{axis}_{{}}_wrist_device" for axis in "xyz"]
    names = [name.format(side) for side in ("left", "right") for name in ("{}_tracking_confidence", *pose)]
    layout = _layout(path, [_CLOCK, *names])
    lines, values = read_numbers(layout, [layout.index(name) for name in (_CLOCK, *names)], MOST_ROWS)
    kept = advancing(path, lines, values[:, 0])
    kept = kept[(values[kept, 0] / 1e6 >= glasses.time[0]) & (values[kept, 0] / 1e6 <= glasses.time[-1])]
    if not len(kept):
        return None
    time, hands = values[kept, 0] / 1e6, values[kept, 1:].reshape(len(kept), 2, -1)
    origin, turned = interpolate(glasses.time, time, glasses.positions, glasses.quaternions[:, None])
    positions, quaternions = np.full((len(time), 3, 3), np.nan), np.full((len(time), 3, 4), np.nan)
    positions[:, 0] = origin
    for point, hand in enumerate(hands.swapaxes(0, 1), 1):
        if (seen := (hand[:, 0] > 0) & np.isfinite(hand).all(1) & hand[:, -4:].any(1)).any():
            world_device = Rotation.from_quat(turned[seen, 0])
            positions[seen, point] = origin[seen] + world_device.apply(hand[seen, 1:4])
            if has_rotations:
                wrist = checked_quaternions(path, lines[kept][seen], hand[seen, 4:], "wrist")
                quaternions[seen, point] = (world_device * Rotation.from_quat(wrist)).as_quat()
    return Tracking(time, positions, quaternions, name=str(path))


def _layout(path: Path, names: Sequence[str]) -> Layout:
    layout = find_layout(path, lambda found: len(set(names).intersection(found)))
    if missing := [name for name in names if name not in layout.names]:
        raise KineLMError(
            f"{path}, line {layout.skip}: has no column {missing[0]}. Use the file as MPS wrote it."
        )
    return layout


def _first_world(trajectory: Path) -> float | None:
    layout = _layout(trajectory, [_WORLD])
    place = layout.index(_WORLD)
    blocks = number_blocks(layout, [place], {place: _world_numbers})
    return next((block[0, 0] for _, block in blocks if len(block)), None)


def _world_numbers(cells: pd.Series) -> pd.Series:
    return cells.map({name: zlib.crc32(name.encode()) for name in cells.dropna().unique()})
