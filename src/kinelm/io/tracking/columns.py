"""Which column of a log holds what."""

import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from kinelm.errors import KineLMError
from kinelm.io.table import SEPARATORS, Layout, find_layout, normalise, preview, split
from kinelm.io.tracking.column_map import Column, ColumnMap
from kinelm.io.tracking.spellings import find_clock, meaning
from kinelm.records.tracking import POINTS

WHAT_WE_READ = (
    "Tracking is read from a CSV with the columns time, head_x, head_y, head_z, head_qx ... head_qw and the "
    "same for left_ and right_; from a headset log (--convention openxr, unity or unreal, with --columns "
    "MAP.yaml if its names are unusual or absent); or from an Aria MPS folder. `kinelm run` also takes BVH."
)
_AXES = {"position": "xyz", "quaternion": "xyzw", "tracked": [""]}
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[.,]?(?:e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """Places in a row, counted from 0. `parts` is keyed by point and part, such as ("head", "position")."""

    layout: Layout
    time: int | None
    parts: dict[tuple[str, str], list[int]]


def find_columns(path: Path, given: ColumnMap) -> Columns:
    """Find the header, and then each column from the map or else by its name."""
    layout = _layout(path, given)
    parts = {
        (point, part): [_place(layout, column) for column in group]
        for point, listed in given.points.items()
        for part, group in listed.items()
    }
    for point in POINTS:
        if point not in given.points:
            parts |= _by_name(layout, point)
    if ("head", "position") not in parts:
        if not parts:
            raise KineLMError(f"{path}: no line near its start names head or wrist columns. {WHAT_WE_READ}")
        raise KineLMError(
            f"{path}, line {layout.skip}: has no head position, which is required. Name its columns head_x, "
            "head_y and head_z, or list them with --columns MAP.yaml."
        )
    clock = given.time or (None if given.rate else find_clock(layout.names))
    if clock is None and not given.rate:
        raise KineLMError(
            f"{path}, line {max(layout.skip, 1)}: has no time column. Name one `time`, or give the rows per "
            "second with --rate."
        )
    if not given.points:
        _warn_of_unread(layout, parts)
    return Columns(layout, None if clock is None else _place(layout, clock), parts)


def _layout(path: Path, given: ColumnMap) -> Layout:
    named = {normalise(column) for column in given.columns if isinstance(column, str)}

    def score(names: list[str]) -> int:
        return sum(name in named or meaning(name) is not None for name in names)

    layout = find_layout(path, score)
    if score(layout.names) or named or not given.columns:
        return layout
    width = max(map(int, given.columns))
    for number, line in enumerate(preview(path)):
        for separator in (*SEPARATORS[1:], ","):
            cells = [cell.strip() for cell in split(line, separator)]
            numbers = [bool(_NUMBER.fullmatch(cell)) for cell in cells if cell]
            if len(cells) >= width and sum(numbers) >= max(3, len(numbers) / 2) and _is_data(cells, given):
                return replace(layout, separator=separator, names=[""] * len(cells), skip=number)
    raise KineLMError(
        f"{path}: no line near its start has numbers in the {width} columns that the map lists."
    )


def _is_data(cells: list[str], given: ColumnMap) -> bool:
    places = [int(column) - 1 for parts in given.points.values() for column in parts.get("position", [])]
    return all(not cells[n] or cells[n].lower() == "nan" or _NUMBER.fullmatch(cells[n]) for n in places)


def _place(layout: Layout, column: Column) -> int:
    if isinstance(column, int) and column <= len(layout.names):
        return column - 1
    if isinstance(column, str) and normalise(column) in layout.names:
        return layout.index(normalise(column))
    raise KineLMError(f"{layout.path}, line {layout.skip}: has no column {column!r}, which the map lists.")


def _by_name(layout: Layout, point: str) -> dict[tuple[str, str], list[int]]:
    where, found = f"{layout.path}, line {layout.skip}", dict[str, dict[str, int]]()
    for place, name in enumerate(layout.names):
        if (said := meaning(name)) and said.point == point:
            first = found.setdefault(said.part, {}).setdefault(said.axis, place)
            if first != place and said.part != "unordered":
                raise KineLMError(
                    f"{where}: both {layout.names[first]} and {name} could be the {point} {said.part}. "
                    "Remove one, or choose with --columns MAP.yaml."
                )
    unordered = found.pop("unordered", None)
    if set(found.get("quaternion", "")) == set("xyz"):
        unordered = found.pop("quaternion")
    if unordered and "quaternion" not in found:
        names = ", ".join(layout.names[place] for place in unordered.values())
        raise KineLMError(
            f"{where}: {names} do not settle the {point} rotation. A quaternion needs columns for x, y, z "
            "and w; for Euler angles or numbered components, state their order with --columns MAP.yaml."
        )
    for part, places in found.items():
        if missing := [axis for axis in _AXES[part] if axis not in places]:
            raise KineLMError(
                f"{where}: the {point} {part} has {layout.names[min(places.values())]} but no column for "
                f"{missing[0]}. Add it, or list the columns with --columns MAP.yaml."
            )
    return {(point, part): [places[axis] for axis in _AXES[part]] for part, places in found.items()}


def _warn_of_unread(layout: Layout, parts: dict[tuple[str, str], list[int]]) -> None:
    absent = [f"{p} {part}" for p in POINTS for part in ("position", "quaternion") if (p, part) not in parts]
    unread = [name for name in layout.names if name.endswith("x") and name != "index" and not meaning(name)]
    if absent and unread:
        warnings.warn(
            f"{layout.path}: found no {', '.join(absent)}, and did not read {', '.join(unread[:4])}. "
            "If those hold them, list them with --columns MAP.yaml.",
            stacklevel=2,
        )
