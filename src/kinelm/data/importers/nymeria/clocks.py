"""Each device's own clock, put on the timecode that the Xsens body uses."""

from pathlib import Path

import numpy as np
from scipy.signal import correlate
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.io.aria_images import timecode
from kinelm.io.poses import Poses
from kinelm.records.sampling import interpolate

#: Seconds between samples of turning speed, and samples over which each is measured.
_STEP, _SPAN = 1 / 60, 6
#: The correlation of turning speeds that shows two streams to be one motion, and its lead over other offsets.
_AGREEMENT, _LEAD = 0.6, 0.1


def device_timecode(recording: Path, device: Poses, segment: Poses, notes: list[str]) -> np.ndarray:
    """The timecode of each pose of a device that is worn on an Xsens segment.

    It comes from the device's own VRS file. Without one, the offset is that at which both turn alike.
    """
    files = (recording / "data" / name for name in ("motion.vrs", "data.vrs"))
    for vrs in filter(Path.is_file, files):
        if (shared := timecode(vrs, device.time)) is not None:
            return shared
    offset = matching_offset(device, segment)
    if offset is None:
        raise KineLMError(
            f"{recording}: has no timecode, and its motion does not settle the clock. Download "
            "data/motion.vrs."
        )
    notes.append(f"{recording.name} has no timecode, so its clock was matched to the body by motion.")
    return device.time + offset


def matching_offset(device: Poses, segment: Poses) -> float | None:
    """Seconds to add to the device's clock, or None if no offset stands out."""
    ours, theirs = _turning(device), _turning(segment)
    if min(len(ours), len(theirs)) < 2 / _STEP:
        return None

    def sums(first: np.ndarray | float, second: np.ndarray | float) -> np.ndarray:
        return correlate(np.ones_like(theirs) * first, np.ones_like(ours) * second, method="fft")

    # Pearson's correlation over the part that overlaps, at every offset.
    count, their_sum, our_sum = sums(1, 1).round(), sums(theirs, 1), sums(1, ours)
    spread = (sums(theirs**2, 1) - their_sum**2 / count) * (sums(1, ours**2) - our_sum**2 / count)
    scores = (sums(theirs, ours) - their_sum * our_sum / count) / np.sqrt(np.maximum(spread, 1e-6))
    scores[count < count.max() / 2] = 0
    best = int(scores.argmax())
    others = scores[np.abs(np.arange(len(scores)) - best) > 0.5 / _STEP]
    if scores[best] < max(_AGREEMENT, others.max() + _LEAD):
        return None
    before, peak, after = scores[best - 1 : best + 2]
    lag = best - (len(ours) - 1) + (after - before) / (2 * (2 * peak - before - after))
    return float(segment.time[0] - device.time[0] + lag * _STEP)


def _turning(poses: Poses) -> np.ndarray:
    """Radians per second, which is the same however a device is mounted and whatever its world."""
    time = np.arange(poses.time[0], poses.time[-1], _STEP)
    if len(time) <= _SPAN:
        return np.empty(0)
    turned = Rotation.from_quat(
        interpolate(poses.time, time, poses.positions, poses.quaternions[:, None])[1][:, 0]
    )
    return (turned[:-_SPAN].inv() * turned[_SPAN:]).magnitude() / (_SPAN * _STEP)
