"""Interpolation of sampled positions and rotations."""

import numpy as np


def neighbours(known: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each wanted time: the samples before and after it, and the weight of the later one.

    Times outside `known` take the nearest end. A time on a sample uses that sample alone.
    """
    place = np.interp(wanted, known, np.arange(len(known)))
    place = np.where(np.abs(place - place.round()) < 1e-3, place.round(), place)
    before = np.floor(place).astype(int)
    return before, np.ceil(place).astype(int), place - before


def interpolate(
    known: np.ndarray, wanted: np.ndarray, points: np.ndarray, quaternions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(time, ..., 3) points and (time, joints, 4) quaternions at other times. NaN stays NaN."""
    import torch

    from kinelm.geometry.rotations import blend

    before, after, weight = neighbours(known, wanted)
    moved = points[before] + (points[after] - points[before]) * weight.reshape(-1, *[1] * (points.ndim - 1))
    start, end = torch.from_numpy(quaternions[before]), torch.from_numpy(quaternions[after])
    return moved, blend(start, end, torch.from_numpy(weight)[:, None, None]).numpy()
