"""Tracking CSV, in the native convention."""

from pathlib import Path

import numpy as np
import pandas as pd

from kinelm.files import staged
from kinelm.records.tracking import POINTS, Tracking

HEADER = (
    "time",
    *(f"{point}_{part}" for point in POINTS for part in ("x", "y", "z", "qx", "qy", "qz", "qw")),
)


def write_tracking(tracking: Tracking, path: str | Path) -> None:
    """Write joints in the library's frame, to six decimals, with empty cells where nothing is tracked."""
    poses = np.concatenate([tracking.positions, tracking.rotations], -1).reshape(len(tracking.time), -1)
    table = pd.DataFrame(np.column_stack([tracking.time, poses]), columns=HEADER)
    with staged(Path(path)) as scratch:
        table.to_csv(scratch, index=False, float_format="%.6f", lineterminator="\n")
