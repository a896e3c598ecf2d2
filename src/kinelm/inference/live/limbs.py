"""Kinematics for one sample at a time, in NumPy and with all four limbs in one step.

`geometry.reaching` gives the same arms for training batches and whole recordings. On a single pose its
hundreds of small tensor operations would take much of the time between two samples.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.geometry.reaching import LEAN, STRAIGHTEST
from kinelm.geometry.skeleton import CHAINS, FEET, JOINTS, PARENTS, TRACKED

#: Left wrist, right wrist and the two ankles.
ENDS = np.array([*TRACKED[1:], *FEET[::2]])
_PARENTS = np.array([0, *PARENTS[1:]])
_IDENTITY = np.eye(3)
#: Elbows point backwards and knees forwards.
_LEANS = np.array([-LEAN, -LEAN, LEAN, LEAN])[:, None]


def joints_of(world: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(n, 23, 3) joints from the head, for (n, 23, 3, 3) segment-to-world rotations and (n, 23, 3) offsets."""
    joints = CHAINS @ _apply(world[:, _PARENTS], offsets)
    return joints - joints[:, TRACKED[0], None]


def local_quaternions(world: np.ndarray) -> np.ndarray:
    """(n, 23, 4) parent-relative quaternions."""
    local = world[:, _PARENTS].mT @ world
    local[:, 0] = world[:, 0]
    return Rotation.from_matrix(local.reshape(-1, 3, 3), assume_valid=True).as_quat().reshape(-1, JOINTS, 4)


def matrices_of(quaternions: np.ndarray) -> np.ndarray:
    """(..., 3, 3) matrices of (..., 4) quaternions. NaN gives a finite matrix that means nothing."""
    known = np.where(np.isnan(quaternions), 1, quaternions).reshape(-1, 4)
    return Rotation.from_quat(known).as_matrix().reshape(*quaternions.shape[:-1], 3, 3)


def orthonormal(matrices: np.ndarray) -> np.ndarray:
    """Rotations from the first two columns of (..., 3, 2 or 3) matrices."""
    result, ahead, behind = np.empty((*matrices.shape[:-1], 3)), [1, 2, 0], [2, 0, 1]
    result[..., 0] = x = _unit(matrices[..., 0])
    result[..., 1] = y = _unit(matrices[..., 1] - x * _dot(x, matrices[..., 1]))
    result[..., 2] = x[..., ahead] * y[..., behind] - x[..., behind] * y[..., ahead]
    return result


def bend_limbs(world: np.ndarray, joints: np.ndarray, targets: np.ndarray) -> None:
    """Turn the limbs in `world` for `ENDS` to come as near to (n, 4, 3) `targets` as they can."""
    base, middle, end = joints[:, ENDS - 2], joints[:, ENDS - 1], joints[:, ENDS]
    upper, lower = middle - base, end - middle
    first, second = _length(upper), _length(lower)

    # The collar bone swings only as far as the arm falls short.
    collars = ENDS[:2] - 3
    neck = joints[:, collars]
    collar, wanted = base[:, :2] - neck, targets[:, :2] - neck
    arm = np.minimum(_length(wanted - collar), STRAIGHTEST * (first + second)[:, :2])
    swung = _first_bone(collar, wanted, _length(collar), arm)
    world[:, collars] = _between(collar, swung) @ world[:, collars]
    base[:, :2] = neck + swung

    swing = _between(upper + lower, targets - base)
    guide = _apply(swing, upper + _LEANS * world[..., 0][:, ENDS - 2])
    bent = _first_bone(guide, targets - base, first, second)
    swung, moved = _apply(swing, np.array([upper, lower])), np.array([bent, targets - base - bent])
    turns = _between(swung, moved) @ swing
    world[:, ENDS - 2] = turns[0] @ world[:, ENDS - 2]
    world[:, ENDS - 1] = turns[1] @ world[:, ENDS - 1]
    world[:, ENDS[:2]] = turns[1, :, :2] @ world[:, ENDS[:2]]


def _first_bone(guide: np.ndarray, target: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The first of two bones of these lengths, on the side of `guide`, for the second to end on `target`."""
    distance = _length(target)
    axis = target / distance
    along = np.maximum(np.minimum((first**2 - second**2 + distance**2) / (2 * distance), first), -first)
    return axis * along + _unit(guide - axis * _dot(axis, guide)) * np.sqrt(first**2 - along**2)


def _between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The shortest rotations from one direction to another, as two reflections."""
    end = _unit(end)
    half = _unit(_unit(start) + end)
    return _reflection(end) @ _reflection(half)


def _reflection(normal: np.ndarray) -> np.ndarray:
    return _IDENTITY - 2 * normal[..., None] * normal[..., None, :]


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrices, vectors)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)[..., None]


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(_dot(vectors, vectors) + 1e-24)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / _length(vectors)
