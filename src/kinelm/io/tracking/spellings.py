"""What the usual column names mean. Names are compared without case, spaces or punctuation."""

import re
from typing import NamedTuple

_HAND = "(?:hand|wrist|controller|ctrl|grip|touch)"
_POINTS = {
    "head": "head|headset|hmd|centereye|(?:main)?camera",
    "left": f"left{_HAND}*|l{_HAND}+|{_HAND}+(?:left|l)|lh",
    "right": f"right{_HAND}*|r{_HAND}+|{_HAND}+(?:right|r)|rh",
}
_PARTS = {
    "position": "(?:position|pos|location|loc|translation|p|t)?(?P<axis>[xyz])",
    "quaternion": "(?:(?:rotation|rot|orientation|orient|ori)?(?:quaternion|quat|q)|rotation|rot|orientation"
    "|orient|ori|r|(?=w))(?P<axis>[xyzw])",
    "tracked": "(?P<axis>)(?:is)?(?:tracked|valid)",
    # Rotations whose order no name settles.
    "unordered": "(?:rotation|rot)?(?P<axis>yaw|pitch|roll|euler(?:angles?)?[xyz]"
    "|(?:quaternion|quat|q)[0-4])",
}
_PATTERNS = [
    (point, part, re.compile(f"(?:{order})(?P<unit>mm|cm|m|deg|rad)?"))
    for point, names in _POINTS.items()
    for part, spelling in _PARTS.items()
    for order in (f"(?:{names})(?:anchor|pose|transform|world)*{spelling}", f"{spelling}(?:{names})")
]
_TIME_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "[u\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]s|usecs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanoseconds?",
}
# Best first: a log often has several clocks.
_CLOCKS = (
    "time",
    "timestamp",
    "t|ts|",
    "elapsed|(?:elapsed|unix|epoch|frame|game|unity|real|system|tracking|device|sample|utc|date)"
    "time(?:stamp)?|timeelapsed|(?:real)?timesince(?:start|startup)",
    "deltatime",
)


class Meaning(NamedTuple):
    """For `head_pos_x_cm`: head, position, x, cm."""

    point: str
    part: str
    axis: str
    unit: str | None


def meaning(name: str) -> Meaning | None:
    """What a normalised column name says about a tracked point."""
    squashed = name.replace("_", "")
    for point, part, pattern in _PATTERNS if 2 < len(squashed) < 60 else ():
        if match := pattern.fullmatch(squashed):
            return Meaning(point, part, match["axis"], match["unit"])
    return None


def find_clock(names: list[str]) -> str | None:
    """The normalised name of the best time column."""
    for clock in _CLOCKS:
        pattern = re.compile(f"(?:{clock})(?:(?:in)?(?:{'|'.join(_TIME_UNITS.values())}))?")
        if found := [name for name in names if name and pattern.fullmatch(name.replace("_", ""))]:
            return min(found)
    return None


def time_unit_in(name: str) -> str | None:
    """The unit that a time column's name states. The s of "timestamps" is not one."""
    for unit, spelling in _TIME_UNITS.items():
        start = "(?:^|_|time|stamp|elapsed)" if unit != "s" else "(?:^|_|(?=sec))"
        if re.search(f"{start}(?:{spelling})$", name):
            return unit
    return None
