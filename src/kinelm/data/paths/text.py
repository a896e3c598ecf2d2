"""Coordinates as text, for the baseline: `x,y;` to two decimals."""

import re

import numpy as np

_PAIR = re.compile(r"\s*(-?\d{1,4}\.\d\d),(-?\d{1,4}\.\d\d);", re.ASCII)


def write_points(points: list[list[float]]) -> str:
    return "".join(f"{x:z.2f},{y:z.2f};" for x, y in points)


def read_points(text: str, steps: int, last_step: np.ndarray) -> tuple[np.ndarray, bool]:
    """(steps, 2) points, and whether the text was exactly that many pairs.

    Reading stops at the first flaw, and the path then goes on at constant velocity. It starts at the origin,
    which the (2,) `last_step` led to.
    """
    points, position = [-last_step, np.zeros(2)], 0
    while len(points) < steps + 2 and (pair := _PAIR.match(text, position)):
        points.append(np.array(pair.groups(), float))
        position = pair.end()
    followed = len(points) == steps + 2 and not text[position:].strip()
    while len(points) < steps + 2:
        points.append(2 * points[-1] - points[-2])
    return np.array(points[2:]), followed
