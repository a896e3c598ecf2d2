"""A group of people from keypoint arrays and BVH files."""

import io
import unicodedata
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.io import placement
from kinelm.io.bvh.joint_map import JointMap
from kinelm.io.bvh.parsing import MAX_BYTES, parse_bvh
from kinelm.io.bvh.reading import interpret
from kinelm.io.joints import check_anatomy, clock_of
from kinelm.records import Frame
from kinelm.records.group import MAX_KEYPOINTS, Group, join
from kinelm.records.keypoints import LAYOUTS, find, keypoint_names

SUFFIXES = (".bvh", ".npy", ".npz")
MAX_PEOPLE = 200
#: Whole bodies that are enough to find units, up axis and floor.
_SAMPLE = 5000


@dataclass(frozen=True)
class Reading:
    """What a file may not say.

    Attributes:
        fps: Frames per second, for arrays without `time` or `fps`.
        layout: One of `LAYOUTS`, for arrays without `layout`. The default is the only one with that many keypoints.
        units: Metres per unit of 3D data, or a name such as "cm". Found if left out, like `up` and `floor`.
        up: The up axis, such as "y".
        floor: Height of the floor in metres.
        joint_map: For BVH files, joint names by role.
    """

    fps: float | None = None
    layout: str | None = None
    units: str | float | None = None
    up: str | None = None
    floor: float | None = None
    joint_map: JointMap | None = None


def read_group(
    paths: str | Path | Sequence[str | Path],
    reading: Reading | None = None,
    names: Sequence[str] | None = None,
) -> Group:
    """The people in one or more files that share a world and a clock. `names` renames them, in order."""
    files = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    if not 0 < len(files) <= MAX_PEOPLE:
        raise KineLMError(f"A group takes 1 to {MAX_PEOPLE} files, not {len(files)}.")
    parts = [parse_group(_content(path), path, reading or Reading(), len(files) == 1) for path in files]
    if names is not None:
        if len(names) != (count := sum(len(part.names) for part in parts)):
            raise KineLMError(f"--names has {len(names)} names for {count} people. Give one for each.")
        given = iter(names)
        parts = [replace(part, names=tuple(next(given) for _ in part.names)) for part in parts]
    return join(parts, files[0].name + f" and {len(files) - 1} more")


def parse_group(content: bytes, path: PurePath, reading: Reading, alone: bool = True) -> Group:
    """The people in the bytes of a file. One person is called after the file, and several P1, P2 and so on.

    Args:
        alone: False if the group has other files too. Several people are then `<file>-1`, `<file>-2` and so on.
    """
    # macOS stores the accents of file names apart from their letters, unlike what people type.
    name, stem = str(path), unicodedata.normalize("NFC", path.stem)
    if path.suffix.lower() == ".bvh":
        options = {key: getattr(reading, key) for key in ("joint_map", "units", "up", "floor")}
        motion = interpret(parse_bvh(content, name), **options).motion
        return Group(motion.time, motion.joints[None], LAYOUTS["kinelm"], (stem,), source=name)
    if path.suffix.lower() not in SUFFIXES:
        raise KineLMError(f"{name}: people come in {', '.join(SUFFIXES)} files. Give a video with --video.")
    arrays = _arrays(content, name)
    points = _checked(arrays["keypoints"], name)
    layout = _layout(_texts(arrays, "layout", name), reading.layout, points.shape[2], name)
    fps = arrays.get("fps", np.array(reading.fps or 0))
    if fps.size != 1 or fps.dtype.kind not in "fiu":
        raise KineLMError(f"{name}: `fps` must be one number.")
    time = clock_of(points.shape[1], fps.item() or None, arrays.get("time"), name)
    numbered = [f"{'P' if alone else f'{stem}-'}{index + 1}" for index in range(len(points))]
    names = _texts(arrays, "names", name) or ([stem] if len(points) == 1 else numbered)
    points = _placed(points, layout, reading, name) if points.shape[-1] == 3 else points
    return Group(time, points, layout, tuple(names), source=name)


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise KineLMError(f"{path}: files of up to {MAX_BYTES >> 30} GB are read. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise KineLMError(f"{path}: cannot be read ({error.strerror}).") from error


def _arrays(content: bytes, name: str) -> dict[str, np.ndarray]:
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"keypoints": loaded}
        if sum(info.file_size for info in loaded.zip.infolist()) > MAX_BYTES:
            raise ValueError(f"more than {MAX_BYTES >> 30} GB unpacked")
        arrays = {key.lower(): np.asarray(loaded[key]) for key in loaded}
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).split(".")[0][:100]
        raise KineLMError(f"{name}: is not a file of plain NumPy arrays ({reason}).") from error
    keys = [key for key in ("keypoints", "joints") if key in arrays][:1]
    if len(keys := keys or [key for key, array in arrays.items() if array.ndim > 2]) != 1:
        raise KineLMError(f"{name}: has arrays {', '.join(arrays)[:200]}. Name the positions `keypoints`.")
    return arrays | {"keypoints": arrays[keys[0]]}


