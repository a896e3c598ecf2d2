"""Whether a log agrees with the convention that it is read in.

Read in the right one, a log looks like a person: the head is upright and goes where it looks, and the hands
hang below it, in front, on their own sides, pointing away. No single sign is safe, since people lie down,
walk backwards and cross their arms. So the signs are added up, and only a rival's wide lead refuses.
"""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import CONVENTIONS, Convention
from kinelm.io.poses import Poses

#: The lead of another reading that refuses a log, and the lead that warns.
REFUSE, WARN = 2.0, 1.0
_MOST_SAMPLES = 2000
# Metres from wrist to elbow, and from the head to the shoulders sideways and downwards.
_FOREARM, _SHOULDERS, _NECK = 0.255, np.array([[0.18], [-0.18]]), np.array([0, 0, 0.16])


def check_fit(path: Path, poses: Poses, convention: Convention) -> None:
    """Refuse a log that clearly belongs to another convention, and warn of one that may."""
    lead, advice = best_rival(poses, convention)
    finding = f"{convention.name} ({convention.summary})"
    if lead > REFUSE:
        raise KineLMError(f"{path}: the data contradicts {finding}. {advice}. --no-check reads it as it is.")
    if lead > WARN:
        warnings.warn(f"{path}: the data is unusual for {finding}. {advice}.", stacklevel=2)


def best_rival(poses: Poses, convention: Convention) -> tuple[float, str]:
    """The lead of the best other reading, and how to ask for it."""
    seen = np.flatnonzero(np.isfinite(poses.positions[:, 0, 0]))
    rows = seen[:: len(seen) // _MOST_SAMPLES + 1]
    poses = Poses(*(array[rows] for array in poses))
    own, leads = _best_score(poses, convention), {}
    for other in CONVENTIONS.values():
        if other.name != convention.name:
            most = np.inf if _may_refuse(poses, convention, other) else REFUSE
            leads[f"--convention {other.name} ({other.summary})"] = min(_best_score(poses, other) - own, most)
    best = max(leads.values())
    w_first = _best_score(poses._replace(quaternions=np.roll(poses.quaternions, -1, -1)), convention)
    if w_first - own - REFUSE > best:
        return w_first - own - REFUSE, "It fits if each quaternion is w, x, y, z: correct the column names"
    return best, "It fits " + " or ".join(option for option, lead in leads.items() if lead > best - 0.25)


def uprightness(quaternions: np.ndarray) -> float:
    """The mean height of the up axis of (T, 4) rotations: 1 upright, -1 upside down, 0 if unknown."""
    return _mean(1 - 2 * (quaternions[:, :2] ** 2).sum(1))


def _may_refuse(poses: Poses, convention: Convention, rival: Convention) -> bool:
    """A rival must show an upright person, and not one who in the stated convention bends over or lies."""
    heights, turned = poses.positions[:, 0] @ convention.axes[2], np.isfinite(poses.quaternions[:, 0]).any()
    usual = np.median(heights) if heights.min() > 0 else np.inf
    joints, rotations = rival.to_joints(poses.positions, poses.quaternions)
    if turned and uprightness(rotations[:, 0]) < 0.5:
        return False
    if not rival.has_floor:  # A head that is bent down has the axes of Aria's glasses.
        return usual > 1.4
    hands_hang = np.isnan(joints[:, 1:]).all() or _mean(joints[:, :1, 2] - joints[:, 1:, 2]) > 0.1
    return bool(usual > 0.6 or (turned and hands_hang and np.median(joints[:, 0, 2]) > 0.9))


def _best_score(poses: Poses, convention: Convention) -> float:
    """Any convention's log may hold an avatar's wrists in place of controllers."""
    usual = _score(poses, convention)
    if convention.hands == "joint" or np.isnan(poses.quaternions[:, 1:]).all():
        return usual
    return max(usual, _score(poses, replace(convention, hands="joint")) - 0.25)


def _score(poses: Poses, convention: Convention) -> float:
    joints, rotations = convention.to_joints(poses.positions, poses.quaternions)
    # Offsets from device to joint would favour whichever reading has the largest.
    devices = poses.positions @ convention.axes.T
    head, hands = devices[:, 0], devices[:, 1:] - devices[:, :1]
    axes = _matrices(rotations)
    forward, left = axes[:, 0, :, 0], axes[:, 0, :, 1]
    fingers = axes[:, 1:, :, 1] * np.array([[1], [-1]])
    upper_arms = joints[:, 1:] - _FOREARM * fingers - (joints[:, :1] + left[:, None] * _SHOULDERS - _NECK)
    later = np.minimum(np.searchsorted(poses.time, poses.time + 0.5), len(head) - 1)
    velocity = (head[later] - head) / np.maximum(poses.time[later] - poses.time, 0.5)[:, None]
    speed = np.linalg.norm(velocity, axis=1)
    low, usual, high = np.percentile(joints[:, 0, 2], [2, 50, 98])
    signs = [  # weight, measure, and the measure that earns the whole weight
        (2.0, uprightness(rotations[:, 0]), 0.8),
        (2.0, max(_mean(-hands[..., 2]), 0), 0.4),
        (1.0, _mean((hands[:, 0] - hands[:, 1]) * left) * 3, 0.3),
        (1.25, _mean(hands * forward[:, None]) * 3, 0.2),
        (1.0, _mean(hands * fingers) * 3, 0.3),
        (1.0, -max(_mean(np.linalg.norm(upper_arms, axis=-1)) - 0.55, 0), 0.25),
        (0.9, _mean(velocity * forward) * 3, 0.4),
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
