"""Rotations made from directions, in NumPy."""

import numpy as np
import torch

from kinelm.geometry.rotations import to_quaternions


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(..., 1) scalar products of (..., 3) vectors."""
    return np.einsum("...i,...i->...", first, second)[..., None]


def length(vectors: np.ndarray) -> np.ndarray:
    """(...) lengths of (..., 3) vectors."""
    return np.sqrt(dot(vectors, vectors)[..., 0])


def unit(vectors: np.ndarray) -> np.ndarray:
    """(..., 3) vectors scaled to length one. Zero stays zero."""
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def basis(axis: int, exact: np.ndarray, other: int, rough: np.ndarray) -> np.ndarray:
    """(..., 3, 3) float32 rotations with column `axis` along `exact` and column `other` nearest `rough`."""
    exact, rough = np.broadcast_arrays(unit(exact), rough)
    rough = rough + 1e-7 * np.array([0.36, 0.48, 0.8])  # Settles the case of parallel directions.
    columns = {axis: exact, other: unit(rough - exact * dot(exact, rough))}
    last = 3 - axis - other
    columns[last] = np.cross(columns[(last + 1) % 3], columns[(last + 2) % 3])
    return np.stack([columns[0], columns[1], columns[2]], -1, dtype=np.float32)


def carry(vectors: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(..., 3) vectors turned by the shortest rotation that takes the direction `start` to `end`."""
    end = unit(end)
    for mirror in (unit(unit(start) + end), end):
        vectors = vectors - 2 * mirror * dot(mirror, vectors)
    return vectors


def quaternions(rotations: np.ndarray) -> np.ndarray:
    """(T, 4) xyzw quaternions, with w not negative, of (T, 3, 3) rotations."""
    turns = to_quaternions(torch.from_numpy(rotations)).numpy()
    return np.where(turns[:, 3:] < 0, -turns, turns)


def local_mean(rotations: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(3,) mean of (T, 3) world vectors as seen from the (T, 3, 3) rotations of a segment."""
    return np.einsum("tij,ti->j", rotations, vectors) / len(vectors)
