"""The library's body as a BVH file."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.files import staged
from kinelm.geometry import skeleton
from kinelm.io.animation import TIPS, Y_UP, check_playable
from kinelm.records import Motion

_CHUNK = 2048
_ROW = " ".join(["%.3f"] * (3 + 3 * skeleton.JOINTS)) + "\n"


def write_bvh(motion: Motion, path: str | Path) -> None:
    """Write centimetres, Y up, floor at zero: the file's x, y, z are the library's y, z, x.

    BVH has one frame time, so unevenly spaced motion is resampled at its usual rate.
    """
    check_playable(motion, path := Path(path))
    time, step = _even_times(motion.time)
    with staged(path) as scratch, scratch.open("w", newline="\n") as file:
        file.write("\n".join(["HIERARCHY", *_joint(motion.offsets, 0), "MOTION", ""]))
        file.write(f"Frames: {len(time)}\nFrame Time: {step:.12f}\n")
        previous = None
        for start in range(0, len(time), _CHUNK):
            part = motion.sample(time[start : start + _CHUNK])
            angles = _angles(part.rotations, previous)
            rows = np.concatenate([100 * part.root[:, Y_UP], angles.reshape(len(angles), -1)], 1)
            file.write(_ROW * len(rows) % tuple(rows.ravel().tolist()))
            previous = angles[-1:]


def _even_times(time: np.ndarray) -> tuple[np.ndarray, float]:
    if len(time) == 1:
        return time, 1 / 30
    duration, steps = float(time[-1] - time[0]), np.diff(time)
    if np.abs(steps / steps.mean() - 1).max() < 0.05:
        return time, duration / len(steps)
    count = min(round(duration / float(np.median(steps))), 4 * len(steps))
    return np.linspace(time[0], time[-1], count + 1), duration / count


def _joint(offsets: np.ndarray, joint: int) -> Iterator[str]:
    """The lines of a joint and those under it. The skeleton's order is depth first, as BVH needs."""

    def offset(metres: np.ndarray) -> str:
        return "\tOFFSET " + " ".join(f"{100 * value:.4f}" for value in metres[Y_UP])

    yield from (
        f"{'JOINT' if joint else 'ROOT'} {skeleton.NAMES[joint]}",
        "{",
        offset(offsets[joint] * bool(joint)),
    )
    yield f"\tCHANNELS {'3' if joint else '6 Xposition Yposition Zposition'} Yrotation Xrotation Zrotation"
    for child in (child for child, parent in enumerate(skeleton.PARENTS) if parent == joint):
        yield from (f"\t{line}" for line in _joint(offsets, child))
    if joint in TIPS:
        yield from (f"\t{line}" for line in ("End Site", "{", offset(np.array(TIPS[joint])), "}"))
    yield "}"


def _angles(quaternions: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
    """(T, 23, 3) YXZ degrees that go on from the previous frame's, so that players can interpolate them."""
    rotations = Rotation.from_quat(quaternions[..., [*Y_UP, 3]].reshape(-1, 4))
    with warnings.catch_warnings(action="ignore"):  # In gimbal lock the angles are not unique, but right.
        angles = rotations.as_euler("YXZ", degrees=True).reshape(len(quaternions), -1, 3)
    angles = np.concatenate([angles[:1] if previous is None else previous, angles])
    twin = angles * (1, -1, 1) + 180

    def travel(following: np.ndarray) -> np.ndarray:
        turns = (following[1:] - angles[:-1]) / 360
        return np.abs(turns - turns.round()).sum(-1, keepdims=True)

    angles[1:] = np.where(np.logical_xor.accumulate(travel(twin) < travel(angles)), twin[1:], angles[1:])
    return angles[1:] - 360 * (np.diff(angles, axis=0) / 360).round().cumsum(0)
