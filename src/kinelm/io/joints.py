"""Motion from joint positions alone."""

import io
import zipfile
import zlib
from dataclasses import dataclass

import numpy as np

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.geometry.directions import dot, length, unit
from kinelm.geometry.retarget import ARMS, LEGS, Landmarks, retarget
from kinelm.io import placement
from kinelm.io.bvh.parsing import MAX_BYTES, MAX_FRAMES, MAX_SECONDS
from kinelm.records import Frame, Motion


@dataclass(frozen=True)
class Layout:
    """An order of joints: their number, the place of each landmark of `skeleton`, and those of the spine."""

    count: int
    points: dict[int, int]
    spine: tuple[int, ...]


_SMPL = {6: 15, 8: 17, 9: 19, 10: 21, 12: 16, 13: 18, 14: 20}
_SMPL |= {15: 2, 16: 5, 17: 8, 18: 11, 19: 1, 20: 4, 21: 7, 22: 10}
LAYOUTS = {
    "smpl22": Layout(22, _SMPL, (3, 6, 9, 12)),
    "smpl24": Layout(24, _SMPL, (3, 6, 9, 12)),
    "kinelm": Layout(skeleton.JOINTS, {joint: joint for joint in _SMPL}, (1, 2, 3, 4, 5)),
}


def motion_from_joints(
    joints: np.ndarray,
    *,
    fps: float | None = None,
    time: np.ndarray | None = None,
    layout: str | None = None,
    units: str | float | None = None,
    up: str | None = None,
    floor: float | None = None,
    name: str = "joints",
) -> Motion:
    """The library's body fitted to right-handed joint positions. Head and hands follow neck and forearms.

    Args:
        joints: (T, joints, 3) or (T, joints * 3) positions.
        fps: Frames per second, unless `time` gives (T,) seconds.
        layout: One of `LAYOUTS`. The default is the one with this many joints.
        units: Metres per unit, or a name such as "cm". Found if left out, like `up` and `floor`.
        up: The up axis, such as "y".
        floor: Height of the floor in metres.
        name: What messages call the array.
    """
    joints, order = _checked(np.asarray(joints), layout, name)
    time = clock_of(len(joints), fps, time, name)

    def landmarks(positions: np.ndarray) -> dict[int, np.ndarray]:
        return {joint: positions[:, own] for joint, own in order.points.items()}

    joints = joints * placement.find_scale(landmarks(joints), name, units)
    check_anatomy(landmarks(joints), name)
    axes = placement.find_axes(landmarks(joints), name, up)
    frame = Frame(axes, placement.find_floor(landmarks(joints @ axes.T), floor))
    joints = frame.to_library(joints)
    source = Landmarks(landmarks(joints), [joints[:, own] for own in order.spine])
    return Motion(time, *retarget(source), frame)


def parse_joints(content: bytes, name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The positions in the bytes of a .npy or .npz file, and its `time` array if it has one.

    In a .npz file they are the array named `joints`, or else the only one with three dimensions.
    """
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded, None
        if sum(info.file_size for info in loaded.zip.infolist()) > MAX_BYTES:
            raise ValueError(f"more than {MAX_BYTES >> 30} GB unpacked")
        keys = ["joints"] if "joints" in loaded else [key for key in loaded if np.ndim(loaded[key]) == 3]
        found = (loaded[keys[0]], loaded.get("time")) if len(keys) == 1 else None
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        reason = str(error).split(".")[0][:100]
        raise KineLMError(f"{name}: is not a file of plain NumPy arrays ({reason}).") from error
    if found is None:
        raise KineLMError(f"{name}: has arrays {', '.join(loaded)[:200]}. Name the positions `joints`.")
    return found


def _checked(joints: np.ndarray, layout: str | None, name: str) -> tuple[np.ndarray, Layout]:
    if layout is not None and layout.lower() not in LAYOUTS:
        raise KineLMError(f"--layout is one of {', '.join(LAYOUTS)}, not {layout!r}.")
    allowed = {key: order for key, order in LAYOUTS.items() if layout is None or key == layout.lower()}
    fitting = [o for o in allowed.values() if joints.shape[1:] in ((o.count, 3), (o.count * 3,))]
    if not fitting or joints.dtype.kind not in "fiu":
        choices = ", ".join(f"{order.count} ({key})" for key, order in allowed.items())
        raise KineLMError(
            f"{name}: holds {joints.dtype} of shape {joints.shape}. Positions are numbers of shape "
            f"(frames, joints, 3), with {choices} joints."
        )
    if not 0 < len(joints) <= MAX_FRAMES:
        raise KineLMError(f"{name}: has {len(joints):,} frames, and 1 to {MAX_FRAMES:,} are read.")
    joints = joints.reshape(len(joints), -1, 3).astype(np.float64)
    if not (good := np.isfinite(joints).all((1, 2))).all():
        raise KineLMError(f"{name}, frame {good.argmin()}: holds NaN or infinity. Fill or cut such frames.")
    return joints, fitting[0]


def clock_of(count: int, fps: float | None, time: np.ndarray | None, name: str) -> np.ndarray:
    if time is None:
        if fps is None or not 0.1 <= fps <= 10_000:
            raise KineLMError(
                f"{name}: needs its frames per second, from 0.1 to 10,000. Give them with --fps."
            )
        time = np.arange(count) / fps
    time = np.asarray(time)
    if time.shape != (count,) or time.dtype.kind not in "fiu" or not (time[1:] > time[:-1]).all():
        raise KineLMError(f"{name}: `time` must be {count} increasing seconds, one for each frame.")
    if not time[-1] - time[0] <= MAX_SECONDS:
        raise KineLMError(f"{name}: lasts over {MAX_SECONDS // 3600} hours. Check that `time` is in seconds.")
    return time.astype(np.float64)


def check_anatomy(points: dict[int, np.ndarray], name: str) -> None:
    """Refuse another order of joints or a mirrored world, which would otherwise train as nonsense."""
    bones = np.array([length(points[j + 1] - points[j]) for top in (*ARMS, *LEGS) for j in (top, top + 1)])
    usual = np.median(bones, 1).reshape(2, 2, 2)  # Arms or legs, side, bone.
    human = np.abs(skeleton.OFFSETS[[[9, 10], [16, 17]]]).sum(-1)[:, None] * usual[1].mean() / 0.42
    if (np.abs(usual - human) > 0.45 * human).any() or (np.abs(usual - usual[:, ::-1]) > 0.25 * human).any():
        raise KineLMError(f"{name}: the limbs are not human in this order of joints. Check --layout.")
    left = unit(points[19] - points[15])
    feet = [np.cross(points[j + 3] - points[j + 2], points[j + 2] - points[j + 1]) for j in LEGS]
    if dot(unit(feet[0]) + unit(feet[1]), left).mean() < -0.5:
        raise KineLMError(f"{name}: the feet point backwards, as in left-handed data. Negate one level axis.")
