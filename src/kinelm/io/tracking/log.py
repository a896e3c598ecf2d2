"""The rows of a log as checked device poses: seconds and metres, still in the log's axes."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import Convention
from kinelm.io.numbers import Converter, read_numbers, to_numbers
from kinelm.io.poses import MOST_ROWS, Poses, advancing, check_duration, checked_quaternions
from kinelm.io.table import preview, split
from kinelm.io.tracking import units
from kinelm.io.tracking.column_map import ColumnMap
from kinelm.io.tracking.columns import Columns
from kinelm.io.tracking.spellings import meaning, time_unit_in
from kinelm.records.tracking import POINTS

#: Metres from the origin: beyond any map's coordinates.
_FARTHEST = 1e8


def read_log(columns: Columns, given: ColumnMap, convention: Convention) -> Poses:
    """Read (T,) times, (T, 3, 3) positions and (T, 3, 4) quaternions."""
    layout, path = columns.layout, columns.layout.path
    places = [place for group in columns.parts.values() for place in group]
    converters: dict[int, Converter] = {
        group[0]: _flags for (_, part), group in columns.parts.items() if part == "tracked"
    }
    if columns.time is not None:
        places.append(columns.time)
        if _has_dates(columns, columns.time):
            converters[columns.time] = _dates
    lines, values = read_numbers(layout, places, MOST_ROWS, converters)
    if columns.time is None:
        kept, time = np.arange(len(lines)), (lines - lines[0]) / (given.rate or 1)
    else:
        kept = advancing(path, lines, values[:, -1])
        time = values[kept, -1]
        unit = (
            "s" if columns.time in converters else given.time_unit or time_unit_in(layout.names[columns.time])
        )
        time /= units.PER_SECOND[unit or units.infer_time_unit(path, time)]
    lines = lines[kept]
    check_duration(path, lines, time)

    positions, quaternions = np.full((len(time), 3, 3), np.nan), np.full((len(time), 3, 4), np.nan)
    lost = np.zeros((len(time), 3), bool)
    for (name, part), group in columns.parts.items():
        point, cells = POINTS.index(name), values[:, [places.index(place) for place in group]][kept]
        whole = np.isfinite(cells).all(1)
        if part == "position":
            # Runtimes report a lost device at the origin.
            whole &= cells.any(1) if point or cells.any() else True
            positions[whole, point] = cells[whole]
        elif part == "quaternion":
            quaternions[:, point] = checked_quaternions(path, lines, cells, name)
        elif part == "euler" and whole.any():
            order = str(given.euler_order)
            angles = (cells[whole] * given.euler_signs)[:, ["xyz".index(axis) for axis in order.lower()]]
            quaternions[whole, point] = Rotation.from_euler(
                order, angles, given.euler_unit == "deg"
            ).as_quat()
        elif part == "tracked":
            lost[:, point] = cells[:, 0] <= 0
    positions[lost], quaternions[lost] = np.nan, np.nan
    if np.isnan(positions[:, 0]).all():
        raise KineLMError(
            f"{path}, lines {lines[0]} to {lines[-1]}: no row has a head position, which is required."
        )
    if (far := (np.abs(positions) > _FARTHEST * 1000).any((1, 2))).any():
        raise KineLMError(
            f"{path}, line {lines[far][0]}: a position is far beyond the Earth. Leave it empty."
        )
    unit = (
        given.length_unit
        or _named_unit(columns)
        or units.infer_length_unit(path, time, positions, convention)
    )
    positions /= units.PER_METRE[unit]
    if not 0.05 <= (reach := units.usual_reach(positions) or 0.5) <= 1.5:
        raise KineLMError(
            f"{path}: read in {unit}, the hands are usually {reach:.3g} m from the head. Give the right "
            "--length-unit, and check that all points are in one world."
        )
    return Poses(time, positions, quaternions)


def _named_unit(columns: Columns) -> str | None:
    names = [
        columns.layout.names[group[0]] for (_, part), group in columns.parts.items() if part == "position"
    ]
    stated = {said.unit for name in names if (said := meaning(name)) and said.unit in units.PER_METRE}
    if len(stated) > 1:
        raise KineLMError(f"{columns.layout.path}: {', '.join(names)} differ in unit. Convert them to one.")
    return next(iter(stated), None)


def _has_dates(columns: Columns, place: int) -> bool:
    layout = columns.layout
    rows = (split(line, layout.separator) for line in preview(layout.path)[layout.skip :])
    return ":" in next((row[place] for row in rows if len(row) > place and row[place].strip()), "")


def _dates(cells: pd.Series) -> pd.Series:
    """Seconds from ISO 8601 dates, as Unix time, or from times of day."""
    cells = cells.str.replace(",", ".").str.replace(r"^(?=\d\d:)", "1970-01-01T", regex=True)
    dates = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _flags(cells: pd.Series) -> pd.Series:
    return to_numbers(cells.str.lower().replace({"true": "1", "false": "0", "yes": "1", "no": "0"}))
