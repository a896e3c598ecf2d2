"""Whether a log agrees with the convention that it is read in.

Read in the right one, a log looks like a person: the head is upright and goes where it looks, and the hands
hang below it, in front, on their own sides, pointing away. No single sign is safe, since people lie down, walk
backwards and cross their arms. So the signs are added up, and only a wide lead of another reading refuses.
"""

import logging
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import CONVENTIONS, Convention
from kinelm.io.poses import Poses

logger = logging.getLogger(__name__)

#: The lead of another reading that refuses a log, and the lead that warns.
REFUSE, WARN = 2.0, 1.0
_MOST_SAMPLES = 2000


def check_fit(path: Path, poses: Poses, convention: Convention) -> None:
    """Refuse a log that clearly belongs to another convention, and warn of one that may."""
    lead, advice = best_rival(poses, convention)
    finding = f"{convention.name} ({convention.summary})"
    if lead > REFUSE:
        raise KineLMError(f"{path}: the data contradicts {finding}. {advice}. --no-check reads it as it is.")
    if lead > WARN:
        logger.warning(f"{path}: the data is unusual for {finding}. {advice}.")


def best_rival(poses: Poses, convention: Convention) -> tuple[float, str]:
    """The lead of the best other reading, and how to ask for it."""
    seen = np.flatnonzero(np.isfinite(poses.positions[:, 0, 0]))
    rows = seen[:: len(seen) // _MOST_SAMPLES + 1]
    poses = Poses(*(array[rows] for array in poses))
    own = _score(poses, convention)
    scores = {name: _score(poses, other) for name, other in CONVENTIONS.items() if name != convention.name}
    best = max(scores.values())
    close = [CONVENTIONS[name] for name, score in scores.items() if score > best - 0.25]
    advice = "It fits " + " or ".join(f"--convention {other.name} ({other.summary})" for other in close)
    w_first = _score(poses._replace(quaternions=np.roll(poses.quaternions, -1, -1)), convention) - WARN
    if w_first > best:
        best, advice = w_first, "It fits if each quaternion is w, x, y, z: correct the column names"
    heights = poses.positions[:, 0] @ convention.axes[2]
    if np.isnan(poses.quaternions[:, 0]).all() and heights.min() > 0 and np.median(heights) < 0.6:
        # Without rotations, lying on this floor looks just like standing on another.
        return min(best - own, REFUSE), advice
    return best - own, advice


def uprightness(quaternions: np.ndarray) -> float:
    """The mean height of the up axis of (T, 4) rotations: 1 upright, -1 upside down, 0 if unknown."""
    return _mean(1 - 2 * (quaternions[:, :2] ** 2).sum(1))


def _score(poses: Poses, convention: Convention) -> float:
    joints, rotations = convention.to_joints(poses.positions, poses.quaternions)
    # Offsets from device to joint would favour whichever reading has the largest.
    devices = poses.positions @ convention.axes.T
    head, hands = devices[:, 0], devices[:, 1:] - devices[:, :1]
    axes = _matrices(rotations)
    forward, left = axes[:, 0, :, 0], axes[:, 0, :, 1]
    fingers = axes[:, 1:, :, 1] * np.array([[1], [-1]])
    later = np.minimum(np.searchsorted(poses.time, poses.time + 0.5), len(head) - 1)
    velocity = (head[later] - head) / np.maximum(poses.time[later] - poses.time, 0.5)[:, None]
    speed = np.linalg.norm(velocity, axis=1)
    low, usual, high = np.percentile(joints[:, 0, 2], [2, 50, 98])
    signs = [  # weight, measure, and the measure that earns the whole weight
        (2.0, uprightness(rotations[:, 0]), 0.8),
        (2.0, _mean(-hands[..., 2]), 0.4),
        (1.0, _mean((hands[:, 0] - hands[:, 1]) * left) * 3, 0.3),
        (1.0, _mean(hands * forward[:, None]) * 3, 0.2),
        (1.0, _mean(hands * fingers) * 3, 0.3),
        (0.75, _mean(velocity * forward) * 3, 0.4),
        (2.5, -max(high - low - 1.5, 0), 1.5),
        (1.0, _mean(speed - 2 * np.abs(velocity[:, 2])), 0.5),
        (1.0, float(convention.has_floor and 0.9 < usual < 2.0), 1.0),
        (1.0, float(not convention.has_floor or (low > 0 and usual < 3)), 1.0),
    ]
    return sum(weight * float(np.clip(measure / full, -1, 1)) for weight, measure, full in signs)


def _matrices(quaternions: np.ndarray) -> np.ndarray:
    matrices, seen = np.full((*quaternions.shape[:-1], 3, 3), np.nan), np.isfinite(quaternions[..., 0])
    if seen.any():
        matrices[seen] = Rotation.from_quat(quaternions[seen]).as_matrix()
    return matrices


def _mean(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else 0.0
