"""Units, up axis and floor of a file that holds a whole body but states none of them."""

import warnings

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.geometry.directions import length, unit

#: For each up axis, the rotation that takes a file's coordinates to the library's.
UP_AXES = {
    name: np.roll(np.eye(3), 2 - axis, 0) * np.array([[1], [sign], [sign]])
    for axis, letter in enumerate("xyz")
    for name, sign in ((letter, 1), (f"-{letter}", -1))
}
#: Metres per unit. "cmu" is the 1/0.45 inch of the CMU database and of the BVH files made from it.
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "cmu": 0.0254 / 0.45, "dm": 0.1, "ft": 0.3048}
#: Metres from hip to ankle that settle a unit.
_SHORTEST_LEG, _LONGEST_LEG = 0.5, 1.1
#: Metres. A body whose lowest joint is between these heights stands on a floor at zero.
_NEAR_ZERO = (-0.15, 0.15)
_TOE_HEIGHT, _ANKLE_HEIGHT = 0.025, 0.07

Points = dict[int, np.ndarray]


def find_scale(points: Points, name: str, units: str | float | None) -> float:
    """Metres per unit, for (T, 3) positions by joint of `skeleton`."""
    leg = sum(float(np.median(length(points[j + 1] - points[j]))) for j in (15, 16, 19, 20)) / 2
    if not leg > 0:
        raise KineLMError(f"{name}: the legs have no length. Check which joints are which.")
    if units is not None:
        try:
            scale = UNITS.get(str(units).lower()) or float(units)
        except ValueError:
            raise KineLMError(
                f"--units is metres per unit or one of {', '.join(UNITS)}, not {units!r}."
            ) from None
        if not 0.2 < leg * scale < 2:
            raise KineLMError(
                f"{name}: with --units {units} a leg is {leg * scale:.3g} m long. Check the unit."
            )
        return scale
    if fitting := [scale for scale in UNITS.values() if _SHORTEST_LEG <= leg * scale <= _LONGEST_LEG]:
        return fitting[0]
    warnings.warn(
        f"{name}: a leg of {leg:.3g} units fits no usual unit, so the body is scaled to an average adult. "
        "Give metres per unit with --units.",
        stacklevel=2,
    )
    return float(-skeleton.OFFSETS[16:18, 2].sum() / leg)


def find_axes(points: Points, name: str, up: str | None, rest_up: np.ndarray | None = None) -> np.ndarray:
    """The rotation into the library's axes, for positions in metres and the up of a rest pose, if any."""
    if up is not None:
        if (chosen := up.lower().removeprefix("+")) not in UP_AXES:
            raise KineLMError(f"--up is one of {', '.join(UP_AXES)}, not {up!r}.")
        return UP_AXES[chosen]
    body = unit(points[skeleton.HEAD] - (points[17] + points[21]) / 2)
    scores = {}
    for letter, axes in UP_AXES.items():
        heights = np.array([point @ axes[2] for point in points.values()])
        grounded = np.exp(-(((heights.min(0) - 0.03) / 0.08) ** 2))
        lying = (heights.min(0) > -0.03) & (heights.max(0) < 0.7)
        evidence = (body @ axes[2] + grounded * (0.6 + 0.5 * lying)).mean()
        rested = rest_up is not None and rest_up @ axes[2] > 0.9
        scores[letter] = evidence + 0.4 * rested + {"y": 0.6, "z": 0.3}.get(letter, 0)
    best, second = sorted(scores, key=lambda letter: -scores[letter])[:2]
    if scores[best] - scores[second] < 0.3:
        warnings.warn(
            f"{name}: up may be {best} or {second}; {best} is taken. Settle it with --up.", stacklevel=2
        )
    return UP_AXES[best]


def find_floor(points: Points, floor: float | None) -> float:
    """The floor's height, for metres with Z up: zero if that is plausible, else under the feet."""
    if floor is not None:
        if not np.isfinite(floor):
            raise KineLMError(f"--floor is a height in metres, not {floor}.")
        return floor
    heights = [point[:, 2] - (_ANKLE_HEIGHT if j in (17, 21) else _TOE_HEIGHT) for j, point in points.items()]
    lowest = float(np.quantile(np.min(heights, 0), 0.1))
    return 0.0 if _NEAR_ZERO[0] <= lowest <= _NEAR_ZERO[1] else lowest
