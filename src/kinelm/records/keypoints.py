"""Orders of keypoints, by name. Names say which keypoints of two layouts are the same."""

from collections.abc import Sequence

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton


def _sided(sides: str, parts: str) -> list[str]:
    return [f"{side}_{part}" for side in sides.split() for part in parts.split()]


def _paired(parts: str) -> list[str]:
    return [name for part in parts.split() for name in _sided("left right", part)]


_KINELM = (
    *("pelvis", "l5", "l3", "t12", "t8", "neck", "head"),
    *_sided("right left", "collar shoulder elbow wrist"),
    *_sided("right left", "hip knee ankle toe"),
)
_SMPL = (
    *("pelvis", *_paired("hip"), "spine1", *_paired("knee"), "spine2", *_paired("ankle"), "spine3"),
    *(*_paired("toe"), "neck", *_paired("collar"), "head", *_paired("shoulder elbow wrist hand")),
)
LAYOUTS: dict[str, tuple[str, ...]] = {
    "body13": tuple(_KINELM[joint] for joint in skeleton.COMMON),
    "kinelm": _KINELM,
    "smpl22": _SMPL[:22],
    "smpl24": _SMPL,
    "coco17": ("nose", *_paired("eye ear shoulder elbow wrist hip knee ankle")),
    "h36m17": (
        *("pelvis", *_sided("right left", "hip knee ankle"), "spine", "thorax", "nose", "head"),
        *_sided("left right", "shoulder elbow wrist"),
    ),
}
_STAND_INS = {"head": "nose"}


def keypoint_names(layout: str | Sequence[str]) -> tuple[str, ...]:
    """The keypoints of a layout that is given by its name, or as a list of names."""
    if not isinstance(layout, str):
        if not 0 < len(set(layout)) == len(layout):
            raise KineLMError("A layout's keypoints each need a name of their own.")
        return tuple(layout)
    if layout.lower() not in LAYOUTS:
        raise KineLMError(f"The layout {layout!r} is not known. Use one of {', '.join(LAYOUTS)}.")
    return LAYOUTS[layout.lower()]


def find(wanted: Sequence[str], layout: Sequence[str]) -> list[int | None]:
    """The place of each wanted keypoint in a layout, or None. The nose stands in for the head."""
    places = {name: place for place, name in enumerate(layout)}
    return [places.get(name, places.get(_STAND_INS.get(name, name))) for name in wanted]
