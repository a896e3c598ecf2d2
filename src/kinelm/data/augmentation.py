"""Random changes that make a little motion capture stand for many wearers and devices."""

from dataclasses import dataclass

import numpy as np

from kinelm.geometry.skeleton import FEET, HEAD, JOINTS, MIRRORED, TRACKED


@dataclass
class Augmentation:
    """How training windows are varied. Validation and test windows never are.

    Attributes:
        mirror: Chance of swapping left and right, in the text too. Windows with image features are not.
        scale: Largest relative change of size.
        speed: Largest relative change of pace.
        device_error: Chance of noise and mounting error on the trackers.
        drop_trackers: Chance of losing some rotations, a wrist, or any point for a moment.
        drop_inputs: Chance of leaving out the scene and, separately, each stream.
        drop_captions: A caption is left out with this chance times its misfit in time. One that lasts much
            longer than the window tells of things that the model cannot see, and teaches it to invent them.
        join: Chance that a short clip goes on with others that match its end. Such a window has no scene.
        proportions: Typical relative change of each bone alone. It helps a refiner with other rigs and bodies.
        posture: How far spine, neck, head and hands are turned from the capture, where 1 is about 10 degrees.
        other_arms: Chance of taking the arms' movement from another window of the batch. Like `posture`, it is
            meant for a refiner, since captions and scenes may no longer fit.
    """

    mirror: float = 0.5
    scale: float = 0.1
    speed: float = 0.15
    device_error: float = 0.5
    drop_trackers: float = 0.45
    drop_inputs: float = 0.4
    drop_captions: float = 1.0
    join: float = 0.3
    proportions: float = 0.0
    posture: float = 0.0
    other_arms: float = 0.0


#: Changes nothing.
PLAIN = Augmentation(0, 0, 0, 0, 0, 0, 0, 0)

_FLIP_POINT = np.array([1, -1, 1], dtype=np.float32)
_FLIP_QUATERNION = np.array([-1, 1, -1, 1], dtype=np.float32)


def mirror_body(root: np.ndarray, rotations: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    """A body's (time, 3) path, (time, 23, 4) quaternions and (23, 3) offsets, reflected in y = 0."""
    return root * _FLIP_POINT, rotations[:, MIRRORED] * _FLIP_QUATERNION, offsets[MIRRORED] * _FLIP_POINT


def mirror_trackers(positions: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(time, 3, 3) positions and (time, 3, 4) quaternions, reflected in y = 0."""
    return positions[:, [0, 2, 1]] * _FLIP_POINT, rotations[:, [0, 2, 1]] * _FLIP_QUATERNION


def stretches(amount: float, rng: np.random.Generator) -> np.ndarray:
    """(23, 1) factors for the bones, the same on both sides."""
    logs = rng.normal(size=JOINTS) * amount
    logs = (logs + logs[MIRRORED]) * 0.7
    # Rigs differ most in where they put the neck, the head and the joints of the arms.
    logs[HEAD - 1 : HEAD + 1] *= 2
    for wrist in TRACKED[1:]:
        logs[wrist - 2 : wrist + 1] *= 1.6
    for ankle in FEET[::2]:
        # A leg keeps about its length, so that the feet stay on the floor.
        logs[ankle] = -logs[ankle - 1]
    return np.exp(logs)[:, None]


def add_device_error(
    positions: np.ndarray, rotations: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Trackers that sit a little off their joints, turned by a fixed angle, and tremble."""
    level, frames = rng.random(), len(positions)
    slip = rng.normal(size=(3, 3)) * 0.012 * level
    tilt = rng.normal(size=(3, 3)) * np.radians([[5], [15], [15]]) + rng.normal(size=(frames, 3, 3)) * 0.01
    axis, real, half = rotations[..., :3], rotations[..., 3:], tilt * level / 2
    # The product with the quaternion (half, 1), which readers normalise. SciPy would take five times as long.
    device = np.concatenate(
        [axis + real * half + np.cross(axis, half), real - (axis * half).sum(-1, keepdims=True)], -1
    )
    turned = slip + 2 * np.nan_to_num(np.cross(axis, np.cross(axis, slip) + real * slip))
    return positions + turned + rng.normal(size=positions.shape) * 0.003 * level, device


def drop_trackers(positions: np.ndarray, rotations: np.ndarray, rng: np.random.Generator) -> None:
    """Blank out, in place, what real devices often lack. The head keeps its last position."""
    if rng.random() < 0.5:
        rotations[:, 1:] = np.nan
    if rng.random() < 0.25:
        rotations[:, 0] = np.nan
    for wrist in (1, 2):
        if rng.random() < 0.1:
            rotations[:, wrist] = np.nan
        if rng.random() < 0.15:
            positions[:, wrist] = rotations[:, wrist] = np.nan
    for point, chance in enumerate((0.05, 0.2, 0.2)):
        if rng.random() < chance:
            start = rng.integers(len(positions) - 1)
            gap = slice(start, min(start + rng.integers(5, 30), len(positions) - (point == 0)))
            positions[gap, point] = rotations[gap, point] = np.nan
