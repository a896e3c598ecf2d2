"""Files of paths: ETH/UCY, TUM odometry, and tables with named columns."""

import re
from pathlib import Path

import numpy as np

from kinelm.errors import KineLMError
from kinelm.io.numbers import read_numbers
from kinelm.io.poses import MOST_ROWS, checked_quaternions
from kinelm.io.table import SEPARATORS, Layout, find_layout, preview, split
from kinelm.io.tracking.spellings import find_clock, time_unit_in
from kinelm.io.tracking.units import PER_METRE, PER_SECOND, check_unit
from kinelm.records.paths import GROUND, Paths

#: ETH/UCY counts ten frames to a step of 0.4 s.
FRAME_RATE = 25.0
#: Columns of the files without a header, by their number.
_BARE = {4: ["frame", "id", "x", "y"], 8: ["time", "x", "y", "z", "qx", "qy", "qz", "qw"]}
_AXIS = re.compile(r"(?:.*position|pos|location|translation|head|t|p)?([xyz])(m|cm|mm)?")
_WALKER = re.compile(
    r"(?:(?:ped|pedestrian|person|agent|track|walker)?id|ped|pedestrian|person|agent|walker)"
)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(?:[\d.,]*\d[.]?(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
#: Seconds. Rows that seem this far apart may as well be timed in milliseconds.
_SLOWEST_STEP = 2.0


def read_paths(
    path: str | Path, up: str | None = None, time_unit: str | None = None, rate: float | None = None
) -> Paths:
    """Everyone's path in a file.

    Without a header, four columns are ETH/UCY's `frame id x y`, and eight are TUM's `time x y z qx qy qz qw`.
    A header names `time` or `frame`, `x` and `y`, and optionally `z` and a numeric `id`.

    Args:
        up: The upward axis: "z" (default), "y", or "-y" as in a camera's axes.
        time_unit: "s", "ms", "us" or "ns", where the column's name does not say.
        rate: Frames per second, for a file that counts frames. Without a header, the default is 25.
    """
    path = Path(path)
    check_unit("time-unit", time_unit, PER_SECOND)
    if up not in (None, *GROUND) or not (rate is None or 0 < rate < np.inf):
        raise KineLMError(f"--up must be one of {', '.join(GROUND)}, and --rate above zero.")
    layout = find_layout(path, lambda names: len(_roles(names)))
    if bare := not {"x", "y"} <= _roles(layout.names).keys():
        layout = _bare_layout(path)
    roles = _roles(layout.names)
    if "time" not in roles:
        raise KineLMError(f"{path}, line {layout.skip}: needs a column `time` or `frame` beside x and y.")
    turned = ["qx", "qy", "qz", "qw"] * (bare and "z" in roles)
    lines, values = read_numbers(layout, [layout.index(n) for n in (*roles.values(), *turned)], MOST_ROWS)
    columns = dict(zip(roles, values.T, strict=False))
    for role, column in columns.items():
        if (empty := np.isnan(column)).any():
            raise KineLMError(
                f"{path}, line {lines[empty][0]}: {roles[role]} is not a finite number. Correct or delete the line."
            )
        if match := _AXIS.fullmatch(roles[role].replace("_", "")):
            column /= PER_METRE[match[2] or "m"]
    if turned:
        checked_quaternions(path, lines, values[:, -4:], "pose's")
    elif bare and (broken := (values[:, :2] % 1).any(1)).any():
        raise KineLMError(
            f"{path}, line {lines[broken][0]}: four columns are read as `frame id x y`, but frame and id are "
            "not whole numbers. Add a header, such as time,x,y,z."
        )
    ids, walker = np.unique(columns.get("id", np.ones(len(lines))), return_inverse=True)
    rows = _in_order(path, lines, columns["time"], walker)
    clock = columns["time"][rows]
    per_second = _per_second(path, roles["time"], clock, time_unit, rate, FRAME_RATE if bare else None)
    points = _on_the_ground(path, columns, up)[rows]
    return Paths(
        clock / per_second, points, walker[rows], tuple(f"{n:.15g}" for n in ids), str(path), up or "z"
    )


def _roles(names: list[str]) -> dict[str, str]:
    """The columns that hold "time", "id", "x", "y" and "z", of those that are there."""
    found = {}
    if clock := find_clock(names) or next((n for n in names if re.fullmatch("frame(_?id)?", n)), None):
        found["time"] = clock
    for name in names:
        squashed = name.replace("_", "")[:80]
        if match := _AXIS.fullmatch(squashed):
            found.setdefault(match[1], name)
        elif _WALKER.fullmatch(squashed):
            found.setdefault("id", name)
    return found


def _bare_layout(path: Path) -> Layout:
    """Data starts at the first line that is mostly numbers, so that a damaged one is not taken for a title."""
    above = ""
    for number, line in enumerate(preview(path)):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        for separator in SEPARATORS:
            cells, names = (split(text.rstrip(f"{separator} \r"), separator) for text in (line, above))
            if len(cells) in _BARE and 2 * sum(bool(_NUMBER.fullmatch(c.strip())) for c in cells) >= len(
                cells
            ):
                if len(names) == len(cells):
                    raise KineLMError(f"{path}: the header {above.strip()[:80]!r} needs the columns x and y.")
                return Layout(path, separator, _BARE[len(cells)], number)
        above = line
    raise KineLMError(
        f"{path}: has no header with time, x and y, and is neither ETH/UCY (frame id x y) nor TUM "
        "(time x y z qx qy qz qw). Add such a header."
    )


def _in_order(path: Path, lines: np.ndarray, time: np.ndarray, walker: np.ndarray) -> np.ndarray:
    """Rows by walker. Of a walker's rows with one time the first is kept, as long as that is the exception."""
    rows = np.argsort(walker, kind="stable")
    steps = np.where(np.diff(walker[rows]) == 0, np.diff(time[rows]), np.inf)
    if (bad := steps < 0).any() or 2 * (bad := steps == 0).sum() >= max(len(steps), 1):
        raise KineLMError(
            f"{path}, line {lines[rows[1:][bad][0]]}: time does not advance. Sort the rows by time, and tell "
            "several walkers apart by a column `id`."
        )
    return rows[np.r_[True, steps > 0]]


def _per_second(
    path: Path, name: str, clock: np.ndarray, unit: str | None, rate: float | None, usual_rate: float | None
) -> float:
    if name.startswith("frame") and "time" not in name:
        if unit or not (rate := rate or usual_rate):
            raise KineLMError(f"{path}: counts frames. Give the frames per second with --rate.")
        return rate
    if rate:
        raise KineLMError(f"{path}: has times, so --rate does not apply.")
    steps = np.diff(clock)
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0
    if not (unit := unit or time_unit_in(name)) and step > _SLOWEST_STEP:
        raise KineLMError(
            f"{path}: time advances by {step:g} a row, which does not settle its unit. Give --time-unit "
            f"({', '.join(PER_SECOND)})."
        )
    return PER_SECOND[unit or "s"]


def _on_the_ground(path: Path, columns: dict[str, np.ndarray], up: str | None) -> np.ndarray:
    axes, signs = GROUND[up or "z"]
    if axes[1] not in columns:
        raise KineLMError(f"{path}: has no column z, so --up {up} does not apply.")
    if up is None and "z" in columns and np.ptp(columns["z"]) > max(1, 2 * np.ptp(columns["y"])):
        raise KineLMError(
            f"{path}: z spans {np.ptp(columns['z']):.1f} m, more than y does. Say which axis points up: "
            "--up z, --up y, or --up=-y for a camera's axes."
        )
    return np.stack([columns[axis] for axis in axes], 1) * signs
