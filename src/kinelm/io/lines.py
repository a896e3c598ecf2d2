"""Tracker samples and posed frames in, and bodies out, as one JSON object per line."""

import json
import math
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry.skeleton import JOINTS
from kinelm.io.tracking.write import HEADER
from kinelm.records.tracking import POINTS

#: Bytes: more than a depth image of 1280 by 960 pixels takes.
LONGEST_LINE = 16 << 20
_READ = 1 << 16
_FRAME = ("camera", "points", "depth", "intrinsics")
_COLUMNS = {point: [name for name in HEADER if name.startswith(point)] for point in POINTS}
_EXAMPLE = '{"time": 0.0, "head": [x, y, z, qx, qy, qz, qw], "left": ..., "right": ...}'


class Sample(NamedTuple):
    """A line's number, its time, and seven values for each of the three points, NaN where not given."""

    line: int
    time: float
    poses: list[list[float]]


def arrivals(source: BufferedIOBase) -> Iterator[list[tuple[int, bytes]]]:
    """The numbered lines that have arrived since the last time, without waiting for more.

    Blank lines are left out. Of a line beyond `LONGEST_LINE`, little more than that is kept.
    """
    partial, number = bytearray(), 1
    while chunk := source.read1(_READ):
        first, *others = chunk.split(b"\n")
        if len(partial) <= LONGEST_LINE:
            partial += first
        if others:
            lines, partial = [bytes(partial), *others[:-1]], bytearray(others[-1])
            yield [(place, line) for place, line in enumerate(lines, number) if line.strip()]
            number += len(lines)
    if partial.strip():
        yield [(number, bytes(partial))]


def parse(number: int, line: bytes) -> Sample | dict[str, Any]:
    """A sample, or the arguments of a frame."""
    if len(line) > LONGEST_LINE:
        raise KineLMError(f"It is longer than {LONGEST_LINE >> 20} MB. Send a smaller frame.")
    try:
        fields = json.loads(line.decode("utf-8-sig"), parse_constant=_refuse, parse_int=float)
    except UnicodeDecodeError as error:
        raise KineLMError("It is not UTF-8 text.") from error
    except (json.JSONDecodeError, RecursionError) as error:
        raise KineLMError(f"It is not JSON. A sample is {_EXAMPLE}.") from error
    if isinstance(fields, dict) and ("points" in fields or "depth" in fields):
        if "head" in fields or "head_x" in fields:
            raise KineLMError("It holds both a sample and a frame. Give each a line of its own.")
        return {name: fields[name] for name in _FRAME if name in fields}
    if not (isinstance(fields, dict) and "time" in fields and ("head" in fields or "head_x" in fields)):
        raise KineLMError(f"It lacks `time` or `head`. A sample is {_EXAMPLE}.")
    if not isinstance(fields["time"], float):
        raise KineLMError("`time` must be a number.")
    return Sample(number, fields["time"], [_pose(fields, point) for point in POINTS])


def encode(kind: str, **fields: Any) -> str:
    """One line of output. Arrays are rounded to four decimals."""
    line = {"type": kind, **fields}
    return json.dumps(line, separators=(",", ":"), default=lambda array: array.round(4).tolist()) + "\n"


def encode_bodies(
    lines: list[int], time: np.ndarray, tracked: np.ndarray, joints: np.ndarray, rotations: np.ndarray
) -> str:
    """A line for each sample. Filling in a template takes a third of the time that `encode` would."""
    values, known = np.hstack([joints.reshape(len(time), -1), rotations.reshape(len(time), -1)]), []
    for line, now, flags, row in zip(lines, time.tolist(), tracked.tolist(), values.tolist(), strict=True):
        start = f'{{"type":"body","line":{line},"time":{now},"tracked":{str(flags).lower().replace(" ", "")},'
        known.append(start + (_BODY % tuple(row) if math.isfinite(sum(row)) else _NO_BODY))
    return "".join(known)


def _rows(width: int) -> str:
    return ",".join([f"[{','.join(['%.4f'] * width)}]"] * JOINTS)


_BODY, _NO_BODY = f'"joints":[{_rows(3)}],"rotations":[{_rows(4)}]}}\n', '"joints":null,"rotations":null}\n'


def _pose(fields: dict[str, Any], point: str) -> list[float]:
    values = fields[point] if point in fields else [fields.get(name) for name in _COLUMNS[point]]
    values = [None] * 3 if values is None else values
    if not (
        isinstance(values, list) and len(values) in (3, 7) and {*map(type, values)} <= {float, type(None)}
    ):
        raise KineLMError(f"`{point}` must be the numbers [x, y, z] or [x, y, z, qx, qy, qz, qw], or null.")
    return [math.nan if value is None else value for value in values] + [math.nan] * (7 - len(values))


def _refuse(constant: str) -> NoReturn:
    raise KineLMError(f"It holds {constant}. Write null for what is not measured.")
