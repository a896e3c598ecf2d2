"""The column map: a user's description of a log whose names are unusual or absent."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from kinelm.errors import KineLMError
from kinelm.io.table import open_text
from kinelm.records.tracking import POINTS

#: A column's name, or its place counted from 1.
Column = str | int
#: How many columns each part of a point takes.
WIDTHS = {"position": 3, "quaternion": 4, "euler": 3, "tracked": 1}


@dataclass
class ColumnMap:
    """What a map says. Whatever it leaves out is found by the usual names.

    Attributes:
        points: For head, left and right: the columns of `position` (x, y, z), of `quaternion` (x, y, z, w) or
            `euler` (about x, y, z), and of a `tracked` flag.
        rate: Rows per second, for a log without a time column.
        euler_order: Axes in the order applied: lower case for fixed axes, upper case for moving ones.
        euler_signs: -1 for an angle that turns the other way than the log's quaternions would.
    """

    points: dict[str, dict[str, list[Column]]] = field(default_factory=dict)
    time: Column | None = None
    rate: float | None = None
    time_unit: str | None = None
    length_unit: str | None = None
    euler_order: str | None = None
    euler_unit: str | None = None
    euler_signs: list[int] = field(default_factory=lambda: [1, 1, 1])

    @property
    def columns(self) -> list[Column]:
        listed = [column for parts in self.points.values() for group in parts.values() for column in group]
        return listed if self.time is None else [self.time, *listed]


def load_map(source: Mapping[str, Any] | str | Path | None) -> ColumnMap:
    """Check a map, given as a dictionary or as a YAML or JSON file."""
    name = source if isinstance(source, str | Path) else "columns"
    plain = _read(Path(source)) if isinstance(source, str | Path) else source or {}

    def require(condition: object, message: str) -> None:
        if not condition:
            raise KineLMError(f"{name}: {message}. See docs/tracking.md for the column map.")

    def require_keys(value: object, allowed: list[str], what: str) -> None:
        require(isinstance(value, Mapping), f"{what} must hold keys from: {', '.join(allowed)}")
        for key in value if isinstance(value, Mapping) else ():
            require(key in allowed, f"{what} has the key {key!r}, which is not one of {', '.join(allowed)}")

    settings = [setting.name for setting in fields(ColumnMap)[1:]]
    require_keys(plain, [*POINTS, *settings], "the map")
    result = ColumnMap(**{key: plain[key] for key in settings if key in plain})
    for point in (point for point in POINTS if point in plain):
        require_keys(plain[point], list(WIDTHS), point)
        parts = {k: list(v) if isinstance(v, list | tuple) else [v] for k, v in plain[point].items()}
        for part, group in parts.items():
            require(len(group) == WIDTHS[part], f"{point} {part} must list {WIDTHS[part]} columns")
        require(not {"quaternion", "euler"} <= set(parts), f"{point} has both quaternion and euler")
        result.points[point] = parts
    for column in result.columns:
        good = isinstance(column, str) or (type(column) is int and column > 0)
        require(good, f"{column!r} is neither a column's name nor its place, counted from 1")
        require(result.columns.count(column) == 1, f"column {column!r} is used twice")
    if any("euler" in parts for parts in result.points.values()):
        order = str(result.euler_order)
        good = sorted(order.lower()) == list("xyz") and re.fullmatch("[xyz]+|[XYZ]+", order) is not None
        require(good, "Euler angles need euler_order, such as zxy (fixed axes) or YXZ (moving axes)")
        require(result.euler_unit in ("deg", "rad"), "Euler angles need euler_unit: deg or rad")
        signs = result.euler_signs
        good = isinstance(signs, list | tuple) and len(signs) == 3 and all(sign in (1, -1) for sign in signs)
        require(good, "euler_signs must list 1 or -1 for each of x, y and z")
    return result


def _read(path: Path) -> Any:
    import yaml

    with open_text(path) as file:
        try:
            # JSON may be indented with tabs, which YAML forbids.
            return yaml.safe_load(file.read().expandtabs())
        except yaml.YAMLError as error:
            raise KineLMError(f"{path}: is not YAML or JSON: {' '.join(str(error).split())[:200]}") from error