def _texts(arrays: dict[str, np.ndarray], key: str, name: str) -> list[str]:
    if key in arrays and arrays[key].dtype.kind not in "Uiu":
        raise KineLMError(f"{name}: `{key}` must be an array of strings, not of {arrays[key].dtype}.")
    return [str(text).strip() for text in arrays[key].ravel()] if key in arrays else []


def _checked(points: np.ndarray, name: str) -> np.ndarray:
    if points.ndim not in (3, 4) or points.shape[-1] not in (2, 3) or points.dtype.kind not in "fiu":
        raise KineLMError(
            f"{name}: holds {points.dtype} of shape {points.shape}. Keypoints are numbers of shape "
            "(people, frames, keypoints, 2 or 3), or without the first axis for one person."
        )
    points = points.reshape(-1, *points.shape[-3:]) if points.size else points[None]
    if not points.size or len(points) > MAX_PEOPLE or points[..., 0].size > MAX_KEYPOINTS:
        raise KineLMError(
            f"{name}: has the shape {points.shape}, and 1 to {MAX_PEOPLE} people with up to {MAX_KEYPOINTS:,} "
            "keypoints are read. Check that people are the first axis and frames the second."
        )
    points = points.astype(np.float64)
    # Pose estimators write zeros for a keypoint that they did not find, or for a whole person.
    lost = (points == 0).all(-1) if points.shape[-1] == 2 else (points == 0).all((-1, -2))[..., None]
    points[lost | ~np.isfinite(points).all(-1)] = np.nan
    if not len(seen := points[np.isfinite(points[..., 0])]):
        raise KineLMError(f"{name}: nobody is seen in any frame.")
    if seen.shape[1] == 3 and 0 <= seen[:, 2].min() <= seen[:, 2].max() <= 1.1 and np.ptp(seen[:, 1]) > 30:
        raise KineLMError(f"{name}: the third value looks like a confidence. Keep only the first two.")
    return points


def _layout(own: list[str], given: str | None, count: int, name: str) -> tuple[str, ...]:
    """The file's own layout, which is one name or that of each keypoint, or else the given or the only fitting one."""
    fitting = [key for key, names in LAYOUTS.items() if len(names) == count]
    if not own and given is None and len(fitting) != 1:
        choices = ", ".join(f"{key} ({len(names)})" for key, names in LAYOUTS.items())
        raise KineLMError(
            f"{name}: the layout of its {count} keypoints is not known. Give --layout, one of {choices}, "
            "or name each keypoint in an array `layout`."
        )
    own = [text.lower().replace(" ", "_") for text in own]
    layout = keypoint_names(own if len(own) > 1 else own[0] if own else given or fitting[0])
    if len(layout) != count:
        raise KineLMError(f"{name}: has {count} keypoints, and its layout {len(layout)}. Check --layout.")
    return layout


def _placed(points: np.ndarray, layout: tuple[str, ...], reading: Reading, name: str) -> np.ndarray:
    """3D keypoints in the library's frame."""
    places = [place for place in find(LAYOUTS["body13"], layout) if place is not None]
    bodies = points.reshape(-1, *points.shape[2:])
    whole = np.flatnonzero(np.isfinite(bodies).all(-1)[:, places].all(1))
    if len(places) < len(skeleton.COMMON) or not len(whole):
        scale = placement.UNITS.get(str(reading.units).lower())
        if scale is None or reading.up is None:
            units = ", ".join(placement.UNITS)
            raise KineLMError(
                f"{name}: has no whole body to measure. Give --up, and --units as one of {units}."
            )
        return Frame(placement.find_axes({}, name, reading.up), reading.floor or 0).to_library(points * scale)

    def landmarks(positions: np.ndarray) -> dict[int, np.ndarray]:
        return dict(zip(skeleton.COMMON, positions[:, places].swapaxes(0, 1), strict=True))

    bodies = bodies[whole[:: len(whole) // _SAMPLE + 1]]
    # A toe that the layout lacks is put at its ankle, where it says nothing about handedness.
    toes = {
        LAYOUTS["kinelm"].index(toe): bodies[:, layout.index(toe if toe in layout else ankle)]
        for toe, ankle in (("left_toe", "left_ankle"), ("right_toe", "right_ankle"))
    }
    check_anatomy(landmarks(bodies) | toes, name)
    scale = placement.find_scale(landmarks(bodies), name, reading.units)
    axes = placement.find_axes(landmarks(bodies * scale), name, reading.up)
    floor = placement.find_floor(landmarks(bodies * scale @ axes.T), reading.floor)
    return Frame(axes, floor).to_library(points * scale)
