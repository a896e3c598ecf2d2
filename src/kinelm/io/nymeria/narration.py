"""narration/*.csv: sentences with times on the head device's clock."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from kinelm.errors import KineLMError
from kinelm.io.numbers import to_numbers
from kinelm.io.table import read_table
from kinelm.records import Caption

#: The file and the column of each kind of narration.
KINDS = {
    "posture": ("motion_narration.csv", "describe_my_body_posture"),
    "arms": ("motion_narration.csv", "describe_my_hands_arms_motion"),
    "legs": ("motion_narration.csv", "describe_my_legs_feet_motion"),
    "attention": ("motion_narration.csv", "describe_my_focus_attention"),
    "atomic": ("atomic_action.csv", "describe_my_atomic_actions"),
    "activity": ("activity_summarization.csv", "describe_my_activity"),
}


def narration_files(sequence: Path, kinds: Iterable[str]) -> dict[str, Path]:
    """The files of those kinds that a sequence has."""
    paths = {kind: sequence / "narration" / KINDS[kind][0] for kind in kinds}
    return {kind: path for kind, path in paths.items() if path.is_file()}


def read_narration(path: Path, kind: str) -> list[Caption]:
    """The rows that have text and a duration, in order of time."""
    column = KINDS[kind][1]
    table = read_table(path, required=("start_time", "end_time", column))
    table = table[table[column] != ""]
    starts, ends = to_numbers(table["start_time"]), to_numbers(table["end_time"])
    if (bad := ~np.isfinite(starts + ends)).any():
        raise KineLMError(f"{path}, line {bad.idxmax()}: start_time and end_time must be seconds.")
    rows = sorted(set(zip(starts, ends, table[column], strict=True)))
    return [
        Caption(float(start), float(end), " ".join(text.split())) for start, end, text in rows if end > start
    ]
