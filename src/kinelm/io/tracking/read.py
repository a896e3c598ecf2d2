"""From a file to a Tracking."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import get_convention
from kinelm.io import aria
from kinelm.io.tracking import units
from kinelm.io.tracking.column_map import ColumnMap, load_map
from kinelm.io.tracking.columns import WHAT_WE_READ, find_columns
from kinelm.io.tracking.fit import check_fit
from kinelm.io.tracking.floor import find_frame
from kinelm.io.tracking.log import read_log
from kinelm.records.tracking import Tracking

_OTHER_FORMATS = {
    "a room scan, which goes to --scene": ".ply .obj .glb .gltf .stl .pcd",
    "a video, which goes to --video": ".mp4 .mov .mkv .avi .webm",
    "a BVH file, which kinelm.read_bvh reads": ".bvh",
    "motion capture in a format that is not read: export it as BVH": ".asf .amc .fbx .c3d .mvnx",
    "a spreadsheet: save it as CSV UTF-8": ".xlsx .xls .ods",
    "not a table of text": ".json .jsonl .npy .npz .vrs .zip .parquet .pkl .png .jpg",
}


def read_tracking(
    path: str | Path,
    convention: str = "native",
    *,
    floor: float | None = None,
    columns: Mapping[str, Any] | str | Path | None = None,
    hands: str | None = None,
    time_unit: str | None = None,
    length_unit: str | None = None,
    rate: float | None = None,
    check: bool = True,
) -> Tracking:
    """Read head and wrist tracking from a CSV file, a headset log or Aria's MPS output.

    Args:
        convention: The log's axes and devices: native, openxr, unity, unreal or aria. MPS output needs none.
        floor: Height of the floor in metres along the log's up axis. By default it is zero if that is
            plausible, and otherwise estimated from the height of the head.
        columns: A column map, or its YAML or JSON file, for unusual names, no names or Euler angles.
        hands: What the hand poses are: joint, grip, steamvr, aim, wrist or aria. None is the usual one.
        time_unit: s, ms, us, ns or ticks, if neither the name nor the step between rows settles it.
        length_unit: m, cm, mm, in or ft, if neither the names nor the size of the body settle it.
        rate: Rows per second, in place of a time column.
        check: Refuse data that contradicts the convention.
    """
    path, rules = Path(path), get_convention(convention, hands)
    given = _settings(load_map(columns), time_unit=time_unit, length_unit=length_unit, rate=rate)
    if floor is not None and not math.isfinite(floor):
        raise KineLMError(f"--floor is {floor}, and must be a height in metres.")
    for kind, suffixes in _OTHER_FORMATS.items():
        if path.suffix.lower() in suffixes.split() and path.is_file():
            raise KineLMError(f"{path}: is {kind}. {WHAT_WE_READ}")
    if columns is None and (trajectory := aria.find_trajectory(path)):
        if rules.name not in ("native", "aria"):
            raise KineLMError(f"{path}: is Aria's output, not {rules.name}. It fits --convention aria.")
        rules, poses = get_convention("aria"), aria.read_devices(trajectory)
    elif path.is_dir():
        raise KineLMError(f"{path}: is a folder without {aria.TRAJECTORY}. {WHAT_WE_READ}")
    else:
        poses = read_log(find_columns(path, given), given, rules)
        if check:
            check_fit(path, poses, rules)
    joints, rotations = rules.to_joints(poses.positions, poses.quaternions)
    frame = find_frame(path, joints, rotations, rules, floor)
    joints[..., 2] -= frame.floor
    return Tracking(poses.time, joints, rotations, frame, str(path))


def _settings(given: ColumnMap, **options: Any) -> ColumnMap:
    """The map, overridden by the options that are set."""
    given = replace(given, **{name: value for name, value in options.items() if value is not None})
    units.check_unit("time-unit", given.time_unit, units.PER_SECOND)
    units.check_unit("length-unit", given.length_unit, units.PER_METRE)
    if given.rate is None:
        return given
    if not (isinstance(given.rate, int | float) and 0 < given.rate < 1e6):
        raise KineLMError(f"--rate is {given.rate!r}, and must be a positive number of rows per second.")
    return replace(given, time=None)
